package integration

import (
	"fmt"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// scaler is a job that has the token of an autoscaling head's ServiceAccount.
type scaler struct {
	*testenv.Env
	api client.Client
}

// scalerOf waits for KubeRay's binding. It makes only dry runs.
func (p *platform) scalerOf(s *testenv.Env, cluster *rayv1.RayCluster) scaler {
	config := rest.CopyConfig(p.Config)
	config.Impersonate = rest.ImpersonationConfig{
		UserName: "system:serviceaccount:" + s.Namespace + ":" + rayspec.HeadAccount(cluster),
		Extra:    map[string][]string{"authentication.kubernetes.io/pod-name": {s.Pods(cluster, 1).Head().Name}},
	}
	api, err := harness.NewClient(config)
	s.Must(err)
	s.Eventually(func() error { return api.Get(s.Ctx(), client.ObjectKeyFromObject(cluster), &rayv1.RayCluster{}) })
	return scaler{s, client.NewDryRunClient(api)}
}

func (j scaler) sets(obj client.Object, path, value string) error {
	return j.api.Patch(j.Ctx(), blank(obj), client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op": "add", "path": %q, "value": %s}]`, path, value)))
}

func noWorkers(c *rayv1.RayCluster) { c.Spec.WorkerGroupSpecs[0].Replicas = new(int32(0)) }

func idlePod(s *testenv.Env, name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name}}
	pod.Spec.Containers = []corev1.Container{{Name: "a", Image: "a"}}
	s.Create(pod)
	return pod
}

const workers = "/spec/workerGroupSpecs/0"

func TestAutoscalersAccountOnlyScalesItsOwnCluster(t *testing.T) {
	p := withKubeRay(t)
	s := p.env(t)
	s.Policy()
	cluster, other := s.Cluster("demo", noWorkers, fixture.Autoscaling("")), idlePod(s, "other")
	job, head := p.scalerOf(s, cluster), s.Pods(cluster, 1).Head()
	s.Eventually(func() error { return refusedBy("autoscalers", job.sets(other, "/spec/containers/0/image", `"mine"`)) })

	for path, value := range map[string]string{
		workers + "/template/spec/volumes": `[{"name": "a", "secret": {"secretName": "theirs"}}]`,
		workers + "/maxReplicas":           "99",
		workers + "/scaleStrategy":         `{"workersToDelete": ["other"]}`,
		"/spec/workerGroupSpecs/-":         `{"groupName": "mine", "rayStartParams": {}, "template": {"spec": {"containers": [{"name": "a", "image": "a"}]}}}`,
		"/spec/suspend":                    "true",
		"/metadata/annotations":            `{"rayguard.io/open-ports": "7000=anyone"}`,
		"/metadata/finalizers":             `["example.com/forever"]`,

		"/spec/headGroupSpec/template/spec/serviceAccountName": `"admin"`,
	} {
		assert.Check(t, refusedBy("autoscalers", job.sets(cluster, path, value)), path)
	}
	assert.Check(t, refusedBy("autoscalers", job.sets(head, "/spec/containers/0/image", `"mine"`)))
	assert.Check(t, refusedBy("autoscalers", job.sets(head, "/metadata/labels/app", `"gateway"`)))

	assert.Check(t, job.sets(cluster, workers+"/replicas", "2"))
	assert.Check(t, job.sets(cluster, workers+"/scaleStrategy", `{"workersToDelete": ["demo-workers-worker-abcde"]}`))
	assert.Check(t, job.sets(cluster, "/spec/idleSuspend", "true"))
	assert.Check(t, job.sets(cluster, "/metadata/finalizers", `["ray.io/idle-termination-cleanup-finalizer"]`))
	assert.Check(t, job.api.Patch(s.Ctx(), blank(head), client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"annotations": {"ray.io/ippr-status": "{}"}}}`))))
}

func TestAutoscalersAccountKeepsWhatItsOwnerGaveIt(t *testing.T) {
	p := withKubeRay(t)
	s := p.env(t)
	s.Policy()
	first, second := s.Cluster("first", noWorkers, fixture.Autoscaling("mine")), s.Cluster("second", noWorkers, fixture.Autoscaling("mine"))
	granted, other := idlePod(s, "granted"), idlePod(s, "other")
	job := p.scalerOf(s, first)
	p.scalerOf(s, second)
	labels := func(pod *corev1.Pod) error { return job.sets(pod, "/metadata/labels", `{"a": "b"}`) }
	s.Eventually(func() error { return refusedBy("autoscalers", job.sets(second, workers+"/replicas", "1")) })
	assert.Check(t, job.sets(first, workers+"/replicas", "1"))
	assert.Check(t, refusedBy("autoscalers", labels(granted)))

	role := &rbacv1.Role{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "labeller"},
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, ResourceNames: []string{granted.Name}, Verbs: []string{"patch"}}},
	}
	binding := harness.Binding(s.Namespace, role.Name, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Name: "mine"})
	binding.RoleRef.Kind = "Role"
	s.Create(role, binding)
	s.Eventually(func() error { return labels(granted) })
	assert.Check(t, refusedBy("autoscalers", labels(other)))
	eventuallyMatches(s, `InheritedRights whoever runs code here also has the Role labeller \(RoleBinding/mine-labeller, to the ServiceAccount mine\), and the autoscaler's`,
		func() string { return fmt.Sprint(s.Access(first).Status.Findings) })
	admin := pluginUser{harness.Plugin{Kubeconfig: p.Kubeconfig, Namespace: s.Namespace, Dir: t.TempDir()}, t}
	admin.gets(0, "Every job also has the Role/labeller, .*\n- patch: pods named granted\n.*Role/first", "who-can", "first")

	s.Edit(role, func() { role.Rules[0].ResourceNames = nil })
	s.Eventually(func() error { return labels(other) })
	s.Delete(binding)
	s.Eventually(func() error { return refusedBy("autoscalers", labels(granted)) })
}
