package render

import (
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Injection is what a Ray pod needs for TLS.
type Injection struct {
	Issuer corev1.Container
	// Volumes holds the CA first.
	Volumes []corev1.Volume
	// Env and Mount are for each container that talks to Ray.
	Env              []corev1.EnvVar
	Mount            corev1.VolumeMount
	ImagePullSecrets []corev1.LocalObjectReference
}

const (
	serviceFlag = "--service="
	hostFlag    = "--host="
)

// Inject returns the additions for pod. settings is nil where pods outlive their policy.
func Inject(image string, cluster *rayv1.RayCluster, hosts []string, settings *policy.Settings, pod *corev1.Pod) Injection {
	return inject(image, cluster, names.Of(cluster).CASecret(cluster.UID), rayspec.HeadServices(cluster), hosts, settings, pod)
}

// Reinject is Inject for a pod that a restore creates before its cluster, possibly in
// another namespace. The pod keeps its CA, which the cluster then takes over.
func Reinject(image string, cluster names.Cluster, settings *policy.Settings, pod *corev1.Pod) Injection {
	var services, hosts []string
	for _, arg := range rayspec.Container(pod.Spec.InitContainers, names.IssuerContainer).Args {
		if service, ok := strings.CutPrefix(arg, serviceFlag); ok {
			name, _, _ := strings.Cut(service, ".")
			services = append(services, name)
		} else if host, ok := strings.CutPrefix(arg, hostFlag); ok {
			hosts = append(hosts, host)
		}
	}
	meta := &metav1.ObjectMeta{Namespace: cluster.Namespace, Name: cluster.Name}
	return inject(image, meta, rayspec.CASecretOf(pod), services, hosts, settings, pod)
}

func inject(image string, cluster metav1.Object, caSecret string, services, hosts []string, settings *policy.Settings, pod *corev1.Pod) Injection {
	injection := Injection{
		Mount: corev1.VolumeMount{Name: names.TLSVolume, MountPath: names.TLSMountPath, ReadOnly: true},
		Volumes: []corev1.Volume{
			{Name: names.CAVolume, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{
				SecretName:  caSecret,
				DefaultMode: new(int32(0o444)),
			}}},
			{Name: names.TLSVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{
				Medium:    corev1.StorageMediumMemory,
				SizeLimit: new(resource.MustParse("1Mi")),
			}}},
		},
	}
	for _, variable := range pki.RayEnv(names.TLSMountPath) {
		injection.Env = append(injection.Env, corev1.EnvVar{Name: variable[0], Value: variable[1]})
	}
	if settings != nil {
		injection.ImagePullSecrets = settings.Spec.Dashboard.ImagePullSecrets
	}
	args := []string{"issue-cert", "--receipt=" + corev1.TerminationMessagePathDefault, "--namespace=" + cluster.GetNamespace()}
	if pod.Spec.Subdomain != "" {
		args = append(args, literal("--subdomain="+pod.Spec.Subdomain))
	}
	if rayspec.IsHead(pod) {
		for _, service := range services {
			args = append(args, literal(serviceFlag+service+"."+cluster.GetNamespace()))
		}
	}
	for _, host := range hosts {
		args = append(args, hostFlag+host)
	}
	injection.Issuer = addedTo(pod, names.IssuerContainer, image, args)
	injection.Issuer.Env = []corev1.EnvVar{fromField(names.EnvPodIPs, "status.podIPs")}
	injection.Issuer.VolumeMounts = []corev1.VolumeMount{
		{Name: names.CAVolume, MountPath: names.CAMountPath, ReadOnly: true},
		{Name: names.TLSVolume, MountPath: names.TLSMountPath},
	}
	// Equal, so that a Guaranteed pod stays one.
	injection.Issuer.Resources = corev1.ResourceRequirements{Requests: quantities("200m", "64Mi"), Limits: quantities("200m", "64Mi")}
	return injection
}

// restrictedIn is restricted for a container that is added to pod.
func restrictedIn(pod *corev1.Pod) *corev1.SecurityContext {
	security := restricted()
	if own := pod.Spec.SecurityContext; own != nil && ptr.Deref(own.RunAsUser, -1) == 0 {
		// The container inherits UID 0, and the kubelet would refuse to start it.
		security.RunAsNonRoot = nil
	}
	if pod.Annotations["openshift.io/scc"] != "" {
		// OpenShift has chosen an SCC by now. The newer ones set the pod's profile, and anyuid refuses any.
		security.SeccompProfile = nil
	}
	return security
}

// addedTo returns a container that runs args in a tenant's pod.
func addedTo(pod *corev1.Pod, name, image string, args []string) corev1.Container {
	return corev1.Container{
		Name:                     name,
		Image:                    image,
		ImagePullPolicy:          corev1.PullIfNotPresent,
		Args:                     args,
		SecurityContext:          restrictedIn(pod),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

func fromField(name, path string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
}
