package render

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/rayspec"
)

type (
	peer = networkingv1.NetworkPolicyPeer
	rule = networkingv1.NetworkPolicyIngressRule
)

// NetworkPolicies returns the cluster's policies, the head's first.
func (c Cluster) NetworkPolicies() []client.Object {
	if !c.Settings.Network {
		return nil
	}
	ports, peers := rayspec.PortsOf(&c.Ray.Spec, c.Extras.ServePorts...), c.Settings.Spec.Network.Peers
	serve, metrics := peers.Serve, c.Settings.MetricsPeers()
	if rayspec.RestrictsOwnIngress(&c.Ray.Spec) {
		// Policies add up, so opening these would undo what the cluster's owner asked KubeRay for.
		serve, metrics = v1alpha1.PeerList{}, nil
	}
	ownPods := []rule{{From: []peer{{PodSelector: selector(map[string]string{names.LabelRayCluster: c.Ray.Name})}}}}
	extras := c.Settings.Allowed(c.Extras)
	opened := slices.Concat(allow([]peer{{PodSelector: selector(nil)}}, extras.NamespacePorts...), allowOrAnyone(nil, extras.PublicPorts...),
		allow(c.proxyPeerIf(c.UsesSharedProxy()), extras.PublishedPorts()...))

	head := slices.Concat(ownPods, opened,
		allow(peers.Dashboard, ports.Dashboard),
		allow(c.dashboardPeers(), ports.Dashboard),
		allow(c.proxyPeerIf(c.WantsDashboard() && c.DashboardTLS), names.DashboardTLSPort),
		allow(c.proxyPeerIf(c.proxiesClient()), ports.Client),
		allow(c.kubeRayPeers(), append([]int32{ports.Dashboard}, ports.HeadServe...)...),
		allowOrAnyone(serve, extras.Unpublished(ports.HeadServe)...),
		allow(metrics, ports.HeadMetrics...))
	if c.Settings.Spec.Network.TrustNamespace {
		head = append(head, allow([]peer{{PodSelector: selector(nil)}}, ports.Dashboard, ports.Client)...)
	}
	workers := slices.Concat(ownPods, opened, allowOrAnyone(serve, extras.Unpublished(ports.WorkerServe)...), allow(metrics, ports.WorkerMetrics...))

	policies := []client.Object{
		c.withEgress(networkPolicy(c.policyMeta(c.names().HeadPolicy(), names.NodeHead), c.podsOfType(names.NodeHead), head), names.NodeHead),
		c.withEgress(networkPolicy(c.policyMeta(c.names().WorkersPolicy(), names.NodeWorker), c.podsOfType(names.NodeWorker), workers), names.NodeWorker),
	}
	if c.WantsProxy() && !c.UsesSharedProxy() {
		policies = append(policies, c.Proxy().NetworkPolicy())
	}
	// This policy selects a head only if it has a certificate, so a slow
	// operator cannot leave the port open on a head without one.
	if c.WantsClient() && ports.Client != ports.Dashboard {
		policies = append(policies, networkPolicy(c.meta(c.names().Client()), c.encryptedHead(), allowOrAnyone(peers.Client, ports.Client)))
	}
	return policies
}

// policyMeta makes restored pods owners too. They have no owner themselves, so they outlive their cluster, and must stay isolated.
func (c Cluster) policyMeta(name, nodeType string) metav1.ObjectMeta {
	const maxOwners = 100
	meta := c.meta(name)
	for _, pod := range c.Pods {
		if len(pod.OwnerReferences) == 0 && pod.Labels[names.LabelRayNodeType] == nodeType && len(meta.OwnerReferences) <= maxOwners {
			meta.OwnerReferences = append(meta.OwnerReferences, metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID})
		}
	}
	return meta
}

func (c Cluster) podsOfType(nodeType string) map[string]string {
	return map[string]string{names.LabelRayCluster: c.Ray.Name, names.LabelRayNodeType: nodeType}
}

