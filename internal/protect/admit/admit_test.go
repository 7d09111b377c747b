package admit

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/protect/findings"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/allocs"
	"github.com/rayguard/rayguard/tests/fixture"
)

// More rules apply to the Dedicated proxy and the relay than to the defaults.
var underPolicy = policy.Resolve(fixture.Policy("default", fixture.ForCodeFlare, fixture.NoTokenNeeded), platform.Facts{})

func subject(t *testing.T, edits ...fixture.Edit) rayobject.Object {
	t.Helper()
	raw, err := json.Marshal(fixture.Cluster("team-a", "demo", append([]fixture.Edit{fixture.Groups(0)}, edits...)...))
	assert.NilError(t, err)
	decoded, err := rayobject.Decode("RayCluster", []byte(strings.Replace(string(raw), `"spec":{`, `"spec":{"fromTheFuture":{"a":1},`, 1)))
	assert.NilError(t, err)
	return decoded
}

func request(object rayobject.Object, settings *policy.Settings) *Request {
	if settings == nil || object.Spec == nil {
		return &Request{Object: object}
	}
	in := isolation.Input{Cluster: object.Cluster(nil), Settings: settings}
	in.Encryption = encryption.Decide(encryption.Offer{Policy: settings.TLS, Webhooks: true}, in.Cluster, v1alpha1.RayAccessStatus{})
	return &Request{Object: object, Subject: new(findings.Predict(object, in, metav1.ObjectMeta{}))}
}

func review(object rayobject.Object, old *rayobject.Object, settings *policy.Settings) (field.ErrorList, []string) {
	if old == nil {
		return Decide(*request(object, settings), nil)
	}
	return Decide(*request(object, settings), request(*old, settings))
}

func worker(name string, edit func(*rayv1.WorkerGroupSpec)) fixture.Edit {
	return func(c *rayv1.RayCluster) {
		c.Spec.WorkerGroupSpecs = append(c.Spec.WorkerGroupSpecs, fixture.Group(name))
		if edit != nil {
			edit(&c.Spec.WorkerGroupSpecs[len(c.Spec.WorkerGroupSpecs)-1])
		}
	}
}

func both(a, b fixture.Edit) fixture.Edit { return func(c *rayv1.RayCluster) { a(c); b(c) } }

func spec(edit func(*rayv1.RayClusterSpec)) fixture.Edit {
	return func(c *rayv1.RayCluster) { edit(&c.Spec) }
}

func mount(name, path string) fixture.Edit {
	return fixture.Head(func(pod *corev1.PodSpec) {
		pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: name, MountPath: path}}
	})
}

func minAboveMax(g *rayv1.WorkerGroupSpec) { g.MinReplicas = new(int32(9)) }

const headPod = "spec.headGroupSpec.template.spec."

