// Package overrule reads AdminNetworkPolicies and ClusterNetworkPolicies, which outrank every NetworkPolicy. It does no I/O.
package overrule

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	anp "sigs.k8s.io/network-policy-api/apis/v1alpha1"
	cnp "sigs.k8s.io/network-policy-api/apis/v1alpha2"

	"github.com/rayguard/rayguard/internal/protect/reach"
)

type (
	peer = networkingv1.NetworkPolicyPeer
	port = networkingv1.NetworkPolicyPort
)

// Rule is one ingress rule of either kind, in the terms of a NetworkPolicy.
type Rule struct {
	// policy is its kind and name.
	policy   string
	priority int32
	subject  peer
	admits   bool
	from     []peer
	// ports is nil for all.
	ports []port
}

func peerOf(namespaces *metav1.LabelSelector, pods *cnp.NamespacedPod) peer {
	if pods != nil {
		return peer{NamespaceSelector: &pods.NamespaceSelector, PodSelector: &pods.PodSelector}
	}
	return peer{NamespaceSelector: cmp.Or(namespaces, &metav1.LabelSelector{})}
}

func numbered(protocol corev1.Protocol, first, last int32) port {
	return port{Protocol: new(cmp.Or(protocol, corev1.ProtocolTCP)), Port: new(intstr.FromInt32(first)), EndPort: &last}
}

func named(name string) port { return port{Port: new(intstr.FromString(name))} }

// OfAdminPolicy returns a policy's rules, in their order.
func OfAdminPolicy(policy *anp.AdminNetworkPolicy) (rules []Rule) {
	for _, ingress := range policy.Spec.Ingress {
		rule := Rule{
			policy:   "AdminNetworkPolicy " + policy.Name,
			priority: policy.Spec.Priority,
			subject:  peerOf(policy.Spec.Subject.Namespaces, (*cnp.NamespacedPod)(policy.Spec.Subject.Pods)),
			admits:   ingress.Action == anp.AdminNetworkPolicyRuleActionAllow,
		}
		for _, from := range ingress.From {
			rule.from = append(rule.from, peerOf(from.Namespaces, (*cnp.NamespacedPod)(from.Pods)))
		}
		for _, opened := range ptr.Deref(ingress.Ports, nil) {
			switch {
			case opened.PortNumber != nil:
				rule.ports = append(rule.ports, numbered(opened.PortNumber.Protocol, opened.PortNumber.Port, opened.PortNumber.Port))
			case opened.PortRange != nil:
				rule.ports = append(rule.ports, numbered(opened.PortRange.Protocol, opened.PortRange.Start, opened.PortRange.End))
			default:
				rule.ports = append(rule.ports, named(ptr.Deref(opened.NamedPort, "")))
			}
		}
		rules = append(rules, rule)
	}
	return rules
}

// OfClusterPolicy returns none for the tier Baseline, which NetworkPolicies outrank.
func OfClusterPolicy(policy *cnp.ClusterNetworkPolicy) (rules []Rule) {
	if policy.Spec.Tier != cnp.AdminTier {
		return nil
	}
	for _, ingress := range policy.Spec.Ingress {
		rule := Rule{
			policy:   "ClusterNetworkPolicy " + policy.Name,
			priority: policy.Spec.Priority,
			subject:  peerOf(policy.Spec.Subject.Namespaces, policy.Spec.Subject.Pods),
			admits:   ingress.Action == cnp.ClusterNetworkPolicyRuleActionAccept,
		}
		for _, from := range ingress.From {
			rule.from = append(rule.from, peerOf(from.Namespaces, from.Pods))
		}
		for _, protocol := range ingress.Protocols {
			rule.ports = append(rule.ports, portOf(protocol))
		}
		rules = append(rules, rule)
	}
	return rules
}

func portOf(protocol cnp.ClusterNetworkPolicyProtocol) port {
	switch {
	case protocol.DestinationNamedPort != "":
		return named(protocol.DestinationNamedPort)
	case protocol.TCP == nil: // Ray uses no other protocol.
		return port{Protocol: new(corev1.ProtocolUDP)}
	case protocol.TCP.DestinationPort == nil:
		return port{}
	case protocol.TCP.DestinationPort.Range != nil:
		return numbered(corev1.ProtocolTCP, protocol.TCP.DestinationPort.Range.Start, protocol.TCP.DestinationPort.Range.End)
	default:
		return numbered(corev1.ProtocolTCP, protocol.TCP.DestinationPort.Number, protocol.TCP.DestinationPort.Number)
	}
}

// Admitted returns a NetworkPolicy for each rule that admits callers in namespace. Its name is the kind and name of that rule's policy.
// A caller is left out only where an earlier rule certainly decides on it first.
func Admitted(rules []Rule, namespace metav1.ObjectMeta) (admitted []*networkingv1.NetworkPolicy) {
	rules = slices.DeleteFunc(slices.Clone(rules), func(rule Rule) bool { return !reach.Matches(rule.subject.NamespaceSelector, namespace.Labels) })
	slices.SortStableFunc(rules, func(a, b Rule) int {
		return cmp.Or(cmp.Compare(a.priority, b.priority), strings.Compare(a.policy, b.policy))
	})
	for i, rule := range rules {
		from := slices.DeleteFunc(slices.Clone(rule.from), func(caller peer) bool {
			return slices.ContainsFunc(rules[:i], func(earlier Rule) bool { return earlier.decidesBefore(rule, caller) })
		})
		if rule.admits && len(from) > 0 {
			admitted = append(admitted, &networkingv1.NetworkPolicy{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: rule.policy},
				Spec: networkingv1.NetworkPolicySpec{
					PodSelector: ptr.Deref(rule.subject.PodSelector, metav1.LabelSelector{}),
					Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: from, Ports: rule.ports}},
				},
			})
		}
	}
	return admitted
}

// decidesBefore is false for two policies of one priority, whose order the network plugin chooses.
func (r Rule) decidesBefore(later Rule, caller peer) bool {
	isEarlier := r.priority < later.priority || r.policy == later.policy
	hasSamePods := reach.Covers(peer{PodSelector: r.subject.PodSelector}, peer{PodSelector: later.subject.PodSelector}, "")
	hasCaller := slices.ContainsFunc(r.from, func(from peer) bool { return reach.Covers(from, caller, "") })
	return isEarlier && hasSamePods && hasCaller && r.ports == nil
}