func (c Cluster) encryptedHead() map[string]string {
	return merged(c.podsOfType(names.NodeHead), map[string]string{names.LabelTLS: "true"})
}

func (c Cluster) dashboardPeers() []peer {
	var peers []peer
	if len(c.Submitters) > 0 {
		peers = append(peers, peer{PodSelector: oneOf(batchv1.JobNameLabel, c.Submitters)})
	}
	return append(peers, c.proxyPeerIf(c.WantsDashboard() && !c.DashboardTLS)...)
}

func (c Cluster) proxyPeerIf(wanted bool) []peer {
	if !wanted {
		return nil
	}
	proxy := c.Proxy()
	return []peer{{NamespaceSelector: namespaces(proxy.Namespace), PodSelector: selector(proxy.podSelector())}}
}

func (c Cluster) kubeRayPeers() []peer {
	if chosen := c.Settings.Spec.Network.Peers.KubeRay; chosen != nil || len(c.KubeRayNamespaces) == 0 {
		return chosen
	}
	return []peer{kubeRayIn(c.KubeRayNamespaces)}
}

func kubeRayIn(named []string) peer {
	return peer{NamespaceSelector: namespaces(named...), PodSelector: selector(map[string]string{names.LabelComponent: names.KubeRayOperator})}
}

// KubeRayNamespacesIn reads back the namespaces from which a head's policy admits a discovered KubeRay.
func KubeRayNamespacesIn(head *networkingv1.NetworkPolicy) []string {
	for _, rule := range head.Spec.Ingress {
		for _, from := range rule.From {
			if from.NamespaceSelector == nil || len(from.NamespaceSelector.MatchExpressions) == 0 {
				continue
			}
			if found := from.NamespaceSelector.MatchExpressions[0].Values; equality.Semantic.DeepEqual(from, kubeRayIn(found)) {
				return found
			}
		}
	}
	return nil
}

// NetworkPolicy opens the proxy's ports, also in a namespace that denies ingress by default.
func (p Proxy) NetworkPolicy() *networkingv1.NetworkPolicy {
	peers := p.settings.Spec.Network.Peers
	rules := slices.Concat(allowOrAnyone(peers.Proxy, proxyconfig.Port), allow(p.settings.MetricsPeers(), proxyconfig.AdminPort))
	if p.relays() {
		rules = append(rules, allowOrAnyone(peers.Client, proxyconfig.RelayPort)...)
	}
	return networkPolicy(p.meta(), p.podSelector(), rules)
}

// allow returns no rule for an empty list of peers or ports: in a rule, that would mean all.
func allow(peers []peer, ports ...int32) []rule {
	if len(peers) == 0 {
		return nil
	}
	return allowOrAnyone(peers, ports...)
}

// allowOrAnyone takes nil for anyone, and an empty list for no one.
func allowOrAnyone(peers []peer, ports ...int32) []rule {
	if len(ports) == 0 || (peers != nil && len(peers) == 0) {
		return nil
	}
	return []rule{{From: peers, Ports: policyPorts(corev1.ProtocolTCP, ports...)}}
}

func policyPorts(protocol corev1.Protocol, numbers ...int32) (ports []networkingv1.NetworkPolicyPort) {
	for _, number := range numbers {
		ports = append(ports, networkingv1.NetworkPolicyPort{Protocol: &protocol, Port: new(intstr.FromInt32(number))})
	}
	return ports
}

func networkPolicy(meta metav1.ObjectMeta, pods map[string]string, rules []rule) *networkingv1.NetworkPolicy {
	return &networkingv1.NetworkPolicy{ObjectMeta: meta, Spec: networkingv1.NetworkPolicySpec{
		PodSelector: *selector(pods), PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}, Ingress: rules,
	}}
}

func selector(labels map[string]string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: labels}
}

func namespaces(named ...string) *metav1.LabelSelector { return oneOf(corev1.LabelMetadataName, named) }

func oneOf(label string, values []string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: label, Operator: metav1.LabelSelectorOpIn, Values: values}}}
}
