package isolation

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/internal/encryption"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/rayspec"
	"github.com/rayguard/rayguard/internal/reach"
)

// Grant is a peer that a policy admits, against rayguard's intent, to ports through which Ray runs code.
type Grant struct {
	Policy *networkingv1.NetworkPolicy
	// From is nil for anyone.
	From  *networkingv1.NetworkPolicyPeer
	Ports rayspec.CodePorts
}

// Grants yields them, some more than once.
func (m Model) Grants() iter.Seq[Grant] {
	return func(yield func(Grant) bool) {
		code := map[string][]rayspec.CodePorts{names.NodeHead: m.cluster.Ports.Code(true), names.NodeWorker: m.cluster.Ports.Code(false)}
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
	sources := []*peer{nil}
	if len(rule.From) > 0 {
		sources = nil
		for i := range rule.From {
			if !m.isOwnPods(rule.From[i]) {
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
}

// String is a sentence without its end.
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

// OpeningRemedy is a clause for an Opening that admits others. Deleting the policy could bring back the default rules.
const OpeningRemedy = "take those ports out of its rules, and give its callers the label " + names.LabelConnect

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
	toNamespace, toOthers := map[string]sets.Set[string]{}, map[string]sets.Set[string]{}
	for grant := range grants {
		opened := toOthers
		if grant.From != nil && reach.IsLocal(*grant.From, grant.Policy.Namespace) {
			opened = toNamespace
		}
		if opened[grant.Policy.Name] == nil {
			opened[grant.Policy.Name] = sets.New[string]()
		}
		opened[grant.Policy.Name].Insert(grant.Ports.Name)
	}
	var openings []Opening
	for _, name := range sets.List(sets.KeySet(toNamespace).Union(sets.KeySet(toOthers))) {
		ports, admitsOthers := toOthers[name]
		if !admitsOthers {
			ports = toNamespace[name]
		}
		openings = append(openings, Opening{Policy: name, Ports: strings.Join(sets.List(ports), ", "), OwnNamespace: !admitsOthers})
	}
	return openings
}
