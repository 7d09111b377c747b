package render

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/shared/policy"
	"github.com/rayguard/rayguard/internal/shared/proxyconfig"
	"github.com/rayguard/rayguard/internal/shared/rayspec"
)

// programPath is where the image has the binary.
const programPath = "/rayguard"

// Sidecar is what a pod needs to reach a Ray cluster under its ServiceAccount.
type Sidecar struct {
	Container corev1.Container
	// Volume holds the tokens. No other container mounts it.
	Volume corev1.Volume
	// Env is for every other container.
	Env              []corev1.EnvVar
	HostAliases      []corev1.HostAlias
	ImagePullSecrets []corev1.LocalObjectReference
}

// SidecarFor returns the additions for pod. settings is nil where no policy applies to the pod's own namespace.
func SidecarFor(operator Operator, target names.Target, settings *policy.Settings, pod *corev1.Pod) Sidecar {
	jobAPI := "http://" + hostPort(names.SidecarAddress, rayspec.DefaultDashboardPort)
	sidecar := Sidecar{Volume: sidecarTokens(target), Env: []corev1.EnvVar{
		{Name: "RAY_ADDRESS", Value: "ray://" + hostPort(names.SidecarAddress, rayspec.DefaultClientPort)},
		{Name: "RAY_API_SERVER_ADDRESS", Value: jobAPI},
		{Name: "RAY_DASHBOARD_ADDRESS", Value: jobAPI},
		{Name: names.EnvApps, Value: jobAPI + strings.TrimSuffix(proxyconfig.AppsPrefix, "/")},
		{Name: names.EnvGRPC, Value: hostPort(names.SidecarAddress, rayspec.DefaultDashboardPort)},
		// The proxy adds Ray's token where a cluster demands one.
		{Name: rayspec.EnvAuthMode, Value: "disabled"},
	}}
	args := []string{"connect", "--cluster=" + target.String()}
	if hosts := target.HeadServiceHosts(operator.ClusterDomain); hosts != nil {
		sidecar.HostAliases = []corev1.HostAlias{{IP: names.SidecarAddress, Hostnames: hosts}}
		args = append(args, "--cluster-domain="+operator.ClusterDomain)
	}
	if settings != nil {
		sidecar.ImagePullSecrets = settings.Spec.Dashboard.ImagePullSecrets
	}
	sidecar.Container = corev1.Container{
		Name:            names.SidecarContainer,
		Image:           operator.Image,
		ImagePullPolicy: corev1.PullIfNotPresent,
		Args:            args,
		RestartPolicy:   new(corev1.ContainerRestartPolicyAlways), // A native sidecar, which lets a Job complete.
		VolumeMounts:    []corev1.VolumeMount{{Name: names.SidecarVolume, MountPath: names.SidecarMountPath, ReadOnly: true}},
		// It holds the other containers back until the ports are open. The kubelet's own probes cannot reach loopback.
		StartupProbe: &corev1.Probe{
			ProbeHandler:     corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{programPath, "connect", "--probe"}}},
			PeriodSeconds:    1,
			TimeoutSeconds:   10,
			FailureThreshold: 60,
		},
		Resources:                sidecarResources(pod, "64Mi"),
		SecurityContext:          restrictedIn(pod),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	return sidecar
}

// sidecarTokens has its own token for the API server, so that it also works in a pod that mounts none.
func sidecarTokens(target names.Target) corev1.Volume {
	token := func(path, audience string) corev1.VolumeProjection {
		return corev1.VolumeProjection{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{
			Path:              path,
			Audience:          audience,
			ExpirationSeconds: new(int64(3600)),
		}}
	}
	return corev1.Volume{
		Name: names.SidecarVolume,
		VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
			token(names.SidecarProxyToken, names.Audience(target.Namespace, target.Object())),
			token(names.SidecarAPIToken, ""),
			{ConfigMap: &corev1.ConfigMapProjection{
				LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"},
				Items:                []corev1.KeyToPath{{Key: corev1.ServiceAccountRootCAKey, Path: names.SidecarAPICA}},
			}},
		}}},
	}
}

func sidecarResources(pod *corev1.Pod, memoryLimit string) corev1.ResourceRequirements {
	if isGuaranteed(pod) { // Equal requests and limits keep its QoS class.
		return corev1.ResourceRequirements{Requests: quantities("200m", memoryLimit), Limits: quantities("200m", memoryLimit)}
	}
	return corev1.ResourceRequirements{Requests: quantities("10m", "32Mi"), Limits: quantities("500m", memoryLimit)}
}

func isGuaranteed(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
		requests := c.Resources.Requests
		limits := c.Resources.Limits
		return limits.Cpu().IsZero() || limits.Memory().IsZero() ||
			!limits.Cpu().Equal(*requests.Cpu()) || !limits.Memory().Equal(*requests.Memory())
	})
}
