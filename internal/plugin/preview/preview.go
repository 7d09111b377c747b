// Package preview says what a policy would mean for a Ray object and for the objects around it, which the operator does not watch.
package preview

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/admit"
	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/protect/findings"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/protect/raytoken"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Severity separates what breaks from what may be intended.
type Severity string

// Only Breaks sets the exit code.
const (
	Breaks Severity = "Breaks"
	Note   Severity = "Note"
)

// Finding is one thing that the cluster's owner or an admin should know.
type Finding struct {
	Reason   string   `json:"reason"`
	Severity Severity `json:"severity"`
	// Field is empty for a finding about other objects.
	Field string `json:"field,omitempty"`
	// Message ends with the remedy.
	Message string `json:"message"`
}

// Result is all that a policy would mean for one object.
type Result struct {
	// Findings starts with what becomes more open, and goes on with what breaks.
	Findings []Finding   `json:"findings"`
	Reach    []PortReach `json:"reach,omitempty"`
}

// Surroundings are the objects around a cluster.
type Surroundings struct {
	// Namespace has its labels and annotations, where those are known.
	Namespace metav1.ObjectMeta
	// These may select the cluster's pods.
	Services        []*corev1.Service
	NetworkPolicies []*networkingv1.NetworkPolicy
	// Pods have the cluster's label.
	Pods []corev1.Pod
	// Status is that of its RayAccess, if it has one.
	Status v1alpha1.RayAccessStatus
	// IsTried is set if the policy is not the one that has led to Status.
	IsTried bool

	// These come from any namespace, and are filed by the name of a Service in the cluster's.
	Backends map[string][]Backend
	Calls    map[string][]Call
	// Selected is the RayCluster that a RayJob's clusterSelector names, if it was found.
	Selected *rayobject.Object
	// IsSelected is set for a RayCluster that a RayJob among those that are checked selects.
	IsSelected bool
	// Self is the cluster as a caller.
	Self            *Caller
	Scrapers, Tools []*Caller
	Monitors        []*Monitor

	Directory Directory
}

// scene holds all that is known about one Ray object under one policy.
type scene struct {
	findings.Subject
	around Surroundings
	rules  isolation.Input
	// today is who reaches the cluster before the policy is applied.
	today isolation.Model
	pods  []reach.Pod
	// targets are the names by which others know the cluster, its parent's first.
	targets []names.Target
	// trusted are the clusters that its owner has listed as trusted.
	trusted []names.Target
	// getsToken is set if admission would add the token mode.
	getsToken bool
}

// Of returns all that settings would mean for an object. settings is nil where no policy applies.
func Of(object rayobject.Object, settings *policy.Settings, around Surroundings) Result {
	var urls []Finding
	if object.Kind == rayspec.KindRayCluster && around.IsTried {
		urls = changedURLs(names.Of(&object.Meta), around.Status, settings)
	}
	if settings == nil || object.Spec == nil {
		request := admit.Request{Object: object}
		if settings != nil && around.Selected != nil && !object.Ended {
			request.Selection = findings.SelectionRefusals(asAdmitted(*around.Selected, settings).Cluster(nil), settings)
		}
		return Result{Findings: append(admissionFindings(request), urls...)}
	}
	s := newScene(object, settings, around)
	result := Result{Reach: s.reachByPort()}
	rest := slices.Concat(admissionFindings(admit.Request{Object: s.Object, Subject: &s.Subject}), urls, s.findings())
	slices.SortStableFunc(rest, func(a, b Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	result.Findings = append(findingsOf(v1alpha1.FindingMoreOpen, Note, s.moreOpen(result.Reach)), rest...)
	return result
}

func admissionFindings(request admit.Request) []Finding {
	found := []Finding{}
	for _, problem := range admit.Refusals(request) {
		found = append(found, Finding{
			Reason:   v1alpha1.FindingRefused,
			Severity: Breaks,
			Field:    problem.Err.Field,
			Message:  problem.Err.ErrorBody(),
		})
	}
	for _, problem := range admit.Warnings(request) {
		finding := Finding{Reason: problem.Reason, Severity: Breaks, Field: problem.Err.Field, Message: problem.Err.Detail}
		if problem.IsNote {
			finding.Severity = Note
		}
		found = append(found, finding)
	}
	return found
}

func findingsOf(reason string, severity Severity, messages []string) []Finding {
	found := []Finding{}
	for _, message := range messages {
		found = append(found, Finding{Reason: reason, Severity: severity, Message: message})
	}
	return found
}

func isStoredCluster(object rayobject.Object) bool {
	return object.Kind == rayspec.KindRayCluster && object.Meta.UID != ""
}

// asAdmitted adds the token mode where admission would.
func asAdmitted(object rayobject.Object, settings *policy.Settings) rayobject.Object {
	if isStoredCluster(object) {
		return object
	}
	return raytoken.Predict(object, settings)
}

func newScene(written rayobject.Object, settings *policy.Settings, around Surroundings) scene {
	object := asAdmitted(written, settings)
	cluster := object.Cluster(around.Pods)
	state := encryption.Decide(encryption.Offer{Policy: settings.TLS, Webhooks: true}, cluster, around.Status)
	s := scene{
		around:  around,
		rules:   isolation.Input{Cluster: cluster, Settings: settings, Encryption: state, Stored: around.NetworkPolicies},
		today:   isolation.Existing(cluster, state, around.NetworkPolicies),
		pods:    isolation.Pods(cluster, state),
		targets: targetsOf(object.Kind, &object.Meta),
	}
	for _, target := range settings.WithoutRefusedPorts(cluster.OwnerOptions).Trusted {
		target.Namespace = object.Meta.Namespace
		s.trusted = append(s.trusted, target)
		s.rules.ClustersOfTrusted = append(s.rules.ClustersOfTrusted, target.Name) // It stands for the generated names.
	}
	s.Subject = findings.Predict(object, s.rules, around.Namespace)
	s.IsStoredCluster = isStoredCluster(object)
	s.getsToken = object.Spec != written.Spec
	s.Monitored = len(around.Scrapers) > 0
	return s
}

func (s scene) findings() []Finding {
	restarts := findingsOf(v1alpha1.FindingRestartRequired, Note, s.restarts())
	if !s.Settings.Network {
		return restarts
	}
	lostMetrics := Note
	if slices.ContainsFunc(s.around.Monitors, func(m *Monitor) bool { return m.SelectsByRaysLabels }) || rayspec.LooksMonitored(s.Object.Spec) {
		lostMetrics = Breaks
	}
	return slices.Concat(
		restarts,
		findingsOf(v1alpha1.FindingOpenedByOtherPolicy, Note, s.openings()),

		findingsOf(v1alpha1.FindingPortBlocked, Breaks, s.blockedEntrances()),
		findingsOf(v1alpha1.FindingCallerBlocked, Breaks, s.blockedCallers()),
		findingsOf(v1alpha1.FindingCallerBlocked, Breaks, s.blockedKubeRay()),
		s.blockedTools(),
		findingsOf(v1alpha1.FindingScraperBlocked, lostMetrics, s.blockedScrapers()),
		findingsOf(v1alpha1.FindingScraperBlocked, Breaks, s.blockedScrapes()),
		findingsOf(v1alpha1.FindingEgressBlocked, Breaks, s.cutOffAddresses()),
	)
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
			messages = append(messages, opening.String()+"; "+isolation.RemedyFor(opening))
		}
	}
	return messages
}
