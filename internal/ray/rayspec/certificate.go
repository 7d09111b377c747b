package rayspec

import (
	"cmp"
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/internal/shared/names"
)

// EnvStartCommand is a variable that KubeRay gives to the container that runs Ray, and to no other.
const EnvStartCommand = "KUBERAY_GEN_RAY_START_CMD"

func startsRay(container corev1.Container) bool {
	return slices.ContainsFunc(container.Env, func(e corev1.EnvVar) bool { return e.Name == EnvStartCommand })
}

// RayContainer returns the container of a pod that runs Ray, or nil. Its position tells
// nothing, since service meshes put theirs first. spec is nil where the cluster is not known.
func RayContainer(pod *corev1.Pod, spec *rayv1.RayClusterSpec) *corev1.Container {
	var groups []Group
	if spec != nil {
		groups = Groups(spec)
	}
	var best *corev1.Container
	bestScore := 0
	for i := range pod.Spec.Containers {
		container := &pod.Spec.Containers[i]
		score := 0
		if startsRay(*container) {
			score += 2
		}
		if slices.ContainsFunc(groups, func(g Group) bool { return g.Ray().Name == container.Name }) {
			score++
		}
		if score > bestScore {
			best = container
			bestScore = score
		}
	}
	return best
}

func mountsOurCertificate(container *corev1.Container) bool {
	return slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == names.TLSVolume })
}

func usesOurCertificate(container corev1.Container) bool {
	return ContainerTLS(&container) == TLSOwn && mountsOurCertificate(&container)
}

// HasCertificate reports whether Ray is given a certificate from rayguard in pod. A label alone proves nothing.
func HasCertificate(pod *corev1.Pod) bool {
	startsWithout := func(c corev1.Container) bool { return startsRay(c) && !usesOurCertificate(c) }
	return Container(pod.Spec.InitContainers, names.IssuerContainer) != nil &&
		slices.ContainsFunc(pod.Spec.Containers, usesOurCertificate) && !slices.ContainsFunc(pod.Spec.Containers, startsWithout)
}

// HasOwnCertificate reports whether Ray runs with TLS from someone else in pod.
// What CodeFlare gave to a pod ends with that pod, so it does not count.
func HasOwnCertificate(pod *corev1.Pod) bool {
	ray := startedByKubeRay(pod)
	return ray != nil && ContainerTLS(ray) == TLSOwn && !HasCertificate(pod) && !HasTLSLabel(pod) &&
		Container(pod.Spec.InitContainers, CodeFlareCertContainer) == nil
}

// HasTLSLabel reports whether pod has the label by which the client port's NetworkPolicy selects it.
func HasTLSLabel(pod *corev1.Pod) bool { return pod.Labels[names.LabelTLS] == "true" }

// AnnotationOpenShiftAI is on every cluster whose pods get TLS and NetworkPolicies from OpenShift AI's KubeRay.
const AnnotationOpenShiftAI = "odh.ray.io/secure-trusted-network"

// UnderOpenShiftAI reports whether cluster has AnnotationOpenShiftAI. A copy on another platform may have it too.
func UnderOpenShiftAI(cluster metav1.Object) bool {
	return cluster.GetAnnotations()[AnnotationOpenShiftAI] == "true"
}

// MayOpenClientPort reports whether pod has a certificate, and the label by which the client port's objects select it.
func MayOpenClientPort(pod *corev1.Pod) bool { return HasCertificate(pod) && HasTLSLabel(pod) }

// CASecretOf names the Secret from which pod's certificate is issued, or is empty.
func CASecretOf(pod *corev1.Pod) string {
	for _, volume := range pod.Spec.Volumes {
		if volume.Name == names.CAVolume && volume.Secret != nil {
			return volume.Secret.SecretName
		}
	}
	return ""
}

// BringsIssuer reports whether a template has a container with the name of the one that the pod webhook adds.
func BringsIssuer(spec *rayv1.RayClusterSpec) bool {
	return slices.ContainsFunc(Groups(spec), func(g Group) bool { return Container(g.Pod.InitContainers, names.IssuerContainer) != nil })
}

// HasDashboardTLS reports whether pod has the sidecar that puts TLS in front of its dashboard.
func HasDashboardTLS(pod *corev1.Pod) bool {
	return HasCertificate(pod) && DashboardSidecarOf(&pod.Spec) != nil
}

// DashboardSidecarOf returns the dashboard's TLS sidecar, or nil. In a pod from release 0.2 it is an init container.
func DashboardSidecarOf(pod *corev1.PodSpec) *corev1.Container {
	return cmp.Or(Container(pod.Containers, names.DashboardTLSContainer), Container(pod.InitContainers, names.DashboardTLSContainer))
}
