package render

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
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

// proxyService is a proxy's Service, and builds the routes that lead to it. All of the proxy's objects have its name.
type proxyService struct {
	Name, Namespace string

	operator Operator
	settings *policy.Settings
}

// placement is all that differs between a Shared and a Dedicated proxy.
type placement interface {
	meta() metav1.ObjectMeta
	servesDashboard() bool
	relays() bool
	hasLoadBalancer() bool
	// callback returns the route and the host to which a provider sends browsers back.
	callback() (route, host string)
	// otherHosts are for its certificate, beside the names of its Service.
	otherHosts() []string
	bindings(subjects []rbacv1.Subject) []client.Object
	configure(config *proxyconfig.Config)
	files() []corev1.VolumeProjection
	defaultResources() corev1.ResourceRequirements
	// complete finishes the Deployment, and returns the objects that come with it.
	complete(deployment *appsv1.Deployment) []client.Object

	// hostInside is the host of a cluster's dashboard where nothing is exposed, and pathOf its path on the Service.
	hostInside(c Cluster) string
	pathOf(c Cluster) string
	// dashboardRoute returns nil where the cluster needs none.
	dashboardRoute(c Cluster) client.Object
	clientRouteMeta(c Cluster) metav1.ObjectMeta
}

// Proxy builds the objects of a proxy.
type Proxy struct {
	proxyService
	placement
}

// Proxy returns the proxy that serves the cluster.
func (c Cluster) Proxy() Proxy {
	if c.UsesSharedProxy() {
		return SharedProxy(c.Operator, c.Settings).Proxy()
	}
	service := proxyService{Name: c.names().Proxy(), Namespace: c.Ray.Namespace, operator: c.Operator, settings: c.Settings}
	return Proxy{proxyService: service, placement: dedicated{proxyService: service, cluster: c}}
}

// Key names each of the proxy's objects.
func (p proxyService) Key() client.ObjectKey {
	return client.ObjectKey{Namespace: p.Namespace, Name: p.Name}
}

func (p Proxy) signIn() string {
	if !p.servesDashboard() {
		return ""
	}
	return p.settings.SignIn
}

func (p proxyService) podSelector() map[string]string {
	return map[string]string{names.LabelProxy: p.Name}
}

func (p proxyService) serviceHost() string { return names.ServiceHost(p.Name, p.Namespace) }

// RedirectURI is what a provider must know for this proxy.
func (p Proxy) RedirectURI() string {
	_, host := p.callback()
	return p.settings.URLOf(host) + proxyconfig.CallbackPath
}

// Identity returns the proxy's ServiceAccount and its bindings.
func (p Proxy) Identity() []client.Object {
	account := &corev1.ServiceAccount{ObjectMeta: p.meta()}
	if p.settings.Exposure == v1alpha1.ExposureRoute && p.servesDashboard() {
		route, _ := p.callback()
		redirect := proxyconfig.CallbackPath
		if p.settings.PublicPort() != "" { // A Route has no port.
			redirect = p.RedirectURI()
		}
		reference := fmt.Sprintf(`{"kind":"OAuthRedirectReference","apiVersion":"v1","reference":{"kind":"Route","name":%q}}`, route)
		account.Annotations = map[string]string{annotationOAuthPath: redirect, annotationOAuthRedirect: reference}
	}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: p.Name, Namespace: p.Namespace}}
	return append([]client.Object{account}, p.bindings(subjects)...)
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
	deployment := p.deployment()
	objects := append([]client.Object{service, deployment}, p.complete(deployment)...)
	bundles := map[string]string{}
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

func (p proxyService) serviceNames() []string {
	return []string{p.Name, p.Name + "." + p.Namespace, p.serviceHost(), p.serviceHost() + "." + p.operator.ClusterDomain}
}
