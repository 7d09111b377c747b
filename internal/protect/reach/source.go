package reach

import (
	"net/netip"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Source is where a connection comes from. It reports whether a peer of a policy in namespace stands for it.
type Source func(peer networkingv1.NetworkPolicyPeer, namespace string) bool

// Caller is a pod that connects.
type Caller struct {
	Namespace               string
	NamespaceLabels, Labels labels.Set
	// Address is zero where it is not known.
	Address netip.Addr
}

// Source returns the Source that stands for the caller.
func (c Caller) Source() Source {
	namespaceLabels := labels.Merge(c.NamespaceLabels, labels.Set{corev1.LabelMetadataName: c.Namespace})
	return func(peer networkingv1.NetworkPolicyPeer, namespace string) bool {
		if peer.IPBlock != nil {
			return c.isIn(peer.IPBlock.CIDR) && !slices.ContainsFunc(peer.IPBlock.Except, c.isIn)
		}
		inNamespace := c.Namespace == namespace
		if peer.NamespaceSelector != nil {
			inNamespace = Matches(peer.NamespaceSelector, namespaceLabels)
		}
		return inNamespace && (peer.PodSelector == nil || Matches(peer.PodSelector, c.Labels))
	}
}

func (c Caller) isIn(cidr string) bool {
	block, err := netip.ParsePrefix(cidr)
	return err == nil && block.Contains(c.Address)
}

// Someone is a Source of which nothing is known, so it matches every peer.
func Someone(networkingv1.NetworkPolicyPeer, string) bool { return true }

// IsLocal reports whether a peer of a policy in namespace stands only for pods of that namespace.
func IsLocal(peer networkingv1.NetworkPolicyPeer, namespace string) bool {
	return peer.IPBlock == nil && (peer.NamespaceSelector == nil || Pinned(peer.NamespaceSelector, corev1.LabelMetadataName) == namespace)
}

var routerWords = regexp.MustCompile(`ingress|router|gateway|traefik|nginx|istio|envoy|contour|kong|haproxy`)

// MayBeRouter is the Source for a router or a load balancer.
// Nothing says where that runs, so it guesses from the words in a peer's selectors.
func MayBeRouter(peer networkingv1.NetworkPolicyPeer, _ string) bool {
	anyPod := Matches(peer.NamespaceSelector, nil) && (peer.PodSelector == nil || Matches(peer.PodSelector, nil))
	words := metav1.FormatLabelSelector(peer.NamespaceSelector) + metav1.FormatLabelSelector(peer.PodSelector)
	return peer.IPBlock != nil || anyPod || routerWords.MatchString(words)
}
