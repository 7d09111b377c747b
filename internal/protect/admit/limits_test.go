package admit

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/tests/allocs"
	"github.com/rayguard/rayguard/tests/fixture"
)

func decoded(t *testing.T, kind string, obj client.Object) rayobject.Object {
	t.Helper()
	raw, err := json.Marshal(obj)
	assert.NilError(t, err)
	object, err := rayobject.Decode(kind, raw)
	assert.NilError(t, err)
	return object
}

func withPorts(count int) fixture.Edit {
	return fixture.HeadPorts(slices.Repeat([]corev1.ContainerPort{{ContainerPort: 80}}, count)...)
}

var hostNetwork = fixture.Head(func(pod *corev1.PodSpec) { pod.HostNetwork = true })

func TestObjectPastALimitIsRefusedAndAStoredOneCannotHideBehindIt(t *testing.T) {
	strict := policy.Resolve(fixture.Policy("strict", fixture.NoTokenNeeded, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Admission.HostNetwork = v1alpha1.AdmissionRefuse }), platform.Facts{})
	for want, edit := range map[string]fixture.Edit{
		"spec: .*500 worker groups":                     fixture.DifferentGroups(501),
		"headGroupSpec.template: .*64 containers":       fixture.EmptyContainers(64),
		"headGroupSpec.template: .*128 ports":           withPorts(129),
		"headGroupSpec.template: .*131072 bytes":        fixture.UnclosedSubstitutions(30_000),
		"spec: .*20000 items of lists.*split it into s": fixture.EmptyContainers(21_000),
	} {
		t.Run(want, func(t *testing.T) {
			with := func(more ...fixture.Edit) rayobject.Object {
				return decoded(t, "RayCluster", fixture.Cluster("team-a", "demo", append(more, edit)...))
			}
			stored := with()
			refusals, _ := review(stored, nil, strict)
			assert.Assert(t, is.Regexp(want, fmt.Sprint(refusals)))
			refusals, _ = review(with(fixture.Suspended), &stored, strict)
			assert.Assert(t, is.Len(refusals, 0))
			refusals, _ = review(with(hostNetwork), &stored, strict)
			assert.Assert(t, is.Len(refusals, 1))
		})
	}
	refusals, _ := review(decoded(t, "RayService", fixture.Service("team-a", "demo", fixture.RepeatedServeOptions(20_000))), nil, nil)
	assert.Assert(t, is.Regexp("spec.serveConfigV2: .*256 KiB", fmt.Sprint(refusals)))
	refusals, _ = review(decoded(t, "RayCluster", fixture.Cluster("team-a", "demo", fixture.DifferentGroups(500))), nil, strict)
	assert.Assert(t, is.Len(refusals, 0))
}

func TestReviewGrowsLinearly(t *testing.T) {
	cluster := func(edit func(int) fixture.Edit) func(int) client.Object {
		return func(size int) client.Object { return fixture.Cluster("team-a", "demo", edit(size)) }
	}
	for name, c := range map[string]struct {
		kind string
		size int
		make func(int) client.Object
	}{
		"a command":     {"RayCluster", 2000, cluster(fixture.UnclosedSubstitutions)},
		"worker groups": {"RayCluster", 60, cluster(fixture.DifferentGroups)},
		"containers":    {"RayCluster", 2000, cluster(fixture.EmptyContainers)},
		"ports":         {"RayCluster", 2000, cluster(withPorts)},
		"serveConfigV2": {"RayService", 500, func(size int) client.Object {
			return fixture.Service("team-a", "demo", fixture.RepeatedServeOptions(size))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			allocs.GrowsLinearly(t, c.size, func(size int) func() {
				obj := c.make(size)
				return func() {
					object := decoded(t, c.kind, obj)
					review(object, &object, underPolicy)
				}
			})
		})
	}
}

func TestPodPastTheLimitsIsRefusedBeforeItIsDecoded(t *testing.T) {
	raw := []byte(`{"spec": {"containers": [` + strings.Repeat("{},", 1_000_000) + `{}]}}`)
	used := allocs.Bytes(func() {
		_, refusals, err := DecodePod(raw)
		assert.Assert(t, err == nil && len(refusals) == 1)
	})
	assert.Assert(t, used < len(raw), used)
}
