package isolation_test

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	given "github.com/rayguard/rayguard/tests/planfixture"
)

// reachable has a line for each rule.
func reachable(policy *networkingv1.NetworkPolicy) (rules []string) {
	for _, rule := range policy.Spec.Egress {
		var words []string
		for _, to := range rule.To {
			if to.IPBlock != nil {
				words = append(words, to.IPBlock.CIDR)
			} else {
				words = append(words, metav1.FormatLabelSelector(cmp.Or(to.PodSelector, to.NamespaceSelector)))
			}
		}
		for _, port := range rule.Ports {
			words = append(words, fmt.Sprint(*port.Protocol, port.Port))
		}
		rules = append(rules, strings.Join(words, " "))
	}
	return rules
}

func TestEgressAddsOnlyWhatTheClusterNeeds(t *testing.T) {
	type rules = []networkingv1.NetworkPolicyEgressRule
	policies := func(egress rules, edits ...fixture.Edit) []*networkingv1.NetworkPolicy {
		in := given.Cluster(t, given.Policy(func(spec *v1alpha1.RayGuardPolicySpec) { spec.Network.Egress = egress }), func(in *plan.ClusterInput) {
			for _, edit := range edits {
				edit(in.Ray)
			}
		})
		in.Operator.Nameservers = names.Nameservers("nameserver 169.254.20.10\nnameserver 127.0.0.53\n")
		in.System = isolation.System{APIServers: []netip.Addr{netip.MustParseAddr("fd00::1")}, APIPort: 6443}
		return plan.Cluster(in).Rules.All()
	}
	own := []string{"ray.io/cluster=demo", "kubernetes.io/metadata.name in (kube-system,openshift-dns) UDP53 UDP5353 TCP53 TCP5353", "169.254.20.10/32 UDP53 TCP53"}
	https := rules{{Ports: []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt32(443))}}}}
	mistyped := rules{{To: []networkingv1.NetworkPolicyPeer{{IPBlock: &networkingv1.IPBlock{CIDR: "10.0.0.1"}}}}, {Ports: []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromString("443"))}}}}

	assert.Assert(t, is.Len(policies(nil)[0].Spec.PolicyTypes, 1))
	assert.DeepEqual(t, reachable(policies(rules{})[0]), own)
	assert.DeepEqual(t, reachable(policies(mistyped)[0]), own)
	assert.DeepEqual(t, reachable(policies(https, fixture.Autoscaling(""))[0]), append(own, "fd00::1/128 TCP6443", "TCP443"))
	assert.DeepEqual(t, reachable(policies(https, fixture.Autoscaling(""))[1]), append(own, "TCP443"))
	assert.DeepEqual(t, reachable(policies(https, func(c *rayv1.RayCluster) { c.Spec.NetworkPolicy = &rayv1.NetworkPolicyConfig{} })[0]), own)
}

func TestEgressLimitDoesNotOpenWhatATeamHasClosed(t *testing.T) {
	everywhere := given.Policy(func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Network.Egress = []networkingv1.NetworkPolicyEgressRule{{}}
	})
	allowsAll := func(edits ...given.Edit) bool {
		return slices.Contains(reachable(plan.Cluster(given.Cluster(t, append(edits, everywhere)...)).Rules.Head), "")
	}
	assert.Check(t, allowsAll())
	assert.Check(t, allowsAll(given.Beside("{podSelector: {}, policyTypes: [Egress], egress: [{ports: [{port: 6379}]}]}")))
	assert.Check(t, !allowsAll(given.Beside("{podSelector: {}, policyTypes: [Egress]}")))
}

func TestEgressThatAdmissionHasWidenedIsNamed(t *testing.T) {
	planned := plan.Cluster(given.Cluster(t, given.Policy(func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Network.Egress = []networkingv1.NetworkPolicyEgressRule{}
	})))
	for want, change := range map[int][]func(*networkingv1.NetworkPolicySpec){
		0: {func(*networkingv1.NetworkPolicySpec) {}},
		1: {
			func(spec *networkingv1.NetworkPolicySpec) { spec.PolicyTypes = spec.PolicyTypes[:1] },
			func(spec *networkingv1.NetworkPolicySpec) { spec.Egress[0].To = nil },
			func(spec *networkingv1.NetworkPolicySpec) {
				spec.Egress[0].To = append(spec.Egress[0].To, spec.Egress[1].To...)
			},
		},
	} {
		for _, edit := range change {
			stored := planned.Rules.All()
			stored[0] = stored[0].DeepCopy()
			edit(&stored[0].Spec)
			assert.Check(t, is.Len(isolation.Verify(planned.Isolation, planned.Rules, stored).EgressWideners(), want))
		}
	}
}

func TestEgressFollowsThePortsOfDNS(t *testing.T) {
	in := given.Cluster(t, given.Policy(func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Network.Egress = []networkingv1.NetworkPolicyEgressRule{}
	}))
	in.System = isolation.System{DNS: []netip.Addr{netip.MustParseAddr("10.1.0.2")}, DNSPorts: []int32{8053}}
	assert.DeepEqual(t, reachable(plan.Cluster(in).Rules.Head)[1:], []string{
		"kubernetes.io/metadata.name in (kube-system,openshift-dns) UDP53 UDP5353 UDP8053 TCP53 TCP5353 TCP8053",
		"10.1.0.2/32 UDP53 UDP8053 TCP53 TCP8053",
	})
}
