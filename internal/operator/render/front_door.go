package render

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

const publicPortName = "public"

// HomeURL is empty for a proxy without a home page.
func (p Shared) HomeURL() string {
	if p.homeHost() == "" {
		return ""
	}
	return p.settings.URLOf(p.homeHost())
}

func (p Shared) homeHost() string {
	if !p.settings.Exposed() {
		return ""
	}
	return p.hostOf(p.settings.ProxyNames().Home())
}

// OwnRoutes returns the ways to the proxy that belong to no Ray object.
func (p Shared) OwnRoutes() (routes []client.Object) {
	var labels []string
	if p.settings.SignIn != "" {
		labels = append(labels, p.settings.ProxyNames().SignIn())
	}
	if p.settings.Exposed() {
		labels = append(labels, p.settings.ProxyNames().Home())
	}
	for _, label := range labels {
		meta := p.meta()
		meta.Name = label
		if route := p.routeOf(meta); route != nil {
			routes = append(routes, route)
		}
	}
	if p.settings.Wildcard {
		routes = append(routes, p.wildcardRoutes()...)
	}
	if p.settings.LoadBalancer {
		routes = append(routes, p.loadBalancer())
	}
	return routes
}

// wildcardRoutes returns the routes that lead all of the domain's hosts to a Shared proxy, the dashboards' first.
func (p Shared) wildcardRoutes() []client.Object {
	host := "*." + p.settings.Domain
	if p.settings.Exposure == v1alpha1.ExposureIngress {
		return []client.Object{p.ingress(p.meta(), host)}
	}
	routes := []client.Object{p.httpRoute(p.meta(), host)}
	if p.relays() {
		routes = append(routes, p.tlsRoute(p.meta(), host))
	}
	return routes
}

// loadBalancer returns the Service that leads to a Shared proxy without a router.
func (p Shared) loadBalancer() client.Object {
	dashboardPort, clientPort := policy.PublicPorts(p.settings.Spec.Exposure)
	// By name, so that during a rollout only the pods that serve the certificate get connections.
	ports := []corev1.ServicePort{{Name: httpsPortName, Port: dashboardPort, TargetPort: intstr.FromString(publicPortName)}}
	if p.relays() && !p.settings.RelaysOnPublicPort() {
		ports = append(ports, corev1.ServicePort{
			Name:       rayspec.ClientPortName,
			Port:       clientPort,
			TargetPort: intstr.FromInt32(proxyconfig.RelayPort),
		})
	}

	chosen := p.settings.Spec.Exposure.LoadBalancer
	service := clusterIPService(p.meta(), p.podSelector(), ports...)
	service.Name = p.settings.ProxyNames().LoadBalancer()
	service.Annotations = maps.Clone(chosen.Annotations)
	service.Spec.Type = corev1.ServiceTypeLoadBalancer
	service.Spec.LoadBalancerSourceRanges = chosen.SourceRanges
	service.Spec.AllocateLoadBalancerNodePorts = new(true)
	// It keeps callers' addresses, by which the proxy limits and logs them.
	service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	if chosen.ClassName != "" {
		service.Spec.LoadBalancerClass = &chosen.ClassName
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, names.AnnotationLoadBalancerClass, chosen.ClassName)
	}
	return service
}
