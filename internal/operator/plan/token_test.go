package plan_test

import (
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/tests/fixture"
	given "github.com/rayguard/rayguard/tests/planfixture"
)

func TestKubeRayReachesOnlyAHeadThatChecksItsToken(t *testing.T) {
	selected := func(in *plan.ClusterInput) {
		in.Jobs = []rayv1.RayJob{{ObjectMeta: metav1.ObjectMeta{Name: "job"}}}
		in.KubeRay = plan.KubeRay{Namespaces: []string{"kuberay"}, Settled: true}
	}
	ignoresIt := func(in *plan.ClusterInput) { in.TokenTest = &v1alpha1.HeadTest{Result: v1alpha1.HeadAccepted} }
	for name, c := range map[string]struct {
		edits []given.Edit
		want  string
	}{
		"with a token":             {[]given.Edit{given.Spec(fixture.TokenMode)}, "kuberay"},
		"without one":              {[]given.Edit{given.Spec(fixture.NoToken)}, ""},
		"with one that it ignores": {[]given.Edit{given.Spec(fixture.TokenMode), ignoresIt}, ""},
		"where none is required":   {[]given.Edit{given.Spec(fixture.NoToken), given.Defaults(fixture.NoTokenNeeded)}, "kuberay"},
	} {
		in := given.Cluster(t, append([]given.Edit{given.Defaults(), selected}, c.edits...)...)
		written, _ := writesAndDeletes(plan.Cluster(in).Stages)
		head := written[0].(*networkingv1.NetworkPolicy)
		assert.Equal(t, head.Name, in.Names().HeadPolicy())
		assert.Check(t, is.Equal(strings.Join(render.KubeRayNamespacesIn(head), " "), c.want), name)
	}
}