func TestRules(t *testing.T) {
	const (
		refused = iota
		refusedUnderPolicy
		warned
		warnedUnderPolicy
	)
	for _, rule := range []struct {
		kind int
		path string
		edit fixture.Edit
	}{
		{refused, "spec.workerGroupSpecs[1].groupName", both(worker("a", nil), worker("a", nil))},
		{refused, "spec.workerGroupSpecs[0].groupName", worker("gpu_group", nil)},
		{refused, "spec.workerGroupSpecs[0].minReplicas", worker("a", minAboveMax)},
		{refused, headPod + "containers", fixture.Head(func(pod *corev1.PodSpec) { pod.Containers = nil })},
		{refused, "spec.workerGroupSpecs[0].template.spec.containers", worker("a", func(g *rayv1.WorkerGroupSpec) { g.Template.Spec.Containers = nil })},
		{refused, "metadata.name", func(c *rayv1.RayCluster) { c.Name = strings.Repeat("a", 54) }},
		{refused, "metadata.name", func(c *rayv1.RayCluster) { c.Name = "1st" }},
		{refused, "metadata.name", func(c *rayv1.RayCluster) { c.Name = "a.b" }},
		{refused, "metadata.generateName", func(c *rayv1.RayCluster) { c.GenerateName, c.Name = strings.Repeat("a", 49), strings.Repeat("a", 54) }},

		{refusedUnderPolicy, "spec.headGroupSpec.enableIngress", spec(func(s *rayv1.RayClusterSpec) { s.HeadGroupSpec.EnableIngress = new(true) })},
		{refusedUnderPolicy, headPod + "containers[0].env[0]", fixture.Env("RAY_USE_TLS", "0")},
		{refusedUnderPolicy, headPod + "initContainers[0].name", fixture.Head(func(pod *corev1.PodSpec) { pod.InitContainers = []corev1.Container{{Name: names.IssuerContainer}} })},
		{refusedUnderPolicy, headPod + "volumes[0].name", fixture.Head(func(pod *corev1.PodSpec) { pod.Volumes = []corev1.Volume{{Name: names.TLSVolume}} })},
		{refusedUnderPolicy, headPod + "containers[0].volumeMounts[0].name", mount(names.CAVolume, "/ca")},
		{refusedUnderPolicy, headPod + "containers[0].volumeMounts[0].mountPath", mount("mine", "/etc//rayguard/tls/ca.crt")},
		{refusedUnderPolicy, "spec.autoscalerOptions.env[0]", spec(func(s *rayv1.RayClusterSpec) {
			s.AutoscalerOptions = &rayv1.AutoscalerOptions{Env: []corev1.EnvVar{{Name: "RAY_USE_TLS", Value: "false"}}}
		})},
		{refusedUnderPolicy, "spec.autoscalerOptions.volumeMounts[0].name", spec(func(s *rayv1.RayClusterSpec) {
			s.AutoscalerOptions = &rayv1.AutoscalerOptions{VolumeMounts: []corev1.VolumeMount{{Name: names.CAVolume, MountPath: "/ca"}}}
		})},

		{warnedUnderPolicy, headPod + "hostNetwork", fixture.Head(func(pod *corev1.PodSpec) { pod.HostNetwork = true })},
		{warnedUnderPolicy, "spec.headGroupSpec.serviceType", spec(func(s *rayv1.RayClusterSpec) { s.HeadGroupSpec.ServiceType = corev1.ServiceTypeNodePort })},
		{warnedUnderPolicy, "spec.headGroupSpec.headService.spec.type", spec(func(s *rayv1.RayClusterSpec) {
			s.HeadGroupSpec.HeadService = &corev1.Service{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer}}
		})},
		{warnedUnderPolicy, "spec.headGroupSpec.rayStartParams[include-dashboard]", fixture.Param("include-dashboard", "False")},
		{warnedUnderPolicy, "spec.headGroupSpec.rayStartParams[dashboard-host]", fixture.Param("dashboard-host", "127.0.0.1")},
		{warnedUnderPolicy, headPod + "containers[0].ports", fixture.HeadPorts(corev1.ContainerPort{ContainerPort: 8265})},
		{warnedUnderPolicy, headPod + "containers[0].ports", fixture.HeadPorts(corev1.ContainerPort{ContainerPort: 10001})},

		{warned, "spec.networkPolicy", spec(func(s *rayv1.RayClusterSpec) { s.NetworkPolicy = &rayv1.NetworkPolicyConfig{} })},
		{warned, "spec.tlsOptions", spec(func(s *rayv1.RayClusterSpec) { s.TLSOptions = &rayv1.TLSOptions{} })},
		{warned, "spec.rayVersion", spec(func(s *rayv1.RayClusterSpec) { s.RayVersion, s.AuthOptions = "", &rayv1.AuthOptions{Mode: "token"} })},
		{warned, headPod + "containers[0].env", fixture.Env("RAY_REDIS_ADDRESS", "redis:6379")},
		{warned, "spec.headGroupSpec.rayStartParams[labels]", fixture.Param("labels", "a=b")},
		{warned, "spec.workerGroupSpecs[0].suspend", both(fixture.Autoscaling(""), worker("a", func(g *rayv1.WorkerGroupSpec) { g.Suspend = new(true) }))},
	} {
		t.Run(rule.path, func(t *testing.T) {
			bad := subject(t, rule.edit)
			for _, settings := range []*policy.Settings{underPolicy, nil} {
				refusals, found := review(bad, nil, settings)
				assert.Assert(t, len(refusals) == 0 || rule.kind <= refusedUnderPolicy, "%v", refusals)
				for _, refusal := range refusals {
					found = append(found, refusal.Error())
				}
				if settings == nil && (rule.kind == refusedUnderPolicy || rule.kind == warnedUnderPolicy) {
					assert.Assert(t, is.Len(found, 0))
					continue
				}
				assert.Assert(t, is.Len(found, 1))
				assert.Equal(t, len(refusals) == 1, rule.kind <= refusedUnderPolicy)
				assert.Assert(t, strings.HasPrefix(found[0], rule.path+": ") && len(found[0]) < 256, found[0])
			}
			refusals, warnings := review(bad, &bad, underPolicy)
			assert.Assert(t, len(refusals)+len(warnings) == 0, "an update that brings nothing new is blamed")
		})
	}
}

