package isolation

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// System is where Kubernetes' own servers are.
type System struct {
	APIServers, DNS []netip.Addr
	APIPort         int32
	// DNSPorts are those behind the Service kube-dns.
	DNSPorts []int32
	// APIService holds the addresses of the Service kubernetes. EKS judges a connection before it replaces those.
	APIService     []netip.Addr
	APIServicePort int32
}

type egressRule = networkingv1.NetworkPolicyEgressRule

// withEgress adds the policy's limit to the NetworkPolicy of the head or of the workers.
func (in Input) withEgress(policy *networkingv1.NetworkPolicy, nodeType string, restriction Restriction) *networkingv1.NetworkPolicy {
	if !in.Settings.LimitsEgress() {
		return policy
	}
	dnsPorts := func(ports ...int32) []networkingv1.NetworkPolicyPort {
		ports = sets.List(sets.New(ports...).Insert(in.System.DNSPorts...))
		return append(policyPorts(corev1.ProtocolUDP, ports...), policyPorts(corev1.ProtocolTCP, ports...)...)
	}
	rules := []egressRule{
		{To: ownPods(in.Ray.Name)},
		{
			To:    []peer{{NamespaceSelector: oneOf(corev1.LabelMetadataName, metav1.NamespaceSystem, "openshift-dns")}},
			Ports: dnsPorts(53, 5353), // OpenShift's DNS pods use 5353.
		},
	}
	if trusted := in.trustedClusters(); trusted != nil {
		rules = append(rules, egressRule{To: trusted})
	}
	// A DNS server may be outside those namespaces, such as a cache on each node with a link-local address.
	if servers := addresses(in.System.DNS); servers != nil {
		rules = append(rules, egressRule{To: servers, Ports: dnsPorts(53)})
	}
	if servers := addresses(in.System.APIServers); servers != nil && in.callsAPIServer(nodeType) {
		rules = append(rules, egressRule{To: servers, Ports: policyPorts(corev1.ProtocolTCP, in.System.APIPort)})
	}
	if service := addresses(in.System.APIService); service != nil && in.callsAPIServer(nodeType) {
		rules = append(rules, egressRule{To: service, Ports: policyPorts(corev1.ProtocolTCP, in.System.APIServicePort)})
	}
	// Policies add up, so these would undo what the cluster's owner has closed.
	if !rayspec.RestrictsOwnEgress(&in.Ray.Spec) && !restriction.DeniesEgress && !restriction.Unchecked {
		rules = append(rules, in.Settings.Spec.Network.Egress...)
	}
	policy.Spec.PolicyTypes = append(policy.Spec.PolicyTypes, networkingv1.PolicyTypeEgress)
	policy.Spec.Egress = rules
	return policy
}

// callsAPIServer is true for the autoscaler, and where Ray has Kubernetes review its tokens.
func (in Input) callsAPIServer(nodeType string) bool {
	return (nodeType == names.NodeHead && in.Autoscales()) || in.Auth.KubernetesTokens || rayspec.AuthOf(in.Ray).KubernetesTokens
}

func addresses(all []netip.Addr) (peers []peer) {
	sorted := slices.SortedFunc(slices.Values(all), netip.Addr.Compare)
	for _, address := range slices.Compact(sorted) {
		cidr := netip.PrefixFrom(address, address.BitLen()).String()
		peers = append(peers, peer{IPBlock: &networkingv1.IPBlock{CIDR: cidr}})
	}
	return peers
}

// deniesEgress tells a lockdown from a policy that only allows one more destination.
func deniesEgress(policy *networkingv1.NetworkPolicy) bool {
	return limitsEgress(policy) && len(policy.Spec.Egress) == 0 && !names.IsOversized(policy)
}

func limitsEgress(policy *networkingv1.NetworkPolicy) bool {
	return slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeEgress)
}

// EgressWideners names, sorted, the policies that let the cluster's pods reach more than rayguard intends.
func (m Model) EgressWideners() []string {
	found := sets.New[string]()
	for _, pod := range m.pods {
		for stored := range m.network.Selecting(pod) {
			if m.widensEgress(stored) {
				found.Insert(stored.Name)
			}
		}
	}
	return sets.List(found)
}

func (m Model) widensEgress(stored *networkingv1.NetworkPolicy) bool {
	for _, ours := range m.intended.Policies {
		if ours.Name == stored.Name && limitsEgress(ours) {
			return !limitsEgress(stored) || !slices.EqualFunc(ours.Spec.Egress, stored.Spec.Egress, sameApartFromDefaults)
		}
	}
	return limitsEgress(stored) && len(stored.Spec.Egress) > 0
}

func sameApartFromDefaults(ours, stored egressRule) bool {
	return len(ours.To) == len(stored.To) && len(ours.Ports) == len(stored.Ports) && equality.Semantic.DeepDerivative(ours, stored)
}
