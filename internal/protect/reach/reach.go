// Package reach answers who can connect to which TCP port of a pod, given the NetworkPolicies of its
// namespace. It goes by their content alone, never by a name or a label, and does no I/O.
// It judges what a pod admits. A caller's own egress rules may still stop that caller.
package reach

import (
	"cmp"
	"iter"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// Pod is one that exists, or one that a spec would make.
type Pod struct {
	Labels labels.Set
	// MoreLabels is set if it has other labels too, which are not known.
	MoreLabels bool
	// Ports are the declared ones, by which a port's name in a rule is resolved.
	Ports       []corev1.ContainerPort
	HostNetwork bool
}

// Port returns the number for which a TCP port's name stands on this pod, or 0.
func (p Pod) Port(port intstr.IntOrString) int32 {
	if port.Type == intstr.Int {
		return port.IntVal
	}
	for _, declared := range p.Ports {
		if declared.Name == port.StrVal && cmp.Or(declared.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP {
			return declared.ContainerPort
		}
	}
	return 0
}

// Range holds the ports from First to Last.
type Range struct{ First, Last int32 }

// AllPorts is what a rule without ports opens.
var AllPorts = Range{First: 1, Last: math.MaxUint16}

// IsSingle reports whether the range holds one port.
func (r Range) IsSingle() bool { return r.First == r.Last }

// Overlap returns the ports that are in both ranges, and whether there are any.
func (r Range) Overlap(other Range) (Range, bool) {
	both := Range{First: max(r.First, other.First), Last: min(r.Last, other.Last)}
	return both, both.First <= both.Last
}

// Rule is an ingress rule as it applies to one pod.
type Rule struct {
	Policy *networkingv1.NetworkPolicy
	// From is empty for anyone.
	From  []networkingv1.NetworkPolicyPeer
	Ports []Range
}

// Opens reports whether the rule covers port.
func (r Rule) Opens(port int32) bool {
	return slices.ContainsFunc(r.Ports, func(ports Range) bool { return ports.First <= port && port <= ports.Last })
}

// Admits reports whether the rule covers a source.
func (r Rule) Admits(from Source) bool {
	isSource := func(peer networkingv1.NetworkPolicyPeer) bool { return from(peer, r.Policy.Namespace) }
	return len(r.From) == 0 || slices.ContainsFunc(r.From, isSource)
}

// Network is the NetworkPolicies of one namespace.
type Network struct {
	Policies []*networkingv1.NetworkPolicy
	// Budget is nil for no limit. Once it is spent, answers are incomplete.
	Budget *Budget
}

// Selecting yields the policies that select pod, or that may do so if not all its labels are known.
func (n Network) Selecting(pod Pod) iter.Seq[*networkingv1.NetworkPolicy] {
	return func(yield func(*networkingv1.NetworkPolicy) bool) {
		for _, policy := range n.Policies {
			if !n.Budget.Spend(selectorSize(&policy.Spec.PodSelector)) {
				return
			}
			if mayMatch(&policy.Spec.PodSelector, pod.Labels, pod.MoreLabels) && !yield(policy) {
				return
			}
		}
	}
}

// Restricting returns the policies that limit who reaches pod. Without one, anyone does.
func (n Network) Restricting(pod Pod) (found []*networkingv1.NetworkPolicy) {
	for policy := range n.Selecting(pod) {
		// A file may leave out the types, which then include Ingress.
		if types := policy.Spec.PolicyTypes; len(types) == 0 || slices.Contains(types, networkingv1.PolicyTypeIngress) {
			found = append(found, policy)
		}
	}
	return found
}

// Rules yields each rule that applies to pod and opens a TCP port.
func (n Network) Rules(pod Pod) iter.Seq[Rule] {
	return func(yield func(Rule) bool) {
		for _, policy := range n.Restricting(pod) {
			for _, rule := range policy.Spec.Ingress {
				steps := 1 + len(rule.From) + len(rule.Ports)*(1+len(pod.Ports))
				if !n.Budget.Spend(steps) {
					return
				}
				ports := portsOn(pod, rule.Ports)
				if len(ports) == 0 {
					continue
				}
				if !yield(Rule{Policy: policy, From: rule.From, Ports: ports}) {
					return
				}
			}
		}
	}
}

func portsOn(pod Pod, ports []networkingv1.NetworkPolicyPort) (ranges []Range) {
	if len(ports) == 0 {
		return []Range{AllPorts}
	}
	for _, port := range ports {
		switch {
		case ptr.Deref(port.Protocol, corev1.ProtocolTCP) != corev1.ProtocolTCP:
			continue
		case port.Port == nil:
			ranges = append(ranges, AllPorts)
		case pod.Port(*port.Port) != 0:
			first := pod.Port(*port.Port)
			ranges = append(ranges, Range{First: first, Last: ptr.Deref(port.EndPort, first)})
		}
	}
	return ranges
}

// Isolates reports whether NetworkPolicies limit who reaches pod.
func (n Network) Isolates(pod Pod) bool { return !pod.HostNetwork && len(n.Restricting(pod)) > 0 }

// Allows reports whether a source can connect to a port of pod.
func (n Network) Allows(from Source, pod Pod, port int32) bool {
	if !n.Isolates(pod) {
		return true
	}
	for rule := range n.Rules(pod) {
		if rule.Opens(port) && rule.Admits(from) {
			return true
		}
	}
	return false
}

// SelectedLabels returns the keys of the labels by which the policies tell pods apart.
func (n Network) SelectedLabels() sets.Set[string] {
	keys := sets.New[string]()
	for _, policy := range n.Policies {
		for key := range policy.Spec.PodSelector.MatchLabels {
			keys.Insert(key)
		}
		for _, requirement := range policy.Spec.PodSelector.MatchExpressions {
			keys.Insert(requirement.Key)
		}
	}
	return keys
}
