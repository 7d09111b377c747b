package render

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/gateway-api/pkg/features"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

func (p proxyService) httpRoute(meta metav1.ObjectMeta, host string) *gatewayv1.HTTPRoute {
	gateway := p.settings.Spec.Exposure.Gateway
	route := &gatewayv1.HTTPRoute{ObjectMeta: meta, Spec: gatewayv1.HTTPRouteSpec{
		CommonRouteSpec: attachTo(gateway, cmp.Or(gateway.DashboardListener, "https")),
		Hostnames:       []gatewayv1.Hostname{gatewayv1.Hostname(host)},
		Rules: []gatewayv1.HTTPRouteRule{{
			Matches: []gatewayv1.HTTPRouteMatch{{Path: &gatewayv1.HTTPPathMatch{
				Type:  new(gatewayv1.PathMatchPathPrefix),
				Value: new("/"),
			}}},
			BackendRefs: []gatewayv1.HTTPBackendRef{{BackendRef: serviceBackend(p.Name, httpsPort)}},
		}},
	}}
	if !p.settings.GatewayClass.Lacks(features.SupportHTTPRouteRequestTimeout) {
		// Zero is no limit. Envoy's default of 15 s would cut uploads and log streams.
		route.Spec.Rules[0].Timeouts = &gatewayv1.HTTPRouteTimeouts{Request: new(gatewayv1.Duration("0s"))}
	}
	return route
}

func (p proxyService) tlsRoute(meta metav1.ObjectMeta, host string) *gatewayv1.TLSRoute {
	gateway := p.settings.Spec.Exposure.Gateway
	return &gatewayv1.TLSRoute{ObjectMeta: meta, Spec: gatewayv1.TLSRouteSpec{
		CommonRouteSpec: attachTo(gateway, cmp.Or(gateway.ClientListener, "passthrough")),
		Hostnames:       []gatewayv1.Hostname{gatewayv1.Hostname(host)},
		Rules:           []gatewayv1.TLSRouteRule{{BackendRefs: []gatewayv1.BackendRef{serviceBackend(p.Name, rayspec.DefaultClientPort)}}},
	}}
}

// backendTLS makes the Gateway verify the proxy. Every implementation reads CAs from a ConfigMap.
func (p Proxy) backendTLS() client.Object {
	name := gatewayv1.ObjectName(p.Name)
	return &gatewayv1.BackendTLSPolicy{ObjectMeta: p.meta(), Spec: gatewayv1.BackendTLSPolicySpec{
		TargetRefs: []gatewayv1.LocalPolicyTargetReferenceWithSectionName{
			{
				LocalPolicyTargetReference: gatewayv1.LocalPolicyTargetReference{Kind: "Service", Name: name},
				SectionName:                new(gatewayv1.SectionName(httpsPortName)),
			},
		},
		Validation: gatewayv1.BackendTLSPolicyValidation{
			Hostname:          gatewayv1.PreciseHostname(p.serviceHost()),
			CACertificateRefs: []gatewayv1.LocalObjectReference{{Kind: "ConfigMap", Name: name}},
		},
	}}
}

func attachTo(gateway v1alpha1.GatewayExposure, listener string) gatewayv1.CommonRouteSpec {
	return gatewayv1.CommonRouteSpec{ParentRefs: []gatewayv1.ParentReference{{
		Group:       new(gatewayv1.Group(gatewayv1.GroupName)),
		Kind:        new(gatewayv1.Kind("Gateway")),
		Namespace:   new(gatewayv1.Namespace(gateway.Namespace)),
		Name:        gatewayv1.ObjectName(gateway.Name),
		SectionName: new(gatewayv1.SectionName(listener)),
	}}}
}

func serviceBackend(name string, port int32) gatewayv1.BackendRef {
	return gatewayv1.BackendRef{Weight: new(int32(1)), BackendObjectReference: gatewayv1.BackendObjectReference{
		Group: new(gatewayv1.Group("")),
		Kind:  new(gatewayv1.Kind("Service")),
		Name:  gatewayv1.ObjectName(name),
		Port:  new(port),
	}}
}
