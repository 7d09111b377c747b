package render

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

const sharedReplicas = 2

// Shared is the proxy of one or more policies, in the operator's namespace.
type Shared struct{ proxyService }

// SharedProxy returns the one that serves a policy's clusters.
func SharedProxy(operator Operator, settings *policy.Settings) Shared {
	return Shared{proxyService{Name: settings.ProxyNames().Proxy(), Namespace: operator.Namespace, operator: operator, settings: settings}}
}

// Proxy returns what builds its objects.
func (p Shared) Proxy() Proxy { return Proxy{proxyService: p.proxyService, placement: p} }

func (p Shared) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:            p.Name,
		Namespace:       p.Namespace,
		OwnerReferences: policyOwners(p.settings),
		Labels:          map[string]string{names.LabelManagedBy: names.ManagedBy, names.LabelProxy: p.Name},
	}
}

func (Shared) servesDashboard() bool   { return true }
func (p Shared) relays() bool          { return p.settings.Relays() }
func (p Shared) hasLoadBalancer() bool { return p.settings.LoadBalancer }
func (p Shared) otherHosts() []string  { return []string{names.ServiceHost("*", p.Namespace)} }

func (p Shared) callback() (route, host string) {
	route = p.settings.ProxyNames().SignIn()
	return route, p.hostOf(route)
}

func (p Shared) bindings(subjects []rbacv1.Subject) []client.Object {
	clusterWide := p.meta()
	clusterWide.Namespace = ""
	return []client.Object{
		&rbacv1.ClusterRoleBinding{ObjectMeta: clusterWide, Subjects: subjects, RoleRef: clusterRole(names.SharedProxyRole)},
		&rbacv1.RoleBinding{ObjectMeta: p.meta(), Subjects: subjects, RoleRef: clusterRole(roleRouteReader)},
	}
}

func (p Shared) configure(config *proxyconfig.Config) {
	config.Name = p.Name
	config.Namespace = p.Namespace
	config.Hosts = p.serviceNames()
	config.HomeHost = p.homeHost()
	config.PublicPort = p.settings.PublicPort()
	config.LogsURL = p.settings.Spec.Dashboard.LogsURL
	config.Archive = p.settings.Spec.History.Archive
	if p.hasLoadBalancer() {
		config.PublicListen = fmt.Sprint(":", proxyconfig.PublicPort)
		config.PublicRelay = p.settings.RelaysOnPublicPort()
	}
}

func (p Shared) files() (sources []corev1.VolumeProjection) {
	if name := p.settings.Spec.History.Archive.SecretName; name != "" {
		bucket := fromSecret(name,
			sameName(proxyconfig.ArchiveKeyIDFile), sameName(proxyconfig.ArchiveKeyFile),
			corev1.KeyToPath{Key: pki.CACertFile, Path: proxyconfig.ArchiveCAFile})
		bucket.Secret.Optional = new(true) // No fault of the archive may stop the proxy.
		sources = append(sources, bucket)
	}
	if !p.hasLoadBalancer() {
		return sources
	}
	public := fromSecret(p.settings.Spec.Exposure.LoadBalancer.CertificateSecretName,
		corev1.KeyToPath{Key: corev1.TLSCertKey, Path: proxyconfig.PublicCertFile},
		corev1.KeyToPath{Key: corev1.TLSPrivateKeyKey, Path: proxyconfig.PublicKeyFile})
	public.Secret.Optional = new(true) // So that a mistake in it does not lock out the callers inside the cluster.
	return append(sources, public)
}

func (Shared) defaultResources() corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: quantities("50m", "64Mi"), Limits: quantities("2", "512Mi")}
}

func (p Shared) complete(deployment *appsv1.Deployment) []client.Object {
	deployment.Spec.Replicas = new(int32(sharedReplicas))
	pod := &deployment.Spec.Template.Spec
	pod.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew:           1,
		TopologyKey:       corev1.LabelHostname,
		WhenUnsatisfiable: corev1.ScheduleAnyway,
		LabelSelector:     selector(p.podSelector()),
	}}
	container := &pod.Containers[0]
	container.LivenessProbe = healthProbe(24) // Two minutes, since it answers only once it has listed all Ray pods.
	if p.hasLoadBalancer() {
		public := corev1.ContainerPort{Name: publicPortName, ContainerPort: proxyconfig.PublicPort, Protocol: corev1.ProtocolTCP}
		container.Ports = append(container.Ports, public)
	}
	// A node's drain does not take both replicas, and a broken replica never holds it up.
	return []client.Object{&policyv1.PodDisruptionBudget{ObjectMeta: p.meta(), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector:                   selector(p.podSelector()),
		MaxUnavailable:             new(intstr.FromInt32(1)),
		UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
	}}}
}

func (p Shared) hostInside(c Cluster) string            { return p.hostOf(c.names().DashboardLabel()) }
func (Shared) pathOf(c Cluster) string                  { return proxyconfig.InternalPath(c.names().Target()) }
func (p Shared) dashboardRoute(c Cluster) client.Object { return p.routeOf(p.dashboardMeta(c)) }

func (p Shared) clientRouteMeta(c Cluster) metav1.ObjectMeta {
	return c.outsideMeta(p.Namespace, c.names().ClientLabel())
}
