package status

import (
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/tests/fixture"
	given "github.com/rayguard/rayguard/tests/planfixture"
)

func TestBarriersAreReportedAsTheyAre(t *testing.T) {
	token := given.Spec(fixture.TokenMode)
	tested := func(result v1alpha1.HeadTestResult) given.Edit {
		return func(in *plan.ClusterInput) { in.TokenTest = &v1alpha1.HeadTest{Head: "head", Result: result} }
	}
	multus := given.Spec(func(c *rayv1.RayCluster) {
		c.Spec.HeadGroupSpec.Template.Annotations = map[string]string{"k8s.v1.cni.cncf.io/networks": "default/fabric"}
	})
	type edits = []given.Edit
	for name, c := range map[string]struct {
		edits edits
		want  string
	}{
		"only in the spec": {edits{token, given.EncryptedHead}, "Isolated .* TokenUntested "},
		"tested":           {edits{token, given.EncryptedHead, tested(v1alpha1.HeadRefused)}, "Isolated .* TokenDemanded "},
		"ignored":          {edits{token, given.EncryptedHead, tested(v1alpha1.HeadAccepted)}, "^TokenIgnored "},
		"older":            {edits{given.EncryptedHead}, "OneBarrier .*one barrier.*create it again"},
		"a second network": {edits{token, multus, given.EncryptedHead, tested(v1alpha1.HeadRefused), given.Trimmed}, "^SecondNetwork .*token is the only barrier"},
		"and no token":     {edits{multus, given.EncryptedHead}, "^SecondNetwork .*can run code.*OneBarrier .*has a gap"},
	} {
		var words []string
		for _, condition := range reported(t, unchanged, c.edits...).Conditions {
			words = append(words, condition.Reason, condition.Message)
		}
		assert.Check(t, is.Regexp(c.want, strings.Join(words, " ")), name)
	}
}
