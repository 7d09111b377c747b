package reach

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Destination is what is known of something that a pod calls.
type Destination struct {
	// Namespace is empty for one outside Kubernetes.
	Namespace string
	// NamespaceLabels is nil where they are not known.
	NamespaceLabels labels.Set
	// Labels are some of those of its pods.
	Labels labels.Set
	// Address is zero for a name.
	Address netip.Addr
	// Port is 0 where it is not known.
	Port int32
}

// MayCall is false only where the egress rules certainly keep pod from a destination.
func (n Network) MayCall(pod Pod, to Destination) bool {
	policies, rules := n.EgressRules(pod)
	if len(policies) == 0 || pod.HostNetwork {
		return true
	}
	isPeer := func(peer networkingv1.NetworkPolicyPeer) bool { return to.mayBe(peer, policies[0].Namespace) }
	return slices.ContainsFunc(rules, func(rule networkingv1.NetworkPolicyEgressRule) bool {
		return to.mayUse(rule.Ports) && (len(rule.To) == 0 || slices.ContainsFunc(rule.To, isPeer))
	})
}

// EgressRules returns the policies that limit what pod may call, and their rules.
func (n Network) EgressRules(pod Pod) (policies []*networkingv1.NetworkPolicy, rules []networkingv1.NetworkPolicyEgressRule) {
	for policy := range n.Selecting(pod) {
		if !limitsEgress(policy) {
			continue
		}
		policies = append(policies, policy)
		for _, rule := range policy.Spec.Egress {
			if !n.Budget.Spend(1 + len(rule.To) + len(rule.Ports)) {
				return policies, rules
			}
			rules = append(rules, rule)
		}
	}
	return policies, rules
}

// limitsEgress also covers a file that leaves out the types, which then include Egress if there are such rules.
func limitsEgress(policy *networkingv1.NetworkPolicy) bool {
	if len(policy.Spec.PolicyTypes) == 0 {
		return len(policy.Spec.Egress) > 0
	}
	return slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeEgress)
}

func (d Destination) mayUse(ports []networkingv1.NetworkPolicyPort) bool {
	isNamed := func(port networkingv1.NetworkPolicyPort) bool {
		return port.Port != nil && port.Port.Type == intstr.String
	}
	return d.Port == 0 || slices.ContainsFunc(ports, isNamed) || Rule{Ports: portsOn(Pod{}, ports)}.Opens(d.Port)
}

func (d Destination) mayBe(peer networkingv1.NetworkPolicyPeer, namespace string) bool {
	switch {
	case peer.IPBlock != nil && d.Address.IsValid():
		isAdmittedBy := Caller{Address: d.Address}.Source()
		return isAdmittedBy(peer, namespace)
	case peer.IPBlock != nil && d.Namespace == "":
		block, err := netip.ParsePrefix(peer.IPBlock.CIDR)
		return err == nil && !block.Addr().IsPrivate()
	case peer.IPBlock != nil || d.Namespace == "": // Network plugins differ in whether a block admits pods.
		return false
	}
	inNamespace := d.Namespace == namespace
	if peer.NamespaceSelector != nil {
		known := labels.Merge(d.NamespaceLabels, labels.Set{corev1.LabelMetadataName: d.Namespace})
		inNamespace = mayMatch(peer.NamespaceSelector, known, d.NamespaceLabels == nil)
	}
	return inNamespace && (peer.PodSelector == nil || mayMatch(peer.PodSelector, d.Labels, true))
}