func TestWhatLooksWrongButWorksIsAdmittedQuietly(t *testing.T) {
	for _, edit := range []fixture.Edit{
		worker("GPU.large", nil), fixture.Env("RAY_USE_TLS", "1"), mount(names.TLSVolume, names.TLSMountPath), mount("mine", "/etc/rayguard/tls-other"),
		func(c *rayv1.RayCluster) { c.GenerateName, c.Name = "demo-", "demo-x7k2p" },
		func(c *rayv1.RayCluster) { c.Name = strings.Repeat("a", 53) },
		both(worker("a", minAboveMax), func(c *rayv1.RayCluster) { c.DeletionTimestamp = new(metav1.Now()) }),
	} {
		refusals, warnings := review(subject(t, edit), nil, underPolicy)
		assert.Check(t, len(refusals)+len(warnings) == 0, "%v %v", refusals, warnings)
	}
}

func TestUpdateAnswersOnlyForWhatItIntroduces(t *testing.T) {
	old := subject(t, worker("a", minAboveMax), worker("b", nil), worker("b", nil))
	next := subject(t, worker("new", minAboveMax), worker("a", minAboveMax), worker("b", nil), worker("b", nil), worker("b", nil))
	refusals, _ := review(next, &old, underPolicy)
	var paths []string
	for _, refusal := range refusals {
		paths = append(paths, refusal.Field)
	}
	assert.DeepEqual(t, paths, []string{"spec.workerGroupSpecs[0].minReplicas", "spec.workerGroupSpecs[4].groupName"})

	// A shift of the groups repeats no warning either.
	gated := worker("gated", func(g *rayv1.WorkerGroupSpec) { g.LabelRefs = []rayv1.LabelRef{{}} })
	_, warnings := review(subject(t, worker("first", nil), gated), new(subject(t, gated)), underPolicy)
	assert.Assert(t, is.Len(warnings, 0))
}

func FuzzReview(f *testing.F) {
	f.Add(`{"metadata":{"name":"a","generateName":"ab"},"spec":{"workerGroupSpecs":[{"groupName":""}],"rayClusterSpec":{"authOptions":{}}}}`)
	f.Fuzz(func(t *testing.T, raw string) {
		for _, kind := range []string{"RayCluster", "RayJob", "RayService"} {
			allocs.Linear(t, len(raw), func() {
				if decoded, err := rayobject.Decode(kind, []byte(raw)); err == nil {
					_, warnings := review(decoded, nil, underPolicy)
					assert.Assert(t, !slices.Contains(warnings, "") && len(warnings) <= maxWarnings+1)
				}
			})
		}
	})
}
