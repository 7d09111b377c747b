package render

import (
	"slices"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// routeResources is where a Shared proxy finds its clusters' backends.
var routeResources = map[v1alpha1.ExposureType]string{
	v1alpha1.ExposureRoute:   "routes.v1.route.openshift.io",
	v1alpha1.ExposureIngress: "ingresses.v1.networking.k8s.io",
	v1alpha1.ExposureGateway: "httproutes.v1.gateway.networking.k8s.io",
	v1alpha1.ExposureNone:    "services.v1.",
}

// routeKind is how one host is recorded. Behind a front door it needs no route, so it gets an alias as if it were not exposed.
func (p Proxy) routeKind() v1alpha1.ExposureType {
	if p.settings.HasFrontDoor() {
		return v1alpha1.ExposureNone
	}
	return p.settings.Exposure
}

// earlierRouteResources are the other kinds that may hold records. A proxy reads them too, so that a change of kind loses no cluster.
func (p Proxy) earlierRouteResources() (resources []string) {
	apis := p.settings.APIs
	served := map[v1alpha1.ExposureType]bool{
		v1alpha1.ExposureRoute:   apis.Routes,
		v1alpha1.ExposureIngress: true,
		v1alpha1.ExposureGateway: apis.HTTPRoutes,
		v1alpha1.ExposureNone:    true,
	}
	for kind, resource := range routeResources {
		if served[kind] && kind != p.routeKind() {
			resources = append(resources, resource)
		}
	}
	slices.Sort(resources)
	return resources
}

// Backend returns what a Shared proxy must know of the cluster, except Ray's token and its identity.
func (c Cluster) Backend() proxyconfig.BackendSpec {
	return proxyconfig.BackendSpec{
		Host:      c.DashboardHost(),
		Namespace: c.Ray.Namespace,
		Name:      c.Ray.Name,
		UID:       c.Ray.UID,
		Port:      c.dashboardPort(),
		TLS:       c.dashboardTLS(),
		Parent:    c.Parent,
		Suspended: c.Idle(),
		Client:    c.clientSpec(),
		Apps:      c.OwnerOptions.Published,
		Origins:   c.OwnerOptions.CORSOrigins,
		Elsewhere: rayspec.ManagedElsewhere(&c.Ray.Spec),
		Trouble:   rayspec.ClusterTrouble(c.Ray),
	}
}

// DashboardRoute returns the route to the proxy, or nil. Only a Shared proxy's route carries backend.
func (c Cluster) DashboardRoute(backend proxyconfig.BackendSpec) client.Object {
	if !c.WantsDashboard() || (!c.Settings.Exposed() && !c.Settings.Shared) {
		return nil
	}
	proxy := c.Proxy()
	meta := c.meta(c.names().DashboardRoute())
	if c.Settings.Shared {
		meta = c.outsideMeta(proxy.Namespace, c.names().DashboardLabel())
		meta.Labels[names.LabelProxy] = proxy.Name
		meta.Annotations = map[string]string{proxyconfig.AnnotationBackend: backend.Encode()}
	}
	return proxy.route(meta, c.DashboardHost())
}

// SignInRoute returns the route of a Shared proxy's one redirect URI, or nil.
func (p Proxy) SignInRoute() client.Object {
	if p.settings.SignIn == "" || p.settings.HasFrontDoor() {
		return nil
	}
	meta := p.meta()
	name, host := p.callback()
	meta.Name = name
	return p.route(meta, host)
}

func (p Proxy) route(meta metav1.ObjectMeta, host string) client.Object {
	switch p.routeKind() {
	case v1alpha1.ExposureRoute:
		return p.openShiftRoute(meta, host, httpsPortName, routev1.TLSConfig{
			Termination:                   routev1.TLSTerminationReencrypt,
			InsecureEdgeTerminationPolicy: routev1.InsecureEdgeTerminationPolicyRedirect,
		})
	case v1alpha1.ExposureIngress:
		return p.ingress(meta, host)
	case v1alpha1.ExposureGateway:
		return p.httpRoute(meta, host)
	default:
		// An alias of the Shared proxy, by which it tells clusters apart.
		return &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
			Type:            corev1.ServiceTypeExternalName,
			ExternalName:    p.serviceHost() + "." + p.operator.ClusterDomain,
			SessionAffinity: corev1.ServiceAffinityNone,
		}}
	}
}

// The router's defaults would cut a quiet log stream or a long client session.
var routeTimeouts = map[string]string{"haproxy.router.openshift.io/timeout": "1h", "haproxy.router.openshift.io/timeout-tunnel": "24h"}

func (p Proxy) openShiftRoute(meta metav1.ObjectMeta, host, port string, tls routev1.TLSConfig) *routev1.Route {
	chosen := p.settings.Spec.Exposure.Route
	meta = withAdminMetadata(meta, chosen.Labels, p.expand(meta.Namespace, merged(routeTimeouts, chosen.Annotations)))
	return &routev1.Route{ObjectMeta: meta, Spec: routev1.RouteSpec{
		Host:           host,
		To:             routev1.RouteTargetReference{Kind: "Service", Name: p.Name, Weight: new(int32(100))},
		Port:           &routev1.RoutePort{TargetPort: intstr.FromString(port)},
		TLS:            &tls,
		WildcardPolicy: routev1.WildcardPolicyNone,
	}}
}
