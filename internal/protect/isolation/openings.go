package isolation

import (
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Grant is a peer that a policy admits, against rayguard's intent, to ports through which Ray runs code.
type Grant struct {
	Policy *networkingv1.NetworkPolicy
	// From is nil for anyone.
	From  *networkingv1.NetworkPolicyPeer
	Ports rayspec.CodePorts
}

// Grants yields every Grant on the cluster's pods, some more than once.
func (m Model) Grants() iter.Seq[Grant] {
	return func(yield func(Grant) bool) {
		code := map[string][]rayspec.CodePorts{
			names.NodeHead:   m.cluster.Ports.Code(true),
			names.NodeWorker: m.cluster.Ports.Code(false),
		}
		for _, pod := range m.pods {
			intended := slices.Collect(m.intended.Rules(pod))
			for rule := range m.network.Rules(pod) {
				for _, grant := range m.grantsOf(rule, code[nodeType(pod)], intended) {
					if !yield(grant) {
						return
					}
				}
			}
		}
	}
}

func (m Model) grantsOf(rule reach.Rule, code []rayspec.CodePorts, intended []reach.Rule) (grants []Grant) {
	sources := []*peer{nil} // A rule without peers admits anyone.
	if len(rule.From) > 0 {
		sources = nil
		for i := range rule.From {
			if !m.isOwnPods(rule.From[i]) && !m.hasPeer(m.trusted, rule.From[i]) {
				sources = append(sources, &rule.From[i])
			}
		}
	}
	if !m.network.Budget.Spend(len(code) * len(rule.Ports) * len(sources)) {
		return nil
	}
	for _, from := range sources {
		for _, ports := range code {
			if slices.ContainsFunc(rule.Ports, func(opened reach.Range) bool { return m.exposes(opened, ports, from, intended) }) {
				grants = append(grants, Grant{Policy: rule.Policy, From: from, Ports: ports})
			}
		}
	}
	return grants
}

// exposes reports whether opening a range lets a source run code through some of these ports, and no one has asked for that.
func (m Model) exposes(opened reach.Range, code rayspec.CodePorts, from *peer, intended []reach.Rule) bool {
	all := reach.Range{First: code.First, Last: code.Last}
	both, overlaps := opened.Overlap(all)
	ports := m.cluster.Ports
	switch {
	case !overlaps:
		return false
	case code == rayspec.RandomPorts: // A single port among so many is an application's.
		return !opened.IsSingle()
	case !all.IsSingle() && m.encryption.Verdict >= encryption.Untested: // These are gRPC ports, which demand a certificate.
		return false
	case !both.IsSingle():
		return true
	case both.First == ports.Client && ports.Client != ports.Dashboard && m.clientMayBeOpen:
		return false
	case slices.Contains(ports.AmongWorkers(), both.First): // The condition's message warns of these.
		return false
	}
	return !slices.ContainsFunc(intended, func(ours reach.Rule) bool {
		return ours.Opens(both.First) && (len(ours.From) == 0 || (from != nil && m.hasPeer(ours.From, *from)))
	})
}

// Opening sums up the grants of one policy.
type Opening struct {
	Policy string
	// Ports describes them. It is empty for a policy that is too large to be read.
	Ports string
	// OwnNamespace is set if it admits only pods of the cluster's namespace.
	OwnNamespace bool
	// AdmitsKubeRay and AdmitsOthers say whom it admits from other namespaces.
	AdmitsKubeRay, AdmitsOthers bool
}

// String returns a clause for a message, without a full stop.
func (o Opening) String() string {
	switch {
	case o.Ports == "":
		return "the NetworkPolicy " + o.Policy + " is too large to be checked"
	case o.OwnNamespace:
		return fmt.Sprintf("the NetworkPolicy %s lets pods of this namespace reach %s without sign-in", o.Policy, o.Ports)
	default:
		return fmt.Sprintf("the NetworkPolicy %s lets callers from outside this namespace reach %s without sign-in", o.Policy, o.Ports)
	}
}

// RemedyFor is a clause for openings that admit other namespaces. It never says to delete a policy, which could bring back the default rules.
func RemedyFor(openings ...Opening) string {
	const (
		forKubeRay = "rayguard admits KubeRay by itself, so remove KubeRay's rule once the cluster has a RayAccess"
		forOthers  = "give its callers the label " + names.LabelConnect +
			", and then limit its rules to ports that are not Ray's; " + EmptyRuleWarning
	)
	kubeRay := slices.ContainsFunc(openings, func(o Opening) bool { return o.AdmitsKubeRay })
	others := slices.ContainsFunc(openings, func(o Opening) bool { return o.AdmitsOthers || !o.AdmitsKubeRay })
	switch {
	case kubeRay && others:
		return forOthers + "; " + forKubeRay
	case kubeRay:
		return forKubeRay
	default:
		return forOthers
	}
}

// EmptyRuleWarning follows any advice to take a port out of a rule.
const EmptyRuleWarning = "remove a rule that has no port left, since it would open all"

var kubeRayWords = regexp.MustCompile(`kuberay-operator|=(kube)?ray(-system)?$`)

// isMeantForKubeRay goes by the words in a peer's selectors.
func isMeantForKubeRay(from *peer) bool {
	if from == nil {
		return false
	}
	if from.PodSelector != nil && from.PodSelector.Size() > 0 {
		return kubeRayWords.MatchString(metav1.FormatLabelSelector(from.PodSelector))
	}
	return kubeRayWords.MatchString(metav1.FormatLabelSelector(from.NamespaceSelector))
}

// Openings returns one for each policy that has a grant, sorted by name.
func (m Model) Openings() []Opening {
	openings := OpeningsOf(m.Grants())
	unreadable := sets.New[string]()
	for _, pod := range m.pods {
		for _, other := range m.network.Restricting(pod) {
			if names.IsOversized(other) {
				unreadable.Insert(other.Name)
			}
		}
	}
	for _, name := range sets.List(unreadable) {
		openings = append(openings, Opening{Policy: name})
	}
	return openings
}

// OpeningsOf sums up grants. Where a policy admits other namespaces, what it opens to its own is left out.
func OpeningsOf(grants iter.Seq[Grant]) []Opening {
	type summary struct {
		Opening
		toNamespace, toOthers sets.Set[string]
	}
	summaries := map[string]*summary{}
	for grant := range grants {
		name := grant.Policy.Name
		if summaries[name] == nil {
			summaries[name] = &summary{Opening: Opening{Policy: name}, toNamespace: sets.New[string](), toOthers: sets.New[string]()}
		}
		s := summaries[name]
		if grant.From != nil && reach.IsLocal(*grant.From, grant.Policy.Namespace) {
			s.toNamespace.Insert(grant.Ports.Name)
			continue
		}
		s.toOthers.Insert(grant.Ports.Name)
		if isMeantForKubeRay(grant.From) {
			s.AdmitsKubeRay = true
		} else {
			s.AdmitsOthers = true
		}
	}

	var openings []Opening
	for _, name := range slices.Sorted(maps.Keys(summaries)) {
		s := summaries[name]
		ports := s.toOthers
		if len(ports) == 0 {
			ports = s.toNamespace
			s.OwnNamespace = true
		}
		s.Ports = strings.Join(sets.List(ports), ", ")
		openings = append(openings, s.Opening)
	}
	return openings
}
