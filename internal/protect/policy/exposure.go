package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/gateway-api/pkg/features"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
)

// DefaultIngressClass is used unless the policy names another, or the cluster has a default class and not this one.
const DefaultIngressClass = "nginx"

// annotationIngressClass is older than IngressClass objects. GKE's controller goes by it alone.
const annotationIngressClass = "kubernetes.io/ingress.class"

const defaultPublicPort = 443

// ExposureOf resolves Auto. The result may still be unusable on this cluster.
func ExposureOf(exposure v1alpha1.Exposure, apis platform.APIs) v1alpha1.ExposureType {
	switch {
	case exposure.Type != "" && exposure.Type != v1alpha1.ExposureAuto:
		return exposure.Type
	case apis.Routes && exposure.Routing != v1alpha1.RoutingWildcard:
		return v1alpha1.ExposureRoute
	case exposure.Domain != "":
		return v1alpha1.ExposureIngress
	default:
		return v1alpha1.ExposureNone
	}
}

// PublicPorts returns those on which users reach dashboards and the relay.
func PublicPorts(exposure v1alpha1.Exposure) (dashboard, client int32) {
	return cmp.Or(exposure.DashboardPort, defaultPublicPort), cmp.Or(exposure.ClientPort, defaultPublicPort)
}

func sharesOnePort(exposure v1alpha1.Exposure) bool {
	dashboard, client := PublicPorts(exposure)
	return dashboard == client
}

// HasFrontDoor reports whether one wildcard route or load balancer serves all hosts, so that they need no routes of their own.
func (s *Settings) HasFrontDoor() bool {
	return s.Wildcard || s.Exposure == v1alpha1.ExposureLoadBalancer
}

// FrontDoor returns the condition of the wildcard route or load balancer in the policy's status, or nil.
func (s *Settings) FrontDoor() *metav1.Condition {
	if s.Wildcard {
		return meta.FindStatusCondition(s.ProxyPolicy.Status.Conditions, v1alpha1.ConditionWildcardRouted)
	}
	return meta.FindStatusCondition(s.ProxyPolicy.Status.Conditions, v1alpha1.ConditionLoadBalancerReady)
}

// AwaitsFrontDoor reports whether earlier routes must stay, because the front door is not known to serve the policy as it is now.
func (s *Settings) AwaitsFrontDoor() bool {
	door := s.FrontDoor()
	isOpen := door != nil && door.Status == metav1.ConditionTrue && door.ObservedGeneration == s.ProxyPolicy.Generation
	return s.HasFrontDoor() && !isOpen
}

// Relays reports whether callers with a certificate have a way in from outside.
func (s *Settings) Relays() bool {
	return s.Client && s.Exposed() && s.ClientProblem == "" && s.NoRelay == ""
}

// RelaysOnPublicPort reports whether the load balancer has one port for both kinds of caller.
func (s *Settings) RelaysOnPublicPort() bool {
	return s.LoadBalancer && s.Relays() && sharesOnePort(s.Spec.Exposure)
}

// WhyNoRelay is empty unless a wildcard route keeps client.expose from having an effect outside the cluster.
func WhyNoRelay(spec *v1alpha1.RayGuardPolicySpec) string {
	const instead = " The plugin and the sidecar do not need that."
	exposure := spec.Exposure
	hasWildcardRoute := exposure.Routing == v1alpha1.RoutingWildcard && exposure.Type != v1alpha1.ExposureLoadBalancer
	switch {
	case !hasWildcardRoute || !ptr.Deref(spec.Client.Expose, true):
		return ""
	case exposure.Type != v1alpha1.ExposureGateway:
		return "A wildcard Ingress cannot also pass TLS through, so ray:// with a client certificate does not work from outside." + instead
	case sharesOnePort(exposure):
		return "Under routing Wildcard, ray:// with a client certificate works from outside only with an exposure.clientPort of its own." + instead
	default:
		return ""
	}
}

// RoutesUnguarded is the ExposureProblem where admission policies do not apply to Routes.
const RoutesUnguarded = "This OpenShift applies no admission policy to Routes, so a tenant could take another's host name. Nothing is exposed. " +
	"Update it to a patch of 4.18 or later from February 2026 or newer, or set the policy's exposure.type to LoadBalancer."

