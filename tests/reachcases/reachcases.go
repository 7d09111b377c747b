// Package reachcases is one table of NetworkPolicies, for the reach model's own test and for real connections in the sandbox.
package reachcases

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/tests/fixture"
)

// The pod that is called.
var (
	TargetLabels = map[string]string{"app": "target", "tier": "model"}
	TargetPorts  = []corev1.ContainerPort{{Name: "web", ContainerPort: 7001}, {Name: "admin", ContainerPort: 7002}, {ContainerPort: 7003}}
)

var callerNames = []string{"gateway", "neighbour", "stranger"}

// Callers returns a gateway and a neighbour in the target's namespace, and a stranger with the gateway's label in another.
func Callers(own, other string) []reach.Caller {
	return []reach.Caller{
		{Namespace: own, Labels: labels.Set{"app": "gateway"}},
		{Namespace: own, Labels: labels.Set{"app": "notebook"}},
		{Namespace: other, Labels: labels.Set{"app": "gateway"}, NamespaceLabels: labels.Set{"team": "b"}},
	}
}

// Describe writes who reaches which of the target's ports, each by its last digit.
func Describe(allows func(caller int, port int32) bool) string {
	var words []string
	for i, name := range callerNames {
		open := ""
		for _, port := range TargetPorts {
			if allows(i, port.ContainerPort) {
				open += fmt.Sprint(port.ContainerPort % 10)
			}
		}
		if open != "" {
			words = append(words, name+":"+open)
		}
	}
	return strings.Join(words, " ")
}

// Case is the specs of a namespace's policies, and what Describe says under them.
type Case struct {
	Name  string
	Specs []string
	Want  string
}

// Policies fills in the callers' namespaces and the stranger's address.
func (c Case) Policies(callers []reach.Caller) (policies []*networkingv1.NetworkPolicy) {
	fill := strings.NewReplacer("OWN", callers[0].Namespace, "OTHER", callers[2].Namespace, "STRANGER", callers[2].Address.String())
	for i, spec := range c.Specs {
		policies = append(policies, fixture.NetworkPolicy(callers[0].Namespace, fmt.Sprint("case-", i), fill.Replace(spec)))
	}
	return policies
}

const (
	everyone = "gateway:123 neighbour:123 stranger:123"
	byName   = "kubernetes.io/metadata.name"
)

// All never has the same result twice in a row, so that a test on real pods cannot pass on the rules of the case before.
var All = []Case{
	{"default deny", []string{"policyTypes: [Ingress]"}, ""},
	{"no policy", nil, everyone},
	{"a policy without types denies", []string{"podSelector: {}"}, ""},
	{"an empty rule allows all", []string{"ingress: [{}]"}, everyone},
	{"a pod selector stays in its namespace", []string{"ingress: [{from: [{podSelector: {matchLabels: {app: gateway}}}]}]"}, "gateway:123"},
	{"a policy for other pods", []string{"podSelector: {matchLabels: {app: database}}"}, everyone},
	{"an empty pod selector", []string{"ingress: [{from: [{podSelector: {}}]}]"}, "gateway:123 neighbour:123"},
	{"an empty namespace selector", []string{"ingress: [{from: [{namespaceSelector: {}}]}]"}, everyone},
	{"a namespace by its name", []string{"ingress: [{from: [{namespaceSelector: {matchLabels: {" + byName + ": OTHER}}}]}]"}, "stranger:123"},
	{"both selectors in one peer", []string{"ingress: [{from: [{namespaceSelector: {}, podSelector: {matchLabels: {app: gateway}}}]}]"}, "gateway:123 stranger:123"},
	{"a namespace by its label", []string{"ingress: [{from: [{namespaceSelector: {matchLabels: {team: b}}}]}]"}, "stranger:123"},
	{"two peers", []string{"ingress: [{from: [{namespaceSelector: {matchLabels: {team: b}}}, {podSelector: {matchLabels: {app: notebook}}}]}]"}, "neighbour:123 stranger:123"},
	{"NotIn takes a missing label", []string{"ingress: [{from: [{namespaceSelector: {matchExpressions: [{key: team, operator: NotIn, values: [b]}]}}]}]"}, "gateway:123 neighbour:123"},
	{"Exists", []string{"ingress: [{from: [{namespaceSelector: {matchExpressions: [{key: team, operator: Exists}]}}]}]"}, "stranger:123"},
	{"DoesNotExist spares the target", []string{"podSelector: {matchExpressions: [{key: tier, operator: DoesNotExist}]}"}, everyone},
	{"In selects the target", []string{"podSelector: {matchExpressions: [{key: tier, operator: In, values: [model, web]}]}"}, ""},
	{"one port", []string{"ingress: [{ports: [{port: 7001}]}]"}, "gateway:1 neighbour:1 stranger:1"},
	{"a range of ports", []string{"ingress: [{ports: [{port: 7002, endPort: 7003}]}]"}, "gateway:23 neighbour:23 stranger:23"},
	{"a port's name", []string{"ingress: [{from: [{podSelector: {}}], ports: [{port: admin}]}]"}, "gateway:2 neighbour:2"},
	{"a name that no port has", []string{"ingress: [{from: [{podSelector: {}}], ports: [{port: absent}]}]"}, ""},
	{"a protocol without a port", []string{"ingress: [{from: [{podSelector: {}}], ports: [{protocol: TCP}]}]"}, "gateway:123 neighbour:123"},
	{"UDP opens no TCP", []string{"ingress: [{ports: [{port: 7001, protocol: UDP}]}]"}, ""},
	{"egress rules restrict no ingress", []string{"{podSelector: {matchLabels: {app: target}}, policyTypes: [Egress], egress: [{}]}"}, everyone},
	{"an address", []string{"ingress: [{from: [{ipBlock: {cidr: STRANGER/32}}]}]"}, "stranger:123"},
	{"an exception to a block", []string{"ingress: [{from: [{ipBlock: {cidr: 0.0.0.0/0, except: [STRANGER/32]}}]}]"}, "gateway:123 neighbour:123"},
	{"rules do not mix", []string{
		"ingress: [{from: [{podSelector: {matchLabels: {app: gateway}}}], ports: [{port: 7001}]}, {from: [{podSelector: {matchLabels: {app: notebook}}}], ports: [{port: 7002}]}]",
	}, "gateway:1 neighbour:2"},
	{"policies add up", []string{
		"policyTypes: [Ingress]",
		"ingress: [{from: [{namespaceSelector: {matchLabels: {" + byName + ": OWN}}}], ports: [{port: 7001}]}]",
		"{podSelector: {matchLabels: {tier: model}}, ingress: [{ports: [{port: 7003}]}]}",
	}, "gateway:13 neighbour:13 stranger:3"},
}
