package status

import (
	"fmt"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// proxyOpenings finds other NetworkPolicies that let more callers reach the Shared proxy than an admin has listed.
func (p *policyState) proxyOpenings() metav1.Condition {
	proxy := reach.Pod{Labels: render.SharedProxy(p.Operator, p.Settings).Proxy().PodLabels()}
	peers := p.Settings.Spec.Network.Peers
	found := sets.New[string]()
	check := func(field string, listed []networkingv1.NetworkPolicyPeer, ports ...int32) {
		isUnlisted := func(peer networkingv1.NetworkPolicyPeer, namespace string) bool {
			return !slices.ContainsFunc(listed, func(ours networkingv1.NetworkPolicyPeer) bool { return reach.Covers(ours, peer, namespace) })
		}
		for rule := range (reach.Network{Policies: p.OtherPolicies}).Rules(proxy) {
			if listed != nil && slices.ContainsFunc(ports, rule.Opens) && rule.Admits(isUnlisted) {
				found.Insert(fmt.Sprintf("the NetworkPolicy %s admits more than network.peers.%s", rule.Policy.Name, field))
			}
		}
	}
	check("proxy", peers.Proxy, proxyconfig.Port, proxyconfig.PublicPort)
	check("metrics", peers.Metrics, proxyconfig.AdminPort)
	if p.Settings.Client {
		check("client", peers.Client, proxyconfig.RelayPort)
	}
	if len(found) == 0 || !p.Settings.Network {
		return noProblem
	}
	return conditionFalse(v1alpha1.ReasonOpenedByOtherPolicy, fmt.Sprintf(
		"NetworkPolicies add up, and on the proxy's pods %s. Its callers must still sign in. "+
			"Install rayguard in a namespace of its own rather than %s, or remove those lists.", listed(sets.List(found)), p.Operator.Namespace))
}

const hostRouterLabel = "policy-group.network.openshift.io/ingress"

// hostRouterNote is a sentence to add to a message, or is empty. Only the router's admin knows whether it runs on the host network.
func (p *policyState) hostRouterNote() string {
	peers := p.Settings.Spec.Network.Peers.Proxy
	router := reach.Caller{Namespace: "openshift-host-network", NamespaceLabels: labels.Set{hostRouterLabel: ""}}.Source()
	admitsRouter := func(peer networkingv1.NetworkPolicyPeer) bool { return router(peer, p.Operator.Namespace) }
	if peers == nil || !p.Settings.Network || p.Settings.Exposure != v1alpha1.ExposureRoute || slices.ContainsFunc(peers, admitsRouter) {
		return ""
	}
	return " A router on the host network cannot reach the proxy. If yours is one, add this to network.peers.proxy: " +
		`{namespaceSelector: {matchLabels: {` + hostRouterLabel + `: ""}}}.`
}
