package findings

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// source is where a connection comes from.
type source struct {
	// local is set for one in the cluster's namespace.
	local bool
	is    func(networkingv1.NetworkPolicyPeer) bool
}

// neighbour is a caller of whom we know nothing. Whomever a rule admits may be the one.
var neighbour = source{local: true, is: func(networkingv1.NetworkPolicyPeer) bool { return true }}

var routerWords = regexp.MustCompile(`ingress|router|gateway|traefik|nginx|istio|envoy|contour|kong|haproxy`)

// router is a router or a load balancer. Nothing says where that runs, so a peer is judged by its words.
var router = source{is: func(peer networkingv1.NetworkPolicyPeer) bool {
	return peer.IPBlock != nil || (selects(peer.NamespaceSelector, nil) && (peer.PodSelector == nil || selects(peer.PodSelector, nil))) ||
		routerWords.MatchString(metav1.FormatLabelSelector(peer.NamespaceSelector)+metav1.FormatLabelSelector(peer.PodSelector))
}}

func (c Caller) source(clusterNamespace string) source {
	local, namespace := c.Namespace == clusterNamespace, labels.Merge(c.NamespaceLabels, labels.Set{corev1.LabelMetadataName: c.Namespace})
	return source{local, func(peer networkingv1.NetworkPolicyPeer) bool {
		inNamespace := selects(peer.NamespaceSelector, namespace) || (peer.NamespaceSelector == nil && local)
		return peer.IPBlock == nil && inNamespace && (peer.PodSelector == nil || selects(peer.PodSelector, c.Labels))
	}}
}

func (from source) among(peers []networkingv1.NetworkPolicyPeer) bool {
	return slices.ContainsFunc(peers, from.is)
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(set)
}

// reaches reports whether a source without a certificate could use a port of the cluster's pods.
func (s Subject) reaches(from source, settings *policy.Settings, ports rayspec.Ports, port int32) (reached bool) {
	extras, network := settings.Allowed(s.Extras), settings.Spec.Network
	switch {
	case port == ports.Client && policy.DecideTLS(settings, s.Spec, rayspec.Tally{}, true).Wanted:
		return false
	case slices.Contains(extras.PublicPorts, port), from.local && slices.Contains(extras.NamespacePorts, port),
		slices.Contains(extras.Unpublished(ports.WorkerServe), port) && (network.Peers.Serve == nil || from.among(network.Peers.Serve)),
		slices.Contains(slices.Concat(ports.HeadMetrics, ports.WorkerMetrics), port) && from.among(settings.MetricsPeers()),
		port == ports.Dashboard && from.among(network.Peers.Dashboard),
		(port == ports.Dashboard || port == ports.Client) && from.local && network.TrustNamespace:
		return true
	case len(s.OtherPolicies) == 0:
		return false
	}
	pods := s.FuturePods()
	for _, other := range s.OtherPolicies {
		eachRule(other, pods, func(pod *corev1.Pod, rule networkingv1.NetworkPolicyIngressRule) {
			admits, _ := s.admitsOthers(rule.From, other.Namespace)
			reached = reached || (admits && (len(rule.From) == 0 || from.among(rule.From)) && opens(rule, pod, port, port))
		})
	}
	return reached
}

// remedyFor says how to let a source reach a port that is not one of Ray's own.
func (s Subject) remedyFor(from source, settings *policy.Settings, ports rayspec.Ports, port int32) string {
	switch obstacle := ports.CannotOpen(port); {
	case slices.Contains(s.Extras.PublishedPorts(), port):
		return "it is published, so call its address in status.apps with a token, or " + s.openAdvice(settings, []int32{port}, !from.local)
	case slices.Contains(ports.WorkerServe, port):
		return "ask an admin to add the caller to the policy's network.peers.serve"
	case slices.Contains(slices.Concat(ports.HeadMetrics, ports.WorkerMetrics), port):
		return "ask an admin to add the caller to the policy's network.peers.metrics"
	case obstacle != "":
		return obstacle
	default:
		return s.openAdvice(settings, []int32{port}, !from.local)
	}
}
