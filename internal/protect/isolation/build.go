package isolation

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rayguard/rayguard/internal/shared/names"
)

func newPolicy(cluster names.Cluster, name, nodeType string, rules []rule) *networkingv1.NetworkPolicy {
	pods := map[string]string{names.LabelRayCluster: cluster.Name, names.LabelRayNodeType: nodeType}
	return NewPolicy(metav1.ObjectMeta{Namespace: cluster.Namespace, Name: name}, pods, rules)
}

// NewPolicy returns one that admits to the pods with these labels only what rules allow.
func NewPolicy(meta metav1.ObjectMeta, pods map[string]string, rules []networkingv1.NetworkPolicyIngressRule) *networkingv1.NetworkPolicy {
	return &networkingv1.NetworkPolicy{ObjectMeta: meta, Spec: networkingv1.NetworkPolicySpec{
		PodSelector: metav1.LabelSelector{MatchLabels: pods},
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
		Ingress:     rules,
	}}
}

// Allow opens ports to peers, and skips port 0. It returns no rule without peers or ports, since an empty list in a rule means all.
func Allow(peers []networkingv1.NetworkPolicyPeer, ports ...int32) []networkingv1.NetworkPolicyIngressRule {
	if len(peers) == 0 {
		return nil
	}
	return AllowOrAnyone(peers, ports...)
}

// AllowOrAnyone is Allow, except that nil peers mean anyone. An empty list still means no one.
func AllowOrAnyone(peers []networkingv1.NetworkPolicyPeer, ports ...int32) []networkingv1.NetworkPolicyIngressRule {
	opened := policyPorts(corev1.ProtocolTCP, ports...)
	if len(opened) == 0 || (peers != nil && len(peers) == 0) {
		return nil
	}
	return []rule{{From: peers, Ports: opened}}
}

func policyPorts(protocol corev1.Protocol, numbers ...int32) (ports []networkingv1.NetworkPolicyPort) {
	for _, number := range numbers {
		if number != 0 {
			ports = append(ports, networkingv1.NetworkPolicyPort{Protocol: &protocol, Port: new(intstr.FromInt32(number))})
		}
	}
	return ports
}

func ownPods(cluster string) []peer {
	return []peer{{PodSelector: &metav1.LabelSelector{MatchLabels: map[string]string{names.LabelRayCluster: cluster}}}}
}

func wholeNamespace() []peer { return []peer{{PodSelector: &metav1.LabelSelector{}}} }

// PodsIn returns a peer for the pods with a label in the named namespaces, or none without namespaces.
func PodsIn(namespaces []string, label, value string) []networkingv1.NetworkPolicyPeer {
	if len(namespaces) == 0 {
		return nil
	}
	pods := &metav1.LabelSelector{MatchLabels: map[string]string{label: value}}
	return []peer{{NamespaceSelector: oneOf(corev1.LabelMetadataName, namespaces...), PodSelector: pods}}
}

// PodsOfJobs returns a peer for the pods of the named Kubernetes Jobs, or none without names.
func PodsOfJobs(jobs []string) []networkingv1.NetworkPolicyPeer {
	if len(jobs) == 0 {
		return nil
	}
	return []peer{{PodSelector: oneOf(batchv1.JobNameLabel, jobs...)}}
}

// ClustersOf reads back the names in a peer that stands for Ray clusters of the policy's own namespace. It returns none for any other peer.
func ClustersOf(from networkingv1.NetworkPolicyPeer) []string {
	if from.NamespaceSelector != nil || from.PodSelector == nil || len(from.PodSelector.MatchExpressions) == 0 {
		return nil
	}
	clusters := from.PodSelector.MatchExpressions[0].Values
	if !equality.Semantic.DeepEqual(from.PodSelector, oneOf(names.LabelRayCluster, clusters...)) {
		return nil
	}
	return clusters
}

// NamespacesOf reads back the namespaces of a peer that PodsIn made for this label. It returns none for any other peer.
func NamespacesOf(from networkingv1.NetworkPolicyPeer, label, value string) []string {
	if from.NamespaceSelector == nil || len(from.NamespaceSelector.MatchExpressions) == 0 {
		return nil
	}
	namespaces := from.NamespaceSelector.MatchExpressions[0].Values
	if !equality.Semantic.DeepEqual([]peer{from}, PodsIn(namespaces, label, value)) {
		return nil
	}
	return namespaces
}

func oneOf(label string, values ...string) *metav1.LabelSelector {
	requirement := metav1.LabelSelectorRequirement{Key: label, Operator: metav1.LabelSelectorOpIn, Values: values}
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{requirement}}
}
