package render

import (
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// Isolation returns what the cluster's NetworkPolicies are made from, given those that are stored in its namespace.
func (c Cluster) Isolation(stored []*networkingv1.NetworkPolicy, system isolation.System) isolation.Input {
	system.DNS = slices.Concat(c.Operator.Nameservers, system.DNS)
	needed := isolation.Needed{
		KubeRay:    isolation.PodsIn(c.KubeRayNamespaces, names.LabelComponent, names.KubeRayOperator),
		Submitters: isolation.PodsOfJobs(c.Submitters),
		Operator:   isolation.PodsIn([]string{c.Operator.Namespace}, names.LabelName, names.Operator),
		Apps:       c.UsesSharedProxy(),
	}
	if c.WantsProxy() {
		needed.Proxies = proxyPods(c.Proxy().Key())
	}
	if c.PreviousProxy != nil {
		needed.Proxies = append(needed.Proxies, proxyPods(client.ObjectKeyFromObject(c.PreviousProxy))...)
	}
	if c.WantsDashboard() {
		needed.DashboardPort = c.dashboardPort()
	}
	if c.proxiesClient() {
		needed.ClientPort = c.Ports.Client
	}
	return isolation.Input{
		Cluster:           c.Cluster,
		Settings:          c.Settings,
		Encryption:        c.Encryption,
		Stored:            stored,
		ClustersOfTrusted: c.ClustersOfTrusted,
		Needed:            needed,
		System:            system,
	}
}

func proxyPods(proxy client.ObjectKey) []networkingv1.NetworkPolicyPeer {
	return isolation.PodsIn([]string{proxy.Namespace}, names.LabelProxy, proxy.Name)
}

// NetworkPolicies gives the rules their owners, and adds a Dedicated proxy's policy. The head's comes first.
func (c Cluster) NetworkPolicies(rules isolation.Rules) []client.Object {
	if !c.Settings.Network {
		return nil
	}
	var policies []client.Object
	for _, isolating := range []*networkingv1.NetworkPolicy{rules.Head, rules.Workers} {
		meta := c.meta(isolating.Name)
		if !c.PolicyIsGone { // A cluster's pods may outlive that cluster by minutes, and must stay isolated.
			meta.OwnerReferences = append(meta.OwnerReferences, policyAsOneOwner(c.Settings))
		}
		policies = append(policies, &networkingv1.NetworkPolicy{ObjectMeta: meta, Spec: isolating.Spec})
	}
	if c.WantsProxy() && !c.UsesSharedProxy() {
		policies = append(policies, c.Proxy().NetworkPolicy())
	}
	if rules.Client != nil {
		policies = append(policies, &networkingv1.NetworkPolicy{ObjectMeta: c.meta(rules.Client.Name), Spec: rules.Client.Spec})
	}
	return policies
}

// ClosedPolicies isolate the pods of a cluster that is gone.
func ClosedPolicies(cluster names.Cluster, settings *policy.Settings) []*networkingv1.NetworkPolicy {
	policies := isolation.Closed(cluster)
	for _, closed := range policies {
		closed.Labels = cluster.Labels()
		closed.OwnerReferences = []metav1.OwnerReference{policyAsOneOwner(settings)}
	}
	return policies
}

// KubeRayNamespacesIn reads back the namespaces from which a head's policy admits a discovered KubeRay.
func KubeRayNamespacesIn(head *networkingv1.NetworkPolicy) []string {
	for _, rule := range head.Spec.Ingress {
		for _, from := range rule.From {
			if found := isolation.NamespacesOf(from, names.LabelComponent, names.KubeRayOperator); found != nil {
				return found
			}
		}
	}
	return nil
}

// NetworkPolicy opens the proxy's ports, also in a namespace that denies ingress by default. Each of them asks who is calling.
func (p Proxy) NetworkPolicy() *networkingv1.NetworkPolicy {
	peers := p.settings.Spec.Network.Peers
	rules := slices.Concat(
		isolation.AllowOrAnyone(peers.Proxy, proxyconfig.Port),
		isolation.Allow(p.settings.MetricsPeers(), proxyconfig.AdminPort),
	)
	if p.hasLoadBalancer() {
		rules = append(rules, isolation.AllowOrAnyone(peers.Proxy, proxyconfig.PublicPort)...)
	}
	if p.relays() {
		rules = append(rules, isolation.AllowOrAnyone(peers.Client, proxyconfig.RelayPort)...)
	}
	return isolation.NewPolicy(p.meta(), p.podSelector(), rules)
}

func selector(labels map[string]string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: labels}
}
