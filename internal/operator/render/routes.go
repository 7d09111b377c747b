package render

import (
	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

// DashboardRoute returns the route to the proxy, or nil.
func (c Cluster) DashboardRoute() client.Object { return c.Proxy().dashboardRoute(c) }

func (p proxyService) route(meta metav1.ObjectMeta, host string) client.Object {
	switch p.settings.Exposure {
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
		// Where nothing is exposed, only a Service can give the host a DNS record.
		return &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
			Type:            corev1.ServiceTypeExternalName,
			ExternalName:    p.serviceHost() + "." + p.operator.ClusterDomain,
			SessionAffinity: corev1.ServiceAffinityNone,
		}}
	}
}

// The router's defaults would cut a quiet log stream or a long client session.
var routeTimeouts = map[string]string{"haproxy.router.openshift.io/timeout": "1h", "haproxy.router.openshift.io/timeout-tunnel": "24h"}

func (p proxyService) openShiftRoute(meta metav1.ObjectMeta, host, port string, tls routev1.TLSConfig) *routev1.Route {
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
