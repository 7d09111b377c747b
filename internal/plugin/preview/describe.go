package preview

import (
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// describeNeeded names the callers that rayguard admits by itself, and is empty for any other.
func (s scene) describeNeeded(policy *networkingv1.NetworkPolicy, peer networkingv1.NetworkPolicyPeer) string {
	ours := names.Of(s.Cluster.Ray)
	switch pods := peer.PodSelector; {
	case policy.Name != ours.HeadPolicy() && policy.Name != ours.WorkersPolicy():
		return ""
	case reach.Pinned(pods, names.LabelProxy) != "", reach.Pinned(pods, names.LabelName) == names.Operator:
		return "rayguard"
	case reach.Pinned(pods, names.LabelComponent) == names.KubeRayOperator,
		pods != nil && len(pods.MatchExpressions) == 1 && pods.MatchExpressions[0].Key == batchv1.JobNameLabel:
		return "KubeRay"
	default:
		return ""
	}
}

// describe puts a peer into words.
func (s scene) describe(peer networkingv1.NetworkPolicyPeer) string {
	if peer.IPBlock != nil {
		return describeAddresses(peer.IPBlock)
	}
	if clusters := isolation.ClustersOf(peer); clusters != nil {
		return "the cluster " + strings.Join(clusters, ", ")
	}
	isPeer := func(other networkingv1.NetworkPolicyPeer) bool { return equality.Semantic.DeepEqual(other, peer) }
	if s.Settings.Spec.Network.Peers.Metrics == nil && slices.ContainsFunc(s.Settings.MetricsPeers(), isPeer) {
		return "the usual monitoring namespaces"
	}
	where := s.describeNamespaces(peer)
	if peer.PodSelector == nil || peer.PodSelector.Size() == 0 {
		return where
	}
	return fmt.Sprintf("pods with %s in %s", metav1.FormatLabelSelector(peer.PodSelector), where)
}

func describeAddresses(block *networkingv1.IPBlock) string {
	addresses := "the addresses " + block.CIDR
	if except := strings.Join(block.Except, ", "); except != "" {
		return addresses + " except " + except
	}
	return addresses
}

func (s scene) describeNamespaces(peer networkingv1.NetworkPolicyPeer) string {
	name := reach.Pinned(peer.NamespaceSelector, corev1.LabelMetadataName)
	switch {
	case reach.IsLocal(peer, s.Object.Meta.Namespace):
		return "this namespace"
	case name != "":
		return "the namespace " + name
	case peer.NamespaceSelector.Size() == 0:
		return "every namespace"
	default:
		return "namespaces with " + metav1.FormatLabelSelector(peer.NamespaceSelector)
	}
}
