package admit

import (
	"fmt"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/internal/ray/rayobject"
)

func TestUnknownOrMisplacedNamesAreRefusedWithTheRightOne(t *testing.T) {
	const head = "headGroupSpec: {template: {metadata: {%s}, spec: {containers: [{name: ray}]}}}"
	for name, c := range map[string]struct{ kind, metadata, spec, want string }{
		"a typo":                {"RayService", "annotations: {rayguard.io/published: serve}", "rayClusterConfig: {" + fmt.Sprintf(head, "") + "}", "published.*write rayguard.io/publish, as an annotation"},
		"upper case":            {"RayJob", "annotations: {RayGuard.io/Open-Ports: '1'}", "", "write rayguard.io/open-ports,"},
		"as a label":            {"RayJob", "labels: {rayguard.io/publish: serve}", "", "metadata.labels.*write rayguard.io/publish,"},
		"in a template":         {"RayCluster", "", fmt.Sprintf(head, "annotations: {rayguard.io/publish: serve}"), "template.metadata.annotations.*RayService itself"},
		"a pod's, on a job":     {"RayJob", "annotations: {rayguard.io/connect: 'true'}", "", "a pod that calls Ray takes the label"},
		"outside a jobTemplate": {"RayCronJob", "annotations: {rayguard.io/publish: serve}", "", "metadata.annotations.*would ignore it here"},
		"like no other":         {"RayJob", "annotations: {rayguard.io/colour-of-the-day: red}", "", "knows no such name"},
		"a right one":           {"RayJob", "annotations: {rayguard.io/publish: serve, example.com/published: x}", "", "^$"},
	} {
		t.Run(name, func(t *testing.T) {
			raw, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{metadata: {name: demo, %s}, spec: {%s}}", c.metadata, c.spec))
			assert.NilError(t, err)
			object, err := rayobject.Decode(c.kind, raw)
			assert.NilError(t, err)
			var got string
			refusals, _ := Decide(Request{Object: object}, nil)
			for _, refusal := range refusals {
				got += refusal.Error()
			}
			assert.Check(t, is.Regexp(c.want, got))
			refusals, _ = Decide(Request{Object: object}, &Request{Object: object})
			assert.Check(t, is.Len(refusals, 0), "a stored object can still be changed")
		})
	}
}
