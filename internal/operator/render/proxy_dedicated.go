package render

import (
	"net/url"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// dedicated is the proxy of one cluster, in that cluster's namespace.
type dedicated struct {
	proxyService
	cluster Cluster
}

func (p dedicated) meta() metav1.ObjectMeta {
	meta := p.cluster.meta(p.Name)
	meta.Labels[names.LabelProxy] = p.Name
	return meta
}

func (p dedicated) servesDashboard() bool { return p.cluster.WantsDashboard() }
func (p dedicated) relays() bool          { return p.cluster.WantsRelay() }
func (dedicated) hasLoadBalancer() bool   { return false }
func (dedicated) otherHosts() []string    { return nil }

func (p dedicated) callback() (route, host string) {
	return p.cluster.names().DashboardRoute(), p.cluster.DashboardHost()
}

// bindings let it review access in its own namespace only, whose editors can act as its account.
func (p dedicated) bindings(subjects []rbacv1.Subject) []client.Object {
	clusterWide := p.cluster.outsideMeta("", p.cluster.names().Binding())
	return []client.Object{
		&rbacv1.ClusterRoleBinding{ObjectMeta: clusterWide, Subjects: subjects, RoleRef: clusterRole(roleTokenReviewer)},
		&rbacv1.RoleBinding{ObjectMeta: p.meta(), Subjects: subjects, RoleRef: clusterRole(roleDedicatedProxy)},
	}
}

func (p dedicated) configure(config *proxyconfig.Config) {
	c := p.cluster
	config.Cluster = c.names().String()
	config.Parent = c.Parent
	config.HideSecrets = p.settings.HideSecrets
	config.ClientTLS = c.Encryption.HeadUsesOurTLS()
	config.RelayHost = c.relayHost()
	if c.proxiesClient() {
		config.ClientUpstream = p.upstream(c.Ports.Client)
	}
	if !c.WantsDashboard() {
		return
	}
	config.Upstream = p.upstream(c.dashboardPort())
	config.UpstreamTLS = c.dashboardTLS()
	config.Hosts = append(p.serviceNames(), "localhost", "127.0.0.1")
	if p.settings.Exposed() {
		config.Hosts = append(config.Hosts, c.DashboardHost())
	}
}

// upstream returns the address of one of the head's ports.
func (p dedicated) upstream(port int32) string {
	service := rayspec.HeadService(p.cluster.Ray)
	if slices.ContainsFunc(p.missingPorts(), func(missing corev1.ServicePort) bool { return missing.Port == port }) {
		service = p.cluster.names().Client()
	}
	return hostPort(names.ServiceHost(service, p.Namespace), port)
}

// missingPorts are those of the head's that the proxy needs, and that KubeRay's Service lacks.
func (p dedicated) missingPorts() (ports []corev1.ServicePort) {
	c := p.cluster
	add := func(name string, port int32) {
		ports = append(ports, corev1.ServicePort{Name: name, Port: port, TargetPort: intstr.FromInt32(port)})
	}
	if !rayspec.HeadServiceHas(&c.Ray.Spec, c.Ports.Client) && c.proxiesClient() {
		add(rayspec.ClientPortName, c.Ports.Client)
	}
	if c.dashboardTLS() && c.WantsDashboard() {
		add(dashboardTLSPortName, names.DashboardTLSPort)
	}
	return ports
}

func (p dedicated) files() []corev1.VolumeProjection {
	identity := fromSecret(p.Name, sameName(proxyconfig.IdentityCertFile), sameName(proxyconfig.ClusterCAFile))
	identity.Secret.Optional = new(true) // A cluster may have no CA.
	sources := []corev1.VolumeProjection{identity}
	if secret := p.cluster.Auth.TokenSecret; secret != "" {
		sources = append(sources, fromSecret(secret, corev1.KeyToPath{Key: rayspec.AuthTokenKey, Path: proxyconfig.RayTokenFile}))
	}
	return sources
}

func (dedicated) defaultResources() corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: quantities("10m", "32Mi"), Limits: quantities("500m", "128Mi")}
}

func (p dedicated) complete(deployment *appsv1.Deployment) []client.Object {
	deployment.Spec.Replicas = new(int32(1))
	if p.cluster.Idle() {
		deployment.Spec.Replicas = new(int32(0))
	}
	env := deployment.Spec.Template.Spec.Containers[0].Env
	for i := range env {
		if env[i].Name != "NO_PROXY" { // The password of an HTTP proxy stays out of tenants' namespaces.
			env[i].Value = withoutUserinfo(env[i].Value)
		}
	}
	ports := p.missingPorts()
	if ports == nil {
		return nil
	}
	head := map[string]string{names.LabelRayCluster: p.cluster.Ray.Name, names.LabelRayNodeType: names.NodeHead}
	return []client.Object{clusterIPService(p.cluster.meta(p.cluster.names().Client()), head, ports...)}
}

func withoutUserinfo(proxyURL string) string {
	for _, spelling := range []string{proxyURL, "http://" + proxyURL} { // The scheme may be left out.
		if parsed, err := url.Parse(spelling); err == nil && parsed.Host != "" {
			parsed.User = nil
			return parsed.String()
		}
	}
	return ""
}

func (p dedicated) hostInside(Cluster) string                 { return p.serviceHost() }
func (dedicated) pathOf(Cluster) string                       { return "" }
func (dedicated) clientRouteMeta(c Cluster) metav1.ObjectMeta { return c.meta(c.names().ClientRoute()) }

func (p dedicated) dashboardRoute(c Cluster) client.Object {
	if !p.settings.Exposed() {
		return nil
	}
	return p.route(c.meta(c.names().DashboardRoute()), c.DashboardHost())
}
