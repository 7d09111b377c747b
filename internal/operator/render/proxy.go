package render

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

const (
	httpsPort     = 443
	httpsPortName = "https"

	annotationOAuthRedirect = "serviceaccounts.openshift.io/oauth-redirectreference.dashboard"
	// Beside the reference, this narrows the redirect URI from the whole host to one path.
	annotationOAuthPath = "serviceaccounts.openshift.io/oauth-redirecturi.dashboard"

	// These are shipped with the operator, as is names.SharedProxyRole.
	roleRouteReader    = "rayguard-route-reader"
	roleTokenReviewer  = "rayguard-token-reviewer"
	roleDedicatedProxy = "rayguard-dedicated-proxy"
)

// Proxy is a Dedicated or a Shared proxy. Its objects all have its name.
type Proxy struct {
	Name, Namespace string

	operator Operator
	settings *policy.Settings
	// cluster is nil for a Shared proxy.
	cluster *Cluster
}

// Proxy returns the proxy that serves the cluster.
func (c Cluster) Proxy() Proxy {
	if c.UsesSharedProxy() {
		return SharedProxy(c.Operator, c.Settings)
	}
	return Proxy{Name: c.names().Proxy(), Namespace: c.Ray.Namespace, operator: c.Operator, settings: c.Settings, cluster: &c}
}

// SharedProxy returns a policy's Shared proxy.
func SharedProxy(operator Operator, settings *policy.Settings) Proxy {
	return Proxy{Name: names.Policy(settings.Name).Proxy(), Namespace: operator.Namespace, operator: operator, settings: settings}
}

// Key names each of the proxy's objects.
func (p Proxy) Key() client.ObjectKey { return client.ObjectKey{Namespace: p.Namespace, Name: p.Name} }

func (p Proxy) meta() metav1.ObjectMeta {
	meta := metav1.ObjectMeta{
		Name:            p.Name,
		Namespace:       p.Namespace,
		OwnerReferences: policyOwners(p.settings),
		Labels:          map[string]string{names.LabelManagedBy: names.ManagedBy},
	}
	if p.cluster != nil {
		meta = p.cluster.meta(p.Name)
	}
	meta.Labels[names.LabelProxy] = p.Name
	return meta
}

func (p Proxy) servesDashboard() bool { return p.cluster == nil || p.cluster.WantsDashboard() }

func (p Proxy) relays() bool {
	if p.cluster != nil {
		return p.cluster.WantsRelay()
	}
	return p.settings.Relays()
}

func (p Proxy) signIn() string {
	if !p.servesDashboard() {
		return ""
	}
	return p.settings.SignIn
}

func (p Proxy) podSelector() map[string]string { return map[string]string{names.LabelProxy: p.Name} }

func (p Proxy) serviceHost() string { return names.ServiceHost(p.Name, p.Namespace) }

// callback returns the route and the host to which a provider sends browsers back.
func (p Proxy) callback() (route, host string) {
	if p.cluster != nil {
		return p.cluster.names().DashboardRoute(), p.cluster.DashboardHost()
	}
	route = names.Policy(p.settings.Name).SignIn()
	return route, route + "." + p.settings.Domain
}

// RedirectURI is what a provider must know for this proxy.
func (p Proxy) RedirectURI() string {
	_, host := p.callback()
	return proxyconfig.Origin(host, publicPort(p.settings)) + proxyconfig.CallbackPath
}