func (s *Settings) resolveExposure(facts platform.Facts) {
	chosen := s.Spec.Exposure
	s.Exposure = ExposureOf(chosen, facts.APIs)
	s.Domain = chosen.Domain
	if s.Exposure == v1alpha1.ExposureRoute {
		s.Domain = cmp.Or(s.Domain, facts.IngressDomain)
	}
	s.GatewayClass = facts.GatewayClass
	s.ExposureProblem = s.exposureProblem(facts)
	if s.ExposureProblem == "" && s.Exposed() {
		s.GuardedDomain = s.Domain
	}
	usesRouter := s.Exposure == v1alpha1.ExposureRoute || s.Exposure == v1alpha1.ExposureIngress // OpenShift makes a Route of each Ingress.
	if s.ExposureProblem == "" && usesRouter && facts.Routes && facts.RoutesUnguarded {
		s.ExposureProblem = RoutesUnguarded
	}
	if s.ExposureProblem != "" {
		s.Exposure = v1alpha1.ExposureNone
	}
	if !s.Exposed() {
		s.Domain = ""
		return
	}

	s.LoadBalancer = s.Shared && chosen.LoadBalancer.CertificateSecretName != ""
	s.Wildcard = chosen.Routing == v1alpha1.RoutingWildcard && s.Exposure != v1alpha1.ExposureLoadBalancer
	s.NoRelay = WhyNoRelay(&s.Spec)
	if s.Exposure == v1alpha1.ExposureIngress {
		s.resolveIngressClass(facts.IngressClasses)
	}
	if s.Exposure == v1alpha1.ExposureGateway && s.Client && s.NoRelay == "" {
		s.ClientProblem = passthroughProblem(facts)
	}
}

func (s *Settings) exposureProblem(facts platform.Facts) string {
	isRoute := s.Exposure == v1alpha1.ExposureRoute
	isGateway := s.Exposure == v1alpha1.ExposureGateway
	// Such a Gateway learns from the Service's appProtocol that the proxy speaks TLS. OpenShift's does not.
	goesByAppProtocol := facts.GatewayClass.Lacks(features.SupportBackendTLSPolicy) && !facts.Routes
	switch {
	case len(s.Faults.FrontDoor) > 0:
		return "Nothing is exposed until an admin corrects the policy's " + s.Faults.FrontDoor[0].Field + "."
	case len(s.Faults.Exposure) > 0 && (isGateway || s.Exposure == v1alpha1.ExposureIngress):
		return "Nothing is exposed until an admin corrects the policy's " + s.Faults.Exposure[0].Field + "."
	case isRoute && len(s.Faults.Route) > 0:
		return "Nothing is exposed until an admin corrects the policy's exposure.route."
	case isRoute && !facts.Routes:
		return "This cluster does not serve Routes. Set the policy's exposure.type to Ingress, Gateway, LoadBalancer or None."
	case isRoute && s.Domain == "":
		return "OpenShift's ingress domain is unknown. Set the policy's exposure.domain."
	case isGateway && (!facts.HTTPRoutes || (!facts.BackendTLSPolicies && !goesByAppProtocol)):
		return "This cluster does not serve HTTPRoute and BackendTLSPolicy at v1. " +
			gatewayAPIRemedy(facts) + ", or choose another exposure.type in the policy."
	default:
		return ""
	}
}

func passthroughProblem(facts platform.Facts) string {
	const closeIt = "set the policy's client.expose to false."
	switch {
	case !facts.TLSRoutes:
		return "This cluster does not serve TLSRoute at v1. " + gatewayAPIRemedy(facts) + ", or " + closeIt
	case facts.GatewayClass.Lacks(features.SupportTLSRoute):
		return "The GatewayClass " + facts.GatewayClass.Name + " does not support TLSRoute. Use another Gateway, or " + closeIt
	default:
		return ""
	}
}

func gatewayAPIRemedy(facts platform.Facts) string {
	if facts.Routes { // OpenShift forbids installing another Gateway API.
		return "Use the exposure type Route"
	}
	return "Install Gateway API 1.5 or later"
}

func (s *Settings) resolveIngressClass(classes *platform.IngressClasses) {
	chosen := s.Spec.Exposure.Ingress
	s.IngressClass = cmp.Or(chosen.ClassName, DefaultIngressClass)
	switch {
	case classes == nil || slices.Contains(classes.Names, s.IngressClass) || chosen.Annotations[annotationIngressClass] != "":
		// Nothing shows that this class is not served.
	case chosen.ClassName == "" && classes.Default != "":
		s.IngressClass = classes.Default
	case len(classes.Names) == 0:
		s.ClassProblem = "This cluster has no IngressClass, so nothing serves rayguard's Ingresses. " +
			"Install an Ingress controller, or set the policy's exposure.type to LoadBalancer."
	default:
		s.ClassProblem = fmt.Sprintf("There is no IngressClass %s, so nothing serves rayguard's Ingresses. "+
			"Set the policy's exposure.ingress.className to one of: %s.", s.IngressClass, strings.Join(classes.Names, ", "))
	}
}
