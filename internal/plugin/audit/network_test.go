package audit

import (
	"testing"

	"gotest.tools/v3/assert"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/yaml"
)

func TestSourcesThatNoOneSingledOutAreNamed(t *testing.T) {
	const name = "kubernetes.io/metadata.name"
	for from, want := range map[string]string{
		"": "every namespace",
		"{namespaceSelector: {}, podSelector: {matchLabels: {app: a}}}":                        "every namespace",
		"{namespaceSelector: {matchExpressions: [{key: " + name + ", operator: Exists}]}}":     "every namespace",
		"{namespaceSelector: {matchExpressions: [{key: team, operator: NotIn, values: [b]}]}}": "every namespace",
		"{podSelector: {}}": "every pod of its namespace",
		"{namespaceSelector: {matchLabels: {" + name + ": own}}}":                                     "every pod of its namespace",
		"{ipBlock: {cidr: 10.0.0.0/8}}":                                                               "the addresses 10.0.0.0/8",
		"{ipBlock: {cidr: 192.0.2.1/32}}":                                                             "",
		"{podSelector: {matchLabels: {app: a}}}":                                                      "",
		"{namespaceSelector: {matchLabels: {" + name + ": monitoring}}}":                              "",
		"{namespaceSelector: {matchLabels: {" + name + ": own}}, podSelector: {matchLabels: {a: b}}}": "",
	} {
		var rule networkingv1.NetworkPolicyIngressRule
		assert.NilError(t, yaml.UnmarshalStrict([]byte("from: ["+from+"]"), &rule))
		var peer *networkingv1.NetworkPolicyPeer
		if len(rule.From) > 0 {
			peer = &rule.From[0]
		}
		description, broad := describeSource(peer, "own")
		assert.Equal(t, broad, want != "", from)
		assert.Assert(t, !broad || description == want, from)
	}
}
