package render

import (
	"fmt"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/rayspec"
)

const dashboardTLSPortName = "dashboard-tls"

// DashboardSidecar returns the container that puts mutual TLS in front of a head's dashboard, or nil.
func DashboardSidecar(image string, cluster *rayv1.RayCluster, settings *policy.Settings, pod *corev1.Pod) *corev1.Container {
	if settings == nil || !settings.DashboardTLS() || !rayspec.IsHead(pod) || !(Cluster{Ray: cluster, Settings: settings}).WantsDashboard() {
		return nil
	}
	// It has no probe, so Ray need not wait for it.
	return &corev1.Container{
		Name: names.DashboardTLSContainer, Image: image, ImagePullPolicy: corev1.PullIfNotPresent,
		Args:          []string{"dashboard-tls", fmt.Sprint("--dashboard-port=", rayspec.PortsOf(&cluster.Spec).Dashboard)},
		Env:           []corev1.EnvVar{fromField(names.EnvPodIP, "status.podIP")},
		RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
		VolumeMounts:  []corev1.VolumeMount{{Name: names.TLSVolume, MountPath: names.TLSMountPath, ReadOnly: true}},
		Resources:     sidecarResources(pod, "128Mi"), SecurityContext: restrictedIn(pod), TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

// dashboardPort is the head's port that the proxy connects to.
func (c Cluster) dashboardPort() int32 {
	if c.DashboardTLS {
		return names.DashboardTLSPort
	}
	return rayspec.PortsOf(&c.Ray.Spec).Dashboard
}

func (c Cluster) dashboardUpstream() string {
	service := rayspec.HeadService(c.Ray)
	if c.DashboardTLS {
		service = c.names().Client()
	}
	return hostPort(names.ServiceHost(service, c.Ray.Namespace), c.dashboardPort())
}
