package audit

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/findings"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/rayspec"
)

func (c *cluster) auditIsolation() {
	const covering = "select its namespace with a RayGuardPolicy"
	for _, pod := range slices.Concat(c.around.Pods, c.FuturePods()) {
		what := "its " + pod.Labels[names.LabelRayNodeType] + " pods"
		if pod.Spec.HostNetwork {
			c.found(Finding{Kind: NotIsolated, Detail: what + " use hostNetwork, to which NetworkPolicies do not apply", Remedy: "remove hostNetwork"})
		} else if !slices.ContainsFunc(c.namespace.NetworkPolicies, func(policy networkingv1.NetworkPolicy) bool { return findings.RestrictsIngress(&policy, pod) }) {
			c.found(Finding{Kind: NotIsolated, Detail: "no NetworkPolicy limits who reaches " + what + ", so any pod can run code on them", Remedy: covering})
		}
	}
	if c.status.IsolationTest == v1alpha1.IsolationConnected {
		c.found(Finding{Kind: NotIsolated, Detail: "NetworkPolicies are not enforced, as the operator's test connection showed", Remedy: "install a network plugin that enforces them"})
	}
	clientOpen := c.auditOwnPolicies()
	for _, opening := range c.Openings(c.encrypted, clientOpen) {
		f := Finding{Kind: NotIsolated, Object: "NetworkPolicy/" + opening.Policy, Detail: opening.String(), Remedy: findings.OpeningRemedy}
		if opening.OwnNamespace {
			f.Kind = OpenToNamespace
			c.note(f)
		} else {
			c.found(f)
		}
	}
}

// auditOwnPolicies reports what the RayGuardPolicy leaves open, and whether that includes the client port for anyone.
func (c *cluster) auditOwnPolicies() (clientOpen bool) {
	own, dashboard := names.Of(&c.Meta), intstr.FromInt32(rayspec.PortsOf(c.Spec).Dashboard)
	for _, policy := range c.namespace.NetworkPolicies {
		object := "NetworkPolicy/" + policy.Name
		for _, rule := range policy.Spec.Ingress {
			switch {
			case !findings.IsOwnPolicy(&policy):
			case policy.Name == own.Client():
				clientOpen = len(rule.From) == 0
				c.note(Finding{
					Kind: ClientPortOpen, Object: object, Remedy: "set client.expose to false in the RayGuardPolicy",
					Detail: "its head's client port runs code for other pods that have a certificate from its CA, such as a copy of a Ray pod's, outside RBAC and the audit log",
				})
			case policy.Name == own.HeadPolicy() && slices.ContainsFunc(rule.Ports, func(p networkingv1.NetworkPolicyPort) bool { return ptr.Equal(p.Port, &dashboard) }):
				for _, source := range broadSources(rule, policy.Namespace) {
					f := Finding{Kind: Exposed, Object: object, Detail: "the RayGuardPolicy lets " + source + " reach the dashboard without sign-in", Remedy: "narrow its network.peers"}
					if source == wholeNamespace {
						f.Kind, f.Remedy = OpenToNamespace, "turn off its network.trustNamespace, or narrow its network.peers"
						c.note(f)
					} else {
						c.found(f)
					}
				}
			}
		}
	}
	return clientOpen
}

const wholeNamespace = "every pod of its namespace"

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(set)
}

// broadSources names the sources of a rule that no one has singled out.
func broadSources(rule networkingv1.NetworkPolicyIngressRule, namespace string) []string {
	if len(rule.From) == 0 {
		return []string{"every namespace"}
	}
	var sources []string
	for _, peer := range rule.From {
		inOwnNamespace := peer.NamespaceSelector == nil || selects(peer.NamespaceSelector, labels.Set{corev1.LabelMetadataName: namespace})
		switch {
		case peer.IPBlock != nil:
			if block, err := netip.ParsePrefix(peer.IPBlock.CIDR); err != nil || !block.IsSingleIP() {
				sources = append(sources, "the addresses "+peer.IPBlock.CIDR)
			}
		case selects(peer.NamespaceSelector, labels.Set{corev1.LabelMetadataName: "any other"}):
			sources = append(sources, "every namespace") // With a pod selector too, since any tenant can label a pod.
		case inOwnNamespace && (peer.PodSelector == nil || selects(peer.PodSelector, nil)):
			sources = append(sources, wholeNamespace)
		}
	}
	return sources
}