// Identity returns the proxy's ServiceAccount and its bindings.
func (p Proxy) Identity() []client.Object {
	account := &corev1.ServiceAccount{ObjectMeta: p.meta()}
	if p.settings.Exposure == v1alpha1.ExposureRoute && p.servesDashboard() {
		route, _ := p.callback()
		redirect := proxyconfig.CallbackPath
		if publicPort(p.settings) != "" { // A Route has no port.
			redirect = p.RedirectURI()
		}
		reference := fmt.Sprintf(`{"kind":"OAuthRedirectReference","apiVersion":"v1","reference":{"kind":"Route","name":%q}}`, route)
		account.Annotations = map[string]string{annotationOAuthPath: redirect, annotationOAuthRedirect: reference}
	}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: p.Name, Namespace: p.Namespace}}
	if p.cluster != nil {
		// Its namespace's editors can act as this account, so it may review access in that namespace only.
		clusterWide := p.cluster.outsideMeta("", p.cluster.names().Binding())
		return []client.Object{
			account,
			&rbacv1.ClusterRoleBinding{ObjectMeta: clusterWide, Subjects: subjects, RoleRef: clusterRole(roleTokenReviewer)},
			&rbacv1.RoleBinding{ObjectMeta: p.meta(), Subjects: subjects, RoleRef: clusterRole(roleDedicatedProxy)},
		}
	}
	clusterWide := p.meta()
	clusterWide.Namespace = ""
	return []client.Object{
		account,
		&rbacv1.ClusterRoleBinding{ObjectMeta: clusterWide, Subjects: subjects, RoleRef: clusterRole(names.SharedProxyRole)},
		&rbacv1.RoleBinding{ObjectMeta: p.meta(), Subjects: subjects, RoleRef: clusterRole(roleRouteReader)},
	}
}

func clusterRole(name string) rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name}
}

// Workload returns the proxy's Service and Deployment, the CAs that it trusts, and how a
// Gateway trusts it. servingCA comes from the proxy's Secret.
func (p Proxy) Workload(servingCA []byte) []client.Object {
	service := clusterIPService(p.meta(), p.podSelector(), corev1.ServicePort{
		Name:        httpsPortName,
		Port:        httpsPort,
		TargetPort:  intstr.FromInt32(proxyconfig.Port),
		AppProtocol: new("https"),
	})
	if p.settings.GatewayClass.IsGKE() { // It knows only this spelling.
		service.Spec.Ports[0].AppProtocol = new("HTTPS")
	}
	if p.relays() { // The CodeFlare SDK finds the route by this port's name and number.
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{
			Name:       rayspec.ClientPortName,
			Port:       rayspec.DefaultClientPort,
			TargetPort: intstr.FromInt32(proxyconfig.RelayPort),
			Protocol:   corev1.ProtocolTCP,
		})
	}
	switch {
	case p.settings.ServiceCA:
		service.Annotations = map[string]string{platform.AnnotationServingCert: names.ServiceCASecret(p.Name)}
	case p.settings.Exposure == v1alpha1.ExposureIngress || p.settings.Exposure == v1alpha1.ExposureLoadBalancer:
		// After a change to a load balancer, earlier Ingresses may still serve for a while.
		service.Annotations = p.expand(p.Namespace, p.settings.Spec.Exposure.Ingress.ServiceAnnotations)
	}
	objects := []client.Object{service, p.Deployment()}
	bundles := map[string]string{}
	if p.cluster == nil {
		objects = append(objects, p.disruptionBudget())
	}
	if ca := p.httpProxyCA(); ca != "" {
		bundles[proxyconfig.HTTPProxyCAFile] = ca
	}
	if p.settings.Exposure == v1alpha1.ExposureGateway && p.servesDashboard() && p.settings.APIs.BackendTLSPolicies {
		objects = append(objects, p.backendTLS())
		bundles[pki.CACertFile] = string(servingCA)
	}
	if len(bundles) > 0 {
		objects = slices.Insert(objects, 1, client.Object(&corev1.ConfigMap{ObjectMeta: p.meta(), Data: bundles}))
	}
	return objects
}

func clusterIPService(meta metav1.ObjectMeta, pods map[string]string, ports ...corev1.ServicePort) *corev1.Service {
	for i := range ports {
		ports[i].Protocol = corev1.ProtocolTCP
	}
	return &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
		Type:                  corev1.ServiceTypeClusterIP,
		Selector:              pods,
		Ports:                 ports,
		SessionAffinity:       corev1.ServiceAffinityNone,
		InternalTrafficPolicy: new(corev1.ServiceInternalTrafficPolicyCluster),
	}}
}

func (p Proxy) serviceNames() []string {
	return []string{p.Name, p.Name + "." + p.Namespace, p.serviceHost(), p.serviceHost() + "." + p.operator.ClusterDomain}
}
