package render

import (
	"fmt"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

const dashboardTLSPortName = "dashboard-tls"

// DashboardSidecar returns the container that puts mutual TLS in front of a head's dashboard, or nil.
func DashboardSidecar(image string, cluster *rayv1.RayCluster, settings *policy.Settings, pod *corev1.Pod) *corev1.Container {
	if settings == nil || !settings.DashboardTLS() || !rayspec.IsHead(pod) {
		return nil
	}
	c := Cluster{Cluster: rayspec.NewCluster(cluster, []corev1.Pod{*pod}, rayspec.Options{}), Settings: settings}
	if !c.WantsDashboard() {
		return nil
	}
	// It has no probe, so the head's readiness does not wait for it.
	sidecar := addedTo(pod, names.DashboardTLSContainer, image, []string{"dashboard-tls", fmt.Sprint("--dashboard-port=", c.Ports.Dashboard)})
	sidecar.Env = []corev1.EnvVar{fromField(names.EnvPodIP, "status.podIP")}
	sidecar.VolumeMounts = []corev1.VolumeMount{{Name: names.TLSVolume, MountPath: names.TLSMountPath, ReadOnly: true}}
	sidecar.Resources = sidecarResources(pod, "128Mi")
	return &sidecar
}

// dashboardTLS is whether the head has that sidecar, or will get it.
func (c Cluster) dashboardTLS() bool {
	if head := c.Pods.Head(); head != nil { // It keeps what it started with.
		return rayspec.HasDashboardTLS(head)
	}
	return c.Encryption.InUse && c.Settings.DashboardTLS()
}

// dashboardPort is the head's port that the proxy connects to.
func (c Cluster) dashboardPort() int32 {
	if c.dashboardTLS() {
		return names.DashboardTLSPort
	}
	return c.Ports.Dashboard
}
