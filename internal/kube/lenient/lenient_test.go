package lenient

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/allocs"
)

const clusterWith = `{"metadata": {"name": "3e123", "generation": 9007199254740993}, "spec": {"future": "1e999", "headGroupSpec": {"template": {"spec": {"containers": [
	{"name": "ray", "resources": {"limits": {"cpu": %s, "memory": "1Gi"}}, "livenessProbe": {"tcpSocket": {"port": %s}}}]}}}}}`

func TestOnlyWhatCannotBeReadIsLeftOut(t *testing.T) {
	const at = "spec.headGroupSpec.template.spec.containers[0]."
	for _, c := range []struct{ cpu, port, dropped string }{
		{`"1e3"`, `80`, ""},
		{`"1e0.5"`, `80`, at + "resources.limits.cpu"},
		{`"1e-999999999"`, `80`, at + "resources.limits.cpu"},
		{`" 1e-999999999"`, `80`, at + "resources.limits.cpu"},
		{`"` + strings.Repeat("9", 1<<20) + `"`, `80`, at + "resources.limits.cpu"},
		{`1`, `4294967296`, at + "livenessProbe.tcpSocket.port"},
	} {
		var cluster rayv1.RayCluster
		assert.NilError(t, Decode(fmt.Appendf(nil, clusterWith, c.cpu, c.port), &cluster))
		var fields string
		for _, dropped := range Dropped(&cluster) {
			fields += dropped.Field
		}
		assert.Equal(t, fields, c.dropped)
		assert.Equal(t, cluster.Spec.HeadGroupSpec.Template.Spec.Containers[0].Resources.Limits.Memory().String(), "1Gi")
		assert.Assert(t, cluster.Name == "3e123" && cluster.Generation == 9007199254740993)
	}
}

func FuzzUnmarshal(f *testing.F) {
	f.Add(fmt.Appendf(nil, clusterWith, `"1e0.5"`, `[{}]`))
	f.Add([]byte(`{"spec": {"workerGroupSpecs": [1, {"replicas": 1e30}]}, "status": {"lastUpdateTime": "soon"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var err error
		allocs.Linear(t, len(data), func() { _, err = Unmarshal(data, &rayv1.RayCluster{}) })
		assert.Assert(t, err == nil || json.Unmarshal(data, &map[string]json.RawMessage{}) != nil, err)
	})
}

func TestOnlyTheOutlineOfAnObjectPastTheLimitsIsRead(t *testing.T) {
	for name, spec := range map[string]string{
		"objects": `"workerGroupSpecs": [` + strings.Repeat("{},", 400_000) + "{}]",
		"nulls":   `"workerGroupSpecs": [` + strings.Repeat("null,", 100_000) + "null]",
		"values":  `"future": [` + strings.Repeat("1,", MaxValues) + "1]",
	} {
		data := []byte(`{"metadata": {"name": "a", "namespace": "team"}, "spec": {` + spec + `}, "status": {"reason": "kept"}}`)
		var cluster rayv1.RayCluster
		used := allocs.Bytes(func() { assert.NilError(t, Decode(data, &cluster)) })
		assert.Check(t, used < len(data), "%s took %d bytes", name, used)
		assert.Check(t, names.IsPastLimits(&cluster) && cluster.Name == "a" && cluster.Status.Reason == "kept", name)
	}
}
