package rayobject

import (
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestWhereEachKindHasItsCluster(t *testing.T) {
	const cluster = `{"rayVersion": "2.54.0"}`
	for name, c := range map[string]struct{ kind, spec, want string }{
		"a cluster":              {"RayCluster", cluster, "spec"},
		"a job":                  {"RayJob", `{"rayClusterSpec": ` + cluster + `}`, "spec.rayClusterSpec"},
		"a job that selects":     {"RayJob", `{"clusterSelector": {"ray.io/cluster": "demo"}}`, "selects demo"},
		"a service":              {"RayService", `{"rayClusterConfig": ` + cluster + `}`, "spec.rayClusterConfig"},
		"a cron job":             {"RayCronJob", `{"jobTemplate": {"spec": {"rayClusterSpec": ` + cluster + `}}}`, "spec.jobTemplate.spec.rayClusterSpec"},
		"KubeRay 1.6's cron job": {"RayCronJob", `{"jobTemplate": {"rayClusterSpec": ` + cluster + `}}`, "spec.jobTemplate.rayClusterSpec"},
	} {
		object, err := Decode(c.kind, []byte(`{"metadata": {"name": "a"}, "spec": `+c.spec+`}`))
		assert.NilError(t, err, name)
		got := "selects " + object.Selected
		if object.Spec != nil && object.Spec.RayVersion == "2.54.0" {
			got = object.Path.String()
		}
		assert.Check(t, is.Equal(got, c.want), name)
	}
}
