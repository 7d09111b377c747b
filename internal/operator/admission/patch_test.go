package admission

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	applypatch "github.com/evanphx/json-patch/v5"
	"gomodules.xyz/jsonpatch/v2"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	_ "github.com/rayguard/rayguard/tests/seeded"
)

func drawContainers(t *rapid.T, candidates ...string) []corev1.Container {
	var containers []corev1.Container
	for _, name := range rapid.SliceOfDistinct(rapid.SampledFrom(candidates), rapid.ID).Draw(t, "containers") {
		container := corev1.Container{Name: name}
		if rapid.Bool().Draw(t, "has its own") {
			container.Env, container.VolumeMounts = []corev1.EnvVar{{Name: "MINE"}}, []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
		}
		containers = append(containers, container)
	}
	return containers
}

func afterAdmission(t assert.TestingT, raw []byte, injection *render.Injection) ([]byte, *corev1.Pod, int) {
	var pod corev1.Pod
	assert.NilError(t, json.Unmarshal(raw, &pod))
	ops := withoutLabel(&pod)
	if injection != nil {
		target := Target{Injection: *injection, Containers: []string{rayspec.RayContainer(&pod, &fixture.Cluster("", "").Spec).Name}, Injected: rayspec.HasCertificate(&pod)}
		assert.Assert(t, is.Len(podRefusals(&pod, &target, nil), 0))
		ops = PodPatch(&pod, target)
	}
	return applied(t, raw, ops)
}

func applied(t assert.TestingT, raw []byte, ops []jsonpatch.Operation) ([]byte, *corev1.Pod, int) {
	if len(ops) > 0 {
		encoded, err := json.Marshal(ops)
		assert.NilError(t, err)
		decoded, err := applypatch.DecodePatch(encoded)
		assert.NilError(t, err)
		raw, err = decoded.Apply(raw)
		assert.NilError(t, err)
	}
	var patched corev1.Pod
	assert.NilError(t, json.Unmarshal(raw, &patched))
	return raw, &patched, len(ops)
}

func TestPatchIsIdempotentKeepsUnknownFieldsAndHidesTheCA(t *testing.T) {
	cluster := fixture.Cluster("team-a", "demo")
	settings := policy.Resolve(fixture.Policy("default", fixture.Ingress), platform.Facts{})
	settings.Spec.Dashboard.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "pull"}}
	rapid.Check(t, func(t *rapid.T) {
		pod := fixture.Pod(cluster, rapid.SampledFrom([]string{names.NodeHead, names.NodeWorker}).Draw(t, "type"), "pod")
		pod.Spec.InitContainers = drawContainers(t, "wait-gcs-ready", "download", "istio-init")
		pod.Spec.Containers = slices.Concat(drawContainers(t, "linkerd-proxy", "istio-proxy"), pod.Spec.Containers, drawContainers(t, "autoscaler", "fluent-bit"))
		if rapid.Bool().Draw(t, "has more") {
			pod.Annotations, pod.Spec.Volumes = map[string]string{"a/b": "c"}, []corev1.Volume{{Name: "data"}}
			pod.Spec.ImagePullSecrets, pod.Labels[names.LabelTLS] = []corev1.LocalObjectReference{{Name: "own"}}, "true"
		}
		raw, err := json.Marshal(pod)
		assert.NilError(t, err)
		future := strings.ReplaceAll(string(raw), `"resources":{}`, `"resources":{},"fromTheFuture":[1]`)
		injection := render.Inject("rayguard:test", cluster, nil, settings, pod)

		once, patched, _ := afterAdmission(t, []byte(future), &injection)
		_, _, again := afterAdmission(t, once, &injection)
		assert.Equal(t, again, 0)
		assert.Equal(t, strings.Count(string(once), "fromTheFuture"), strings.Count(future, "fromTheFuture"))
		assert.Assert(t, rayspec.MayOpenClientPort(patched))
		assert.Equal(t, patched.Spec.InitContainers[0].Name, names.IssuerContainer)
		for _, container := range slices.Concat(patched.Spec.InitContainers[1:], patched.Spec.Containers) {
			talksToRay := slices.Contains([]string{"ray", "wait-gcs-ready", "autoscaler"}, container.Name)
			assert.Equal(t, rayspec.ContainerTLS(&container) == rayspec.TLSOwn, talksToRay, container.Name)
			assert.Equal(t, strings.Contains(fmt.Sprint(container.VolumeMounts), names.TLSVolume), talksToRay, container.Name)
			assert.Assert(t, !strings.Contains(fmt.Sprint(container.VolumeMounts), names.CAVolume))
		}

		_, untouched, _ := afterAdmission(t, raw, nil)
		assert.Assert(t, untouched.Labels[names.LabelTLS] == "", "a template brought the label that opens the client port")
	})
}

