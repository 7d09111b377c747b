package reach_test

import (
	"net/netip"
	"testing"

	"gotest.tools/v3/assert"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/reachcases"
	_ "github.com/rayguard/rayguard/tests/seeded"
)

func TestMatchesAgreesWithKubernetes(t *testing.T) {
	word := rapid.SampledFrom([]string{"a", "b", "c"})
	requirement := rapid.Custom(func(t *rapid.T) metav1.LabelSelectorRequirement {
		r := metav1.LabelSelectorRequirement{Key: word.Draw(t, "key")}
		r.Operator = rapid.SampledFrom([]metav1.LabelSelectorOperator{"In", "NotIn", "Exists", "DoesNotExist"}).Draw(t, "operator")
		if r.Operator == "In" || r.Operator == "NotIn" {
			r.Values = rapid.SliceOfN(word, 1, 2).Draw(t, "values")
		}
		return r
	})
	rapid.Check(t, func(t *rapid.T) {
		selector := &metav1.LabelSelector{
			MatchLabels:      rapid.MapOfN(word, word, 0, 1).Draw(t, "labels"),
			MatchExpressions: rapid.SliceOfN(requirement, 0, 2).Draw(t, "expressions"),
		}
		set := labels.Set(rapid.MapOf(word, word).Draw(t, "set"))
		theirs, err := metav1.LabelSelectorAsSelector(selector)
		assert.NilError(t, err)
		assert.Equal(t, reach.Matches(selector, set), theirs.Matches(set))
	})
}

// make e2e tries the same table with real connections.
func TestWhoIsAllowed(t *testing.T) {
	target := reach.Pod{Labels: reachcases.TargetLabels, Ports: reachcases.TargetPorts}
	callers := reachcases.Callers("own", "other")
	for i := range callers {
		callers[i].Address = netip.AddrFrom4([4]byte{10, 0, 0, byte(i + 1)})
	}
	for _, c := range reachcases.All {
		t.Run(c.Name, func(t *testing.T) {
			network := reach.Network{Policies: c.Policies(callers)}
			assert.Equal(t, reachcases.Describe(func(caller int, port int32) bool { return network.Allows(callers[caller].Source(), target, port) }), c.Want)
		})
	}
}

func TestWhatIsNotKnownIsNotRuledOut(t *testing.T) {
	deny := fixture.NetworkPolicy("own", "deny", "podSelector: {matchLabels: {added: later, role: web}}")
	network := reach.Network{Policies: []*networkingv1.NetworkPolicy{deny}}
	assert.Assert(t, !network.Isolates(reach.Pod{Labels: labels.Set{"role": "web"}}))
	assert.Assert(t, network.Isolates(reach.Pod{Labels: labels.Set{"role": "web"}, MoreLabels: true}))
	assert.Assert(t, !network.Isolates(reach.Pod{Labels: labels.Set{"role": "db"}, MoreLabels: true}))
	assert.Assert(t, !network.Isolates(reach.Pod{Labels: deny.Spec.PodSelector.MatchLabels, HostNetwork: true}))
}
