package plan_test

import (
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	given "github.com/rayguard/rayguard/tests/planfixture"
)

func TestPodsStayIsolatedUntilTheyEnd(t *testing.T) {
	const both = "NetworkPolicy/demo-head NetworkPolicy/demo-workers"
	type edit = func(*plan.EndingInput)
	podsEnded := func(in *plan.EndingInput) { in.Pods = nil }
	namespaceEnds := func(in *plan.EndingInput) { in.NamespaceEnds = true }
	noPolicy := func(in *plan.EndingInput) { in.Settings = nil }
	lost := func(in *plan.EndingInput) { in.Isolating = nil }
	each := func(change func(*networkingv1.NetworkPolicy)) edit {
		return func(in *plan.EndingInput) {
			for _, stored := range in.Isolating {
				change(stored)
			}
		}
	}
	held := each(func(p *networkingv1.NetworkPolicy) { p.Finalizers = []string{names.FinalizerPods} })
	podOwns := func(in *plan.EndingInput) {
		owner := metav1.OwnerReference{Kind: "Pod", UID: in.Pods[0].UID}
		each(func(p *networkingv1.NetworkPolicy) { p.OwnerReferences = append(p.OwnerReferences, owner) })(in)
	}
	for name, c := range map[string]struct {
		edits            []edit
		written, deleted string
	}{
		"a pod still runs":              {edits: []edit{podOwns}},
		"no pod owns them yet":          {written: both},
		"the pod that owned them ended": {edits: []edit{podOwns, func(in *plan.EndingInput) { in.Pods[0].UID = "another" }}, written: both},
		"collected with their policy":   {edits: []edit{lost, func(in *plan.EndingInput) { in.Held = true }}, written: both},
		"the last pod has ended":        {edits: []edit{podsEnded}, deleted: both},
		"no policy applies any more":    {edits: []edit{noPolicy}, deleted: both},
		"the policy has only just gone": {edits: []edit{podOwns, noPolicy, func(in *plan.EndingInput) { in.Held = true }}},
		"its policies were collected":   {edits: []edit{lost}, written: both},
		"a pod that only has the label": {edits: []edit{lost, func(in *plan.EndingInput) { in.Pods[0].OwnerReferences = nil }}},
		"restored before their cluster": {edits: []edit{podsEnded, each(func(p *networkingv1.NetworkPolicy) { p.OwnerReferences = nil })}},
		"the namespace ends":            {edits: []edit{namespaceEnds}, written: both},
		"it is still ending":            {edits: []edit{namespaceEnds, held}},
		"its last pod has ended":        {edits: []edit{namespaceEnds, held, podsEnded}, written: both},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := given.Cluster(t, given.PlainHead)
			in := plan.EndingInput{Name: cluster.Names(), Pods: cluster.Pods, Settings: cluster.Settings, Isolating: render.ClosedPolicies(cluster.Names(), cluster.Settings)}
			for _, edit := range c.edits {
				edit(&in)
			}
			written, deleted := writesAndDeletes(plan.Ending(in)[1:])
			assert.Equal(t, describe(written), c.written)
			assert.Equal(t, describe(deleted), c.deleted)
			for _, obj := range written {
				assert.Equal(t, len(obj.GetFinalizers()) > 0, in.NamespaceEnds && len(in.Pods) > 0)
			}
		})
	}
}

func TestNothingIsWithdrawnOrExposedWhileAPolicyMayReturn(t *testing.T) {
	held := func(in *plan.ClusterInput) { in.Held = true }
	written, deleted := writesAndDeletes(plan.Cluster(given.Cluster(t, held)).Stages)
	assert.Equal(t, describe(written), "NetworkPolicy/demo-head NetworkPolicy/demo-workers NetworkPolicy/demo-proxy NetworkPolicy/demo-client Secret/demo-ca-secret")
	assert.Assert(t, is.Len(written[0].GetOwnerReferences(), 1), "a deleted policy can own nothing")
	assert.Equal(t, describe(deleted), "")
	_, deleted = writesAndDeletes(plan.Cluster(given.Cluster(t, held, given.NoPolicy)).Stages)
	assert.Equal(t, describe(deleted), "")
}

func TestOldProxyStaysUntilTheNewOneIsAvailable(t *testing.T) {
	for name, c := range map[string]struct {
		edit          given.Edit
		kept, retired string
	}{
		"to the Shared proxy":    {given.Policy(fixture.Shared), "Deployment/demo-proxy|NetworkPolicy/demo-proxy|Route/", ""},
		"to a Dedicated proxy":   {given.Policy(), "Route/", ""},
		"and no longer exposing": {given.Policy(fixture.Shared, fixture.Unexposed), "Deployment/demo-proxy", "Route/ray-dashboard-demo .*Route/rayclient-demo "},
	} {
		t.Run(name, func(t *testing.T) {
			planned := plan.Cluster(given.Cluster(t, c.edit, given.HandingOver))
			written, deleted := writesAndDeletes(planned.Stages)
			assert.Check(t, !regexp.MustCompile(c.kept).MatchString(describe(deleted)), describe(deleted))
			assert.Check(t, is.Regexp(c.retired, describe(deleted)))
			assert.Check(t, !strings.Contains(describe(written), "Route/"), "two routes cannot have one host")
			previous := reach.Caller{Namespace: "earlier", Labels: labels.Set{names.LabelProxy: "previous"}}
			assert.Check(t, isolation.Predict(planned.Isolation, planned.Rules).Admits(previous.Source(), 8265))
		})
	}
}

func TestReportGoesWhenAFinalizerHoldsAClusterWithoutPods(t *testing.T) {
	cluster := given.Cluster(t, given.PlainHead)
	deletes := func(in plan.EndingInput) string {
		_, deleted := writesAndDeletes(plan.Ending(in))
		return describe(deleted)
	}
	assert.Assert(t, is.Contains(deletes(plan.EndingInput{Name: cluster.Names(), Lingers: true}), "RayAccess/demo"))
	assert.Assert(t, !strings.Contains(deletes(plan.EndingInput{Name: cluster.Names(), Lingers: true, Pods: cluster.Pods}), "RayAccess"))
	assert.Assert(t, !strings.Contains(deletes(plan.EndingInput{Name: cluster.Names()}), "RayAccess"), "a restore may bring it before its cluster")
}