func TestPodThatWouldMountTheCAIsRefused(t *testing.T) {
	cluster := fixture.Cluster("team-a", "demo")
	pod := fixture.Pod(cluster, names.NodeHead, "pod")
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: names.CAVolume, MountPath: "/ca"}}
	for _, injected := range []bool{false, true} {
		refusals := podRefusals(pod, &Target{Injected: injected}, nil)
		assert.Assert(t, len(refusals) == 1 && refusals[0].Field == "spec.containers[0].volumeMounts[0].name")
		pod.Spec.InitContainers = []corev1.Container{{Name: names.IssuerContainer}}
	}
}

func TestSidecarPatchIsIdempotentKeepsThePodsOwnAndHidesTheTokens(t *testing.T) {
	connect := func(t *rapid.T, raw []byte, namespace string) ([]byte, *corev1.Pod, int) {
		var pod corev1.Pod
		assert.NilError(t, json.Unmarshal(raw, &pod))
		pod.Namespace = namespace
		targets, refusals := connectTargets(&pod)
		assert.Assert(t, is.Len(refusals, 0))
		return applied(t, raw, SidecarPatch(&pod, render.SidecarFor(render.Operator{ClusterDomain: "example"}, targets, nil, &pod)))
	}
	rapid.Check(t, func(t *rapid.T) {
		pod := fixture.Connected("team-a", "default", rapid.SampledFrom([]string{"demo", "rayjob/train", "with.dot"}).Draw(t, "target"))
		pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "RAY_ADDRESS", Value: "own"}}
		pod.Spec.InitContainers, pod.Spec.Containers = drawContainers(t, "download", "istio-init"), append(pod.Spec.Containers, drawContainers(t, "wait")...)
		if rapid.Bool().Draw(t, "has more") {
			pod.Spec.Volumes, pod.Spec.HostAliases = []corev1.Volume{{Name: "data"}}, []corev1.HostAlias{{IP: "192.0.2.1"}}
		}
		raw, err := json.Marshal(pod)
		assert.NilError(t, err)
		future := strings.ReplaceAll(string(raw), `"resources":{}`, `"resources":{},"fromTheFuture":[1]`)

		once, connected, _ := connect(t, []byte(future), "team-a")
		_, _, again := connect(t, once, "team-a")
		assert.Equal(t, again, 0)
		assert.Equal(t, strings.Count(string(once), "fromTheFuture"), strings.Count(future, "fromTheFuture"))
		assert.Equal(t, connected.Spec.InitContainers[0].Name, names.SidecarContainer)
		for _, container := range slices.Concat(connected.Spec.InitContainers[1:], connected.Spec.Containers) {
			env := fmt.Sprint(container.Env)
			assert.Assert(t, strings.Count(env, "RAY_ADDRESS") == 1 && strings.Contains(env, "RAY_API_SERVER_ADDRESS") && strings.Contains(env, " own ") == (container.Name == "notebook"))
			assert.Assert(t, !strings.Contains(fmt.Sprint(container.VolumeMounts), names.SidecarVolume))
		}

		restored, _, _ := connect(t, once, "team-b")
		assert.Assert(t, is.Regexp(`"audience":"rayguard.io/team-b/`, string(restored)))
		assert.Assert(t, !strings.Contains(string(restored), "team-a/") && !strings.Contains(string(restored), "svc.team-a"))
	})
}
