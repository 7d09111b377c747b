package isolation

import (
	"fmt"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// CutOff is something that Ray needs, and that the egress rules of other NetworkPolicies keep some pods from.
type CutOff struct {
	OfHead bool
	// Policies and Needs are in words. Rules is YAML that allows those needs.
	Policies, Needs, Rules string
}

// String returns a clause for a message, with the remedy.
func (c CutOff) String() string {
	who := "the workers"
	if c.OfHead {
		who = "the head's autoscaler"
	}
	return fmt.Sprintf("the NetworkPolicy %.200s keeps %s from reaching %s; add these egress rules there: %s", c.Policies, who, c.Needs, c.Rules)
}

// CutOff is for a policy that does not limit egress, since one that does allows all this itself.
func (m Model) CutOff() (found []CutOff) {
	for _, pod := range m.pods {
		cutOff := m.cutOffOf(pod)
		if cutOff.Needs != "" && !slices.Contains(found, cutOff) {
			found = append(found, cutOff)
		}
	}
	if m.Incomplete() {
		return nil
	}
	return found
}

func (m Model) cutOffOf(pod reach.Pod) CutOff {
	policies, rules := m.network.EgressRules(pod)
	if len(policies) == 0 || pod.HostNetwork || slices.ContainsFunc(policies, func(p *networkingv1.NetworkPolicy) bool { return names.IsOversized(p) }) {
		return CutOff{}
	}
	ray := m.cluster.Ray
	var needs, remedies []string
	need := func(isMet bool, what, rule string) {
		if !isMet {
			needs = append(needs, what)
			remedies = append(remedies, rule)
		}
	}
	// Where Kubernetes' own servers are is not known here, so any rule counts that may lead out of the namespace.
	leavesOn := func(isPort func(int32) bool) bool {
		return slices.ContainsFunc(rules, func(rule egressRule) bool { return leadsOut(rule, ray.Namespace) && mayOpen(rule, isPort) })
	}
	isDNS := func(port int32) bool { return port%100 == 53 }
	isHead := nodeType(pod) == names.NodeHead
	if !isHead {
		head := reach.Destination{Namespace: ray.Namespace, Labels: labels.Set{names.LabelRayCluster: ray.Name}, Port: m.cluster.Ports.GCS}
		need(m.network.MayCall(pod, head) || slices.ContainsFunc(rules, namesAddresses), "the head", "{to: [{podSelector: {}}]}")
	}
	if !isHead || m.cluster.Autoscales() {
		need(leavesOn(isDNS), "DNS", "{ports: [{port: 53, protocol: UDP}, {port: 5353, protocol: UDP}]}")
	}
	if isHead && m.cluster.Autoscales() {
		need(leavesOn(func(port int32) bool { return !isDNS(port) }), "the API server", "{ports: [{port: 443}, {port: 6443}]}")
	}
	limiting := sets.New[string]()
	for _, policy := range policies {
		limiting.Insert(policy.Name)
	}
	return CutOff{OfHead: isHead, Policies: strings.Join(sets.List(limiting), ", "), Needs: strings.Join(needs, " and "), Rules: strings.Join(remedies, ", ")}
}

func leadsOut(rule egressRule, namespace string) bool {
	return len(rule.To) == 0 || slices.ContainsFunc(rule.To, func(to peer) bool { return !reach.IsLocal(to, namespace) })
}

// namesAddresses is true of a rule for all ports of a range. Network plugins differ in whether that covers pods.
func namesAddresses(rule egressRule) bool {
	return len(rule.Ports) == 0 && slices.ContainsFunc(rule.To, func(to peer) bool { return to.IPBlock != nil })
}

func mayOpen(rule egressRule, isPort func(int32) bool) bool {
	return len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, func(port networkingv1.NetworkPolicyPort) bool {
		return port.Port == nil || port.Port.Type == intstr.String || port.EndPort != nil || isPort(port.Port.IntVal)
	})
}
