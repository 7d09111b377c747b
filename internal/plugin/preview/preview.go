// Package preview says what a policy would mean for a Ray object and for the objects around it, which the operator does not watch.
package preview

import (
	"fmt"
	"slices"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/encryption"
	"github.com/rayguard/rayguard/internal/findings"
	"github.com/rayguard/rayguard/internal/isolation"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/rayobject"
	"github.com/rayguard/rayguard/internal/rayspec"
	"github.com/rayguard/rayguard/internal/reach"
	"github.com/rayguard/rayguard/internal/review"
)

// Finding is one thing that the cluster's owner or an admin should know.
type Finding struct {
	Reason string `json:"reason"`
	// Field is empty for a finding about other objects.
	Field string `json:"field,omitempty"`
	// Message ends with the remedy.
	Message string `json:"message"`
}

// Surroundings are the objects around a cluster.
type Surroundings struct {
	// Namespace has its labels and annotations, where those are known.
	Namespace metav1.ObjectMeta
	// These are in that namespace.
	Services        []corev1.Service
	Ingresses       []networkingv1.Ingress
	Routes          []routev1.Route
	HTTPRoutes      []gatewayv1.HTTPRoute
	NetworkPolicies []*networkingv1.NetworkPolicy
	// Pods have the cluster's label.
	Pods []corev1.Pod
	// Status is that of its RayAccess, if it has one.
	Status v1alpha1.RayAccessStatus
	// Callers may be in any namespace.
	Callers []Caller
}

// scene is a subject among its surroundings.
type scene struct {
	findings.Subject
	around Surroundings
	rules  isolation.Input
	// today is who reaches the cluster before the policy is applied.
	today isolation.Model
}

// Of returns all that settings would mean for an object. settings is nil where no policy applies.
func Of(object rayobject.Object, settings *policy.Settings, around Surroundings) []Finding {
	request := review.Request{Object: object}
	var s scene
	if settings != nil && object.Spec != nil {
		s = newScene(object, settings, around)
		request.Subject = &s.Subject
	}
	var found []Finding
	for _, problem := range review.Refusals(request) {
		found = append(found, Finding{Reason: v1alpha1.FindingRefused, Field: problem.Err.Field, Message: problem.Err.ErrorBody()})
	}
	for _, problem := range review.Warnings(request) {
		found = append(found, Finding{Reason: problem.Reason, Field: problem.Err.Field, Message: problem.Err.Detail})
	}
	if request.Subject != nil {
		found = append(found, s.findings()...)
	}
	return found
}

func newScene(object rayobject.Object, settings *policy.Settings, around Surroundings) scene {
	cluster := object.Cluster(around.Pods)
	state := encryption.Decide(encryption.Offer{Policy: settings.TLS, Webhooks: true}, cluster, around.Status)
	rules := isolation.Input{Cluster: cluster, Settings: settings, Encryption: state, Stored: around.NetworkPolicies}
	s := scene{
		Subject: findings.Predict(object, rules, around.Namespace),
		around:  around,
		rules:   rules,
		today:   isolation.Existing(cluster, state, around.NetworkPolicies),
	}
	s.Monitored = len(around.scrapers()) > 0
	return s
}

func (s scene) findings() (found []Finding) {
	add := func(reason string, messages []string) {
		for _, message := range messages {
			found = append(found, Finding{Reason: reason, Message: message})
		}
	}
	add(v1alpha1.FindingRestartRequired, s.restarts())
	if !s.Settings.Network {
		return found
	}
	add(v1alpha1.FindingOpenedByOtherPolicy, s.openings())
	add(v1alpha1.FindingLeftToOtherPolicy, s.closingDefaults())
	add(v1alpha1.FindingTLSUntested, s.closingClientPort())
	add(v1alpha1.FindingPortBlocked, s.blockedEntrances())
	add(v1alpha1.FindingCallerBlocked, s.blockedCallers())
	add(v1alpha1.FindingScraperBlocked, s.blockedScrapers())
	return found
}

func (s scene) restarts() []string {
	const remedy = "when its work allows, suspend and resume it, or have its owner replace it"
	head := s.Cluster.Pods.Head()
	switch tls := s.rules.Encryption; {
	case tls.Wanted && !tls.InUse:
		return []string{"its pods run without certificates, and get them only after a restart; " + remedy}
	case tls.Wanted && s.Settings.DashboardTLS() && head != nil && !rayspec.HasDashboardTLS(head):
		return []string{"its head gets the sidecar of tls.dashboard only after a restart; " + remedy}
	default:
		return nil
	}
}

func (s scene) openings() (messages []string) {
	for _, opening := range s.Network.Openings() {
		if !opening.OwnNamespace {
			messages = append(messages, opening.String()+"; "+isolation.OpeningRemedy)
		}
	}
	return messages
}

func (s scene) blockedEntrances() []string {
	var messages []string
	ports := s.Cluster.Ports
	for _, entrance := range Entrances(s.Cluster, s.around) {
		blocked := fmt.Sprintf("the %s leads to port %d, which is blocked", entrance.Name, entrance.Port)
		from := reach.Someone
		if entrance.External {
			from = router
		}
		switch {
		case !s.blocks(from, entrance.Port):
		case entrance.Port == ports.Client && s.Settings.Client && s.rules.Encryption.Wanted:
			messages = append(messages, fmt.Sprintf("the %s leads to port %d, which demands a certificate; use kubectl rayguard connect, or the label rayguard.io/connect", entrance.Name, entrance.Port))
		case ports.IsRays(entrance.Port):
			messages = append(messages, blocked+"; delete it, and use the URLs in kubectl get rayaccess, or the label rayguard.io/connect")
		default:
			messages = append(messages, blocked+"; "+s.remedyFor(entrance.Port, entrance.External))
		}
	}
	slices.Sort(messages)
	return slices.Compact(messages)
}
