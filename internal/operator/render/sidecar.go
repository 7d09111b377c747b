package render

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayaddress"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// programPath is where the image has the binary.
const programPath = "/rayguard"

// Sidecar is what a pod needs to reach Ray clusters under its ServiceAccount.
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
func SidecarFor(operator Operator, targets names.Targets, settings *policy.Settings, pod *corev1.Pod) Sidecar {
	sidecar := Sidecar{Volume: sidecarTokens(targets), Env: sidecarEnv(targets)}
	args := []string{"connect", "--clusters=" + targets.String(), "--cluster-domain=" + operator.ClusterDomain}
	for i := range targets {
		if hosts := targets.Hosts(i, pod.Namespace, operator.ClusterDomain); hosts != nil {
			address := names.AddressOfTarget(netip.MustParseAddr(names.SidecarAddress), i)
			sidecar.HostAliases = append(sidecar.HostAliases, corev1.HostAlias{IP: address.String(), Hostnames: hosts})
		}
	}
	if settings != nil {
		sidecar.ImagePullSecrets = settings.Spec.Dashboard.ImagePullSecrets
	}
	sidecar.Container = addedTo(pod, names.SidecarContainer, operator.Image, args)
	sidecar.Container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways) // A native sidecar, which lets a Job complete.
	sidecar.Container.VolumeMounts = []corev1.VolumeMount{{Name: names.SidecarVolume, MountPath: names.SidecarMountPath, ReadOnly: true}}
	sidecar.Container.Resources = sidecarResources(pod, "64Mi")
	// It holds the other containers back until the ports are open. The kubelet's own probes cannot reach loopback.
	sidecar.Container.StartupProbe = &corev1.Probe{
		ProbeHandler:     corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{programPath, "connect", "--probe"}}},
		PeriodSeconds:    1,
		TimeoutSeconds:   10,
		FailureThreshold: 60,
	}
	return sidecar
}

// sidecarEnv sets Ray's addresses only for a single target. They outrank any address in the code, so they would send every job to one cluster.
func sidecarEnv(targets names.Targets) []corev1.EnvVar {
	jobAPI := "http://" + hostPort(names.SidecarAddress, rayspec.DefaultDashboardPort)
	var addresses []corev1.EnvVar
	if len(targets) == 1 {
		addresses = []corev1.EnvVar{
			{Name: rayaddress.EnvAddress, Value: "ray://" + hostPort(names.SidecarAddress, rayspec.DefaultClientPort)},
			{Name: rayaddress.EnvAPIServer, Value: jobAPI},
			{Name: rayaddress.EnvDashboard, Value: jobAPI},
		}
	}
	return append(addresses,
		corev1.EnvVar{Name: names.EnvApps, Value: jobAPI + strings.TrimSuffix(proxyconfig.AppsPrefix, "/")},
		corev1.EnvVar{Name: names.EnvGRPC, Value: hostPort(names.SidecarAddress, rayspec.DefaultDashboardPort)},
		// The proxy adds Ray's token where a cluster demands one.
		corev1.EnvVar{Name: rayspec.EnvAuthMode, Value: "disabled"},
	)
}

// sidecarTokens has its own token for the API server, so that it also works in a pod that mounts none.
func sidecarTokens(targets names.Targets) corev1.Volume {
	token := func(path, audience string) corev1.VolumeProjection {
		return corev1.VolumeProjection{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{
			Path:              path,
			Audience:          audience,
			ExpirationSeconds: new(int64(3600)),
		}}
	}
	var sources []corev1.VolumeProjection
	for i, target := range targets {
		sources = append(sources, token(names.SidecarProxyToken(i), names.Audience(target.Namespace, target.Object())))
	}
	sources = append(sources, token(names.SidecarAPIToken, ""), corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
		LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"},
		Items:                []corev1.KeyToPath{{Key: corev1.ServiceAccountRootCAKey, Path: names.SidecarAPICA}},
	}})
	return corev1.Volume{Name: names.SidecarVolume, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: sources}}}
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
