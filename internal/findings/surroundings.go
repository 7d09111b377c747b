package findings

import (
	"fmt"
	"slices"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// Surroundings are the objects around a cluster that the operator does not watch.
type Surroundings struct {
	// These are in the cluster's namespace.
	Services   []corev1.Service
	Ingresses  []networkingv1.Ingress
	Routes     []routev1.Route
	HTTPRoutes []gatewayv1.HTTPRoute
	// Pods are the cluster's own live ones.
	Pods rayspec.Pods
	// Callers may be in any namespace.
	Callers []Caller
}

const restartRemedy = "when its work allows, suspend and resume it, or have its owner replace it"

func (s Subject) surroundingFindings(settings *policy.Settings, around Surroundings) []Finding {
	var found []Finding
	add := func(reason string, messages ...string) {
		for _, message := range messages {
			found = append(found, Finding{Reason: reason, Message: message})
		}
	}
	if settings == nil {
		return nil
	}
	tls := policy.DecideTLS(settings, s.Spec, around.Pods.Tally(), true)
	if tls.Wanted && !tls.InUse {
		add(v1alpha1.FindingRestartRequired, "its pods run without certificates, and get them only after a restart; "+restartRemedy)
	} else if head := around.Pods.Head(); tls.Wanted && settings.DashboardTLS() && head != nil && !rayspec.HasDashboardTLS(head) {
		add(v1alpha1.FindingRestartRequired, "its head gets the sidecar of tls.dashboard only after a restart; "+restartRemedy)
	}
	if !settings.Network {
		return found
	}
	for _, opening := range s.Openings(tls.InUse || tls.Foreign, settings.ClientOpenToAnyone(tls.InUse)) {
		if !opening.OwnNamespace {
			add(v1alpha1.FindingOpenedByOtherPolicy, opening.String()+"; "+OpeningRemedy)
		}
	}
	add(v1alpha1.FindingPortBlocked, s.blockedEntrances(settings, around)...)
	add(v1alpha1.FindingCallerBlocked, s.blockedCallers(settings, around)...)
	add(v1alpha1.FindingScraperBlocked, s.blockedScrapers(settings, around)...)
	return found
}

func (s Subject) blockedEntrances(settings *policy.Settings, around Surroundings) []string {
	var messages []string
	ports := s.ports()
	for _, entrance := range s.Entrances(around) {
		blocked := fmt.Sprintf("the %s leads to port %d, which is blocked", entrance.Name, entrance.Port)
		from := neighbour
		if entrance.External {
			from = router
		}
		switch {
		case s.reaches(from, settings, ports, entrance.Port):
		case entrance.Port == ports.Client && settings.Client && policy.DecideTLS(settings, s.Spec, rayspec.Tally{}, true).Wanted:
			messages = append(messages, fmt.Sprintf("the %s leads to port %d, which demands a certificate; use kubectl rayguard connect, or the label rayguard.io/connect", entrance.Name, entrance.Port))
		case ports.IsRays(entrance.Port):
			messages = append(messages, blocked+"; delete it, and use the URLs in kubectl get rayaccess, or the label rayguard.io/connect")
		default:
			messages = append(messages, blocked+"; "+s.remedyFor(from, settings, ports, entrance.Port))
		}
	}
	slices.Sort(messages)
	return slices.Compact(messages)
}
