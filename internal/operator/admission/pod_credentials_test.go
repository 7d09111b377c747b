package admission

import (
	"encoding/json"
	"slices"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
)

func TestEachContainerGetsOnlyTheTokensThatItNeeds(t *testing.T) {
	const image = "rayproject/ray:2.54.0"
	disabled := []corev1.EnvVar{{Name: rayspec.EnvAuthMode, Value: "disabled"}}
	cluster := fixture.Cluster("team", "demo", fixture.TokenMode, fixture.Head(func(pod *corev1.PodSpec) {
		pod.InitContainers = []corev1.Container{{Name: "fetch", Image: "curl"}}
		pod.Containers = append(pod.Containers,
			corev1.Container{Name: "driver", Image: image},
			corev1.Container{Name: submitterContainer, Image: image, Env: slices.Clone(disabled)},
			corev1.Container{Name: "elsewhere", Image: image, Env: disabled})
	}))
	pod := fixture.Started(cluster, names.NodeHead, "head")
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: rayspec.AutoscalerContainer, Image: image}, corev1.Container{Name: "vault", Image: "vault"})
	for container := range rayspec.ContainersOf(&pod.Spec) {
		container.VolumeMounts = []corev1.VolumeMount{{Name: "kube-api-access-abcde", MountPath: accountMountPath}}
	}
	patchFor := func(pod *corev1.Pod) patch {
		return append(RayTokenPatch(pod, &cluster.Spec, rayspec.OwnerOptions{}), AccountPatch(pod, rayspec.Head(&cluster.Spec))...)
	}

	before, err := json.Marshal(pod)
	assert.NilError(t, err)
	encoded, err := json.Marshal(patchFor(pod))
	assert.NilError(t, err)
	decoded, err := jsonpatch.DecodePatch(encoded)
	assert.NilError(t, err)
	after, err := decoded.Apply(before)
	assert.NilError(t, err)
	var patched corev1.Pod
	assert.NilError(t, json.Unmarshal(after, &patched))
	assert.Check(t, equality.Semantic.DeepEqual(&patched, pod), "later patches would start from another pod")

	var withRays, withAccounts []string
	for container := range rayspec.ContainersOf(&patched.Spec) {
		if rayspec.TokenVariables(container) != nil {
			withRays = append(withRays, container.Name)
		}
		if len(container.VolumeMounts) > 0 {
			withAccounts = append(withAccounts, container.Name)
		}
	}
	assert.DeepEqual(t, withRays, []string{"ray", "driver", submitterContainer})
	assert.DeepEqual(t, withAccounts, []string{rayspec.AutoscalerContainer, "vault"})
	assert.Check(t, !*patched.Spec.AutomountServiceAccountToken && len(patchFor(&patched)) == 0)
}
