package audit

import (
	"fmt"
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
			selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
			if err != nil || !selector.Matches(labels.Set(pod.Labels)) || !slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeIngress) {
				continue
			}
			selected = true
			if open := s.portNames(func(port int32) bool { return admitsAnyone(policy.Spec.Ingress, pod, port) }); open != "" {
				gaps = append(gaps, fmt.Sprintf("the NetworkPolicy %s lets every namespace reach %s (%s)", policy.Name, what, open))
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

func admitsAnyone(rules []networkingv1.NetworkPolicyIngressRule, pod *corev1.Pod, port int32) bool {
	return slices.ContainsFunc(rules, func(rule networkingv1.NetworkPolicyIngressRule) bool {
		return (len(rule.From) == 0 || slices.ContainsFunc(rule.From, isAnyone)) &&
			(len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, func(p networkingv1.NetworkPolicyPort) bool { return covers(p, pod, port) }))
	})
}

// isAnyone includes a pod label in any namespace, since any tenant can put it on a pod.
func isAnyone(peer networkingv1.NetworkPolicyPeer) bool {
	if peer.IPBlock != nil {
		return strings.HasSuffix(peer.IPBlock.CIDR, "/0")
	}
	return peer.NamespaceSelector != nil && len(peer.NamespaceSelector.MatchLabels)+len(peer.NamespaceSelector.MatchExpressions) == 0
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
