package survey

import (
	"cmp"
	"fmt"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/rayguard/rayguard/internal/plugin/manifest"
	"github.com/rayguard/rayguard/internal/protect/reach"
)

func surveyOf(text string) (*Survey, error) {
	found := New()
	objects, err := manifest.Objects([]byte(text))
	err = cmp.Or(err, found.Add(objects, "team"))
	found.Index()
	return found, err
}

func TestWhatIsMadeOfEachObject(t *testing.T) {
	for text, want := range map[string]string{
		"{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: a}}":                          "1 0 map[]",
		"{apiVersion: rayguard.io/v1alpha1, kind: RayGuardPolicy, metadata: {name: a}}":           "0 1 map[]",
		"{apiVersion: rayguard.io/v1alpha1, kind: RayGuardSite, metadata: {name: a}}":             "0 0 map[]",
		"{apiVersion: v1, kind: Secret, metadata: {name: a}}":                                     "0 0 map[]",
		"{apiVersion: example.com/v1, kind: Thing, metadata: {name: a}}":                          "0 0 map[Thing:[a]]",
		"{apiVersion: ray.io/v1, kind: Raycluster, metadata: {name: a}}":                          "there is no kind",
		"{apiVersion: rayguard.io/v1, kind: RayGuardPolicy, metadata: {name: a}}":                 "there is no apiVersion",
		"{apiVersion: rayguard.io/v1alpha1, kind: RayGuardPolicy, metadata: {name: a}, spek: {}}": "unknown field",
	} {
		found, err := surveyOf("# YAML\n" + text)
		got := fmt.Sprint(len(found.Subjects), len(found.Policies), found.NotUnderstood)
		if err != nil {
			got = err.Error()
		}
		assert.Check(t, is.Contains(got, want), text)
	}
}

func TestOnlySelectorsThatMayMatchAreLookedAt(t *testing.T) {
	var selectors bySelector[string]
	selectors.add("demo's", map[string]string{"cluster": "demo"})
	selectors.add("another's", map[string]string{"cluster": "other"})
	selectors.add("everyone's", nil)
	assert.DeepEqual(t, selectors.maySelect(reach.Pod{Labels: map[string]string{"cluster": "demo"}}), []string{"demo's", "everyone's"})
}
