package audit

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/internal/names"
)

func (n *namespace) isolationGaps(s subject) []string {
	var gaps []string
	for _, pod := range s.pods {
		what := "its " + pod.Labels[names.LabelRayNodeType] + " pods"
		selected := false
		for _, policy := range n.policies.Items {
			if !selects(&policy.Spec.PodSelector, pod.Labels) || !slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeIngress) {
				continue
			}
			selected = true
			for _, rule := range policy.Spec.Ingress {
				sources, open := broadSources(rule, policy.Namespace), s.portNames(func(port int32) bool { return opens(rule, pod, port) })
				if len(sources) > 0 && open != "" {
					gaps = append(gaps, fmt.Sprintf("the NetworkPolicy %s lets %s reach %s (%s)", policy.Name, strings.Join(sources, " and "), what, open))
				}
			}
		}
		if pod.Spec.HostNetwork {
			gaps = append(gaps, what+" use hostNetwork, to which NetworkPolicies do not apply")
		} else if !selected {
			gaps = append(gaps, "no NetworkPolicy limits who reaches "+what+", so any pod can run code on them")
		}
	}
	return gaps
}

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
			sources = append(sources, "every pod of its namespace")
		}
	}
	return sources
}

func opens(rule networkingv1.NetworkPolicyIngressRule, pod *corev1.Pod, port int32) bool {
	return len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, func(p networkingv1.NetworkPolicyPort) bool { return covers(p, pod, port) })
}

func covers(rule networkingv1.NetworkPolicyPort, pod *corev1.Pod, port int32) bool {
	if ptr.Deref(rule.Protocol, corev1.ProtocolTCP) != corev1.ProtocolTCP {
		return false
	}
	if rule.Port == nil {
		return true
	}
	first := portOn(pod, *rule.Port)
	return first <= port && port <= ptr.Deref(rule.EndPort, first)
}

func portOn(pod *corev1.Pod, port intstr.IntOrString) int32 {
	for _, container := range pod.Spec.Containers {
		for _, declared := range container.Ports {
			if port.Type == intstr.String && declared.Name == port.StrVal {
				return declared.ContainerPort
			}
		}
	}
	return port.IntVal
}
