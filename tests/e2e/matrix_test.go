//go:build e2e && matrix

package e2e

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// forRow fits a cluster to the row of hack/matrix.sh.
func forRow(c *rayv1.RayCluster) {
	runnable(c)

	c.Spec.RayVersion = os.Getenv("RAY_VERSION") // KubeRay chooses the probes by it.
	if os.Getenv("SANDBOX_NODES") == "2" {
		for i, group := range rayspec.Groups(&c.Spec) {
			group.Pod.NodeName = []string{firstNode, secondNode}[min(i, 1)]
		}
	}
}

const firstNode, secondNode = "sandbox", "second"

// model returns a RayService whose model answers "hello".
func (s stage) model(edits ...fixture.Edit) *rayv1.RayService {
	// It asks for CPU, so that it runs on the worker if there is one. KubeRay calls a worker without a replica unready.
	const code = "from ray import serve\n\n@serve.deployment(ray_actor_options={'num_cpus': 0.1})\ndef hello(request):\n    return 'hello'\n\napp = hello.bind()\n"
	named := metav1.ObjectMeta{Namespace: s.Namespace, Name: "model", Annotations: map[string]string{rayspec.AnnotationPublish: "serve"}}
	withCode := fixture.EveryPod(func(pod *corev1.PodSpec) {
		source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: named.Name}}
		pod.Volumes = []corev1.Volume{{Name: "code", VolumeSource: corev1.VolumeSource{ConfigMap: source}}}
		pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "code", MountPath: "/code"}}
		pod.Containers[0].Env = append(pod.Containers[0].Env, corev1.EnvVar{Name: "PYTHONPATH", Value: "/code"})
	})
	service := &rayv1.RayService{ObjectMeta: named}
	service.Spec.RayClusterSpec = fixture.Cluster("", "", append(edits, withCode)...).Spec
	service.Spec.ServeConfigV2 = "applications: [{name: app, import_path: 'model:app'}]"
	s.Create(&corev1.ConfigMap{ObjectMeta: named, Data: map[string]string{"model.py": code}}, service)
	return service
}

// serving waits until the model answers at its published address, which it returns with the cluster.
func (s stage) serving(service *rayv1.RayService) (*rayv1.RayCluster, string) {
	s.T.Helper()
	cluster := s.activeCluster(service)
	address := s.resolve(s.Access(cluster).Status.Apps[0].URL)
	s.answers("200 hello", "python get.py %s %s", address, s.editor)
	s.answers("401 ", "python get.py %s", address)
	return cluster, address
}

// TestStack is rayguard's main job.
func TestStack(t *testing.T) {
	s := newStage(t)
	defer s.saveLogs()
	policy := s.Policy(fixture.Ingress)
	cluster := s.Cluster("demo", forRow)
	pods := s.up(cluster, 2)
	head, worker := pods[0], pods[1]
	s.Is(cluster, ready, "True")
	hasTokens := rayspec.IsAtLeast(os.Getenv("RAY_VERSION"), rayspec.FirstWithTokenMode)
	if hasTokens {
		s.Is(cluster, tokenRequired, "True")
	} else {
		s.Is(cluster, tokenRequired, "False/OneBarrier")
		job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "refused"}}
		job.Spec.RayClusterSpec = &fixture.Cluster("", "", forRow).Spec
		refusal := admin.Create(ctx, job)
		t.Log(refusal)
		assert.ErrorContains(t, refusal, "admission.noRayToken to Warn")
		s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Admission.NoRayToken = v1alpha1.AdmissionWarn })
	}

	s.sub("Isolation", func(t *testing.T, s stage) {
		stranger := s.neighbour(s.Namespace, nil)
		s.running(stranger)
		s.reaches(worker, head, headPorts, headPorts)
		s.reaches(stranger, head, headPorts, "")
		s.reaches(stranger, worker, workerPorts, "")
		s.Eventually(func() error {
			return testenv.Expect("the test", s.Access(cluster).Status.IsolationTest, v1alpha1.IsolationBlocked)
		})
		if os.Getenv("SANDBOX_DUAL_STACK") != "true" {
			return
		}
		assert.Assert(t, is.Len(head.Status.PodIPs, 2))
		s.sh(head, "setsid python -m http.server --bind :: 7000 >/dev/null 2>&1 &")
		overIPv6 := at(head.Status.PodIPs[1].IP)
		s.reaches(worker, overIPv6, "7000", "7000")
		s.reaches(stranger, overIPv6, "7000 6379 8265 52365", "")
	})
	s.sub("TLS", func(_ *testing.T, s stage) {
		s.Is(cluster, tlsActive, "True/Encrypted")
		s.EditPolicy(policy, fixture.Certificates)
		certificate := s.credentials(cluster)
		const handshake = "python handshake.py %s:10001 %s/ca.crt %s"
		accepted := "answered"
		if hasTokens {
			accepted = "UNAUTHENTICATED" // Ray itself answers, and asks for its token.
		}
		s.answers(accepted, handshake, head.Status.PodIP, certificate, certificate+"/tls.key "+certificate+"/tls.crt")
		s.answers("UNAVAILABLE", handshake, head.Status.PodIP, certificate, "")
	})
	for _, proxy := range []v1alpha1.ProxyPlacement{v1alpha1.ProxyDedicated, v1alpha1.ProxyShared} {
		s.sub("JobAndClientThrough"+string(proxy), func(_ *testing.T, s stage) {
			s.expose(policy, cluster, func(spec *v1alpha1.RayGuardPolicySpec) {
				fixture.Ingress(spec)
				spec.Dashboard.Proxy = proxy
			})
			s.submit(cluster, worker.Name)
			account := strings.ToLower(string(proxy))
			s.grant(s.Namespace, account)
			s.runsATask(s.notebook(account, cluster.Name), fmt.Sprintf("ray://demo-head-svc.%s.svc.%s:10001", s.Namespace, clusterDomain))
		})
	}
	s.Delete(cluster)

	service := s.model(fixture.Groups(0), forRow)
	s.sub("RayJob", func(_ *testing.T, s stage) {
		s.succeeds(rayv1.RayJobSpec{RayClusterSpec: &fixture.Cluster("", "", fixture.Groups(0), forRow).Spec, SubmitterPodTemplate: submitter()})
	})
	s.sub("RayService", func(_ *testing.T, s stage) { s.serving(service) })
}

// The image stands for Ray 2.61: it is 2.54, with token mode on and a token that no one else has.
func TestRayThatTurnsOnTokenMode(t *testing.T) {
	s := newStage(t)
	defer s.saveLogs()
	s.Policy(fixture.Ingress, func(spec *v1alpha1.RayGuardPolicySpec) { spec.RayToken.Enabled = new(false) })
	cluster := s.Cluster("demo", fixture.Groups(0), runnable, func(c *rayv1.RayCluster) {
		c.Spec.RayVersion = "2.61.0"
		rayspec.Head(&c.Spec).Ray().Image = "sandbox.test/ray-with-token:local"
	})
	findings := func(want bool) {
		s.Eventually(func() error {
			found := fmt.Sprint(s.Access(cluster).Status.Findings)
			return testenv.Expect(found+" has the finding", strings.Contains(found, v1alpha1.FindingTokenModeByDefault), want)
		})
	}
	s.up(cluster, 1)
	findings(true)
	address := s.resolve(s.Access(cluster).Status.DashboardURL)
	s.answers("401 Unauthorized", "python get.py %s/api/jobs/ %s", address, s.editor)

	s.Edit(cluster, func() { fixture.Env(rayspec.EnvAuthMode, "disabled")(cluster) })
	s.restart(cluster, 1)
	findings(false)
	s.answers("200 []", "python get.py %s/api/jobs/ %s", address, s.editor)
}

// Traffic from a pod's own node always passes NetworkPolicies, so here each kind of caller also comes from the other node.
func TestAcrossNodes(t *testing.T) {
	s := newStage(t)
	defer s.saveLogs()
	// Before 3.7.5, Traefik's nginx provider goes on sending to a pod that is ending.
	policy := s.Policy(fixture.Ingress, traefiksOwnProvider)
	cluster := s.Cluster("demo", fixture.Groups(0), forRow)
	head := s.up(cluster, 1).Head()
	for _, node := range []string{firstNode, secondNode} {
		stranger := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "on-" + node}, Spec: idle()}
		stranger.Spec.NodeName = node
		s.Create(stranger)
		s.running(stranger)
		s.reaches(stranger, head, headPorts, "")
	}

	proxy := names.Policy(policy.Name).Proxy()
	s.Must(rolledOut(harness.OperatorNamespace, proxy))
	nodesOfProxy := func() string {
		nodes, err := kubectl("get", "pods", "-n", harness.OperatorNamespace, "-l", names.LabelProxy+"="+proxy, "--sort-by=.spec.nodeName", "-o", "jsonpath={.items[*].spec.nodeName}")
		s.Must(err)
		return nodes
	}
	assert.Equal(t, nodesOfProxy(), firstNode+" "+secondNode)

	// The callers, their router and the head stay. All of rayguard leaves the second node.
	address := s.dashboard(cluster)
	calls := make(chan string, 1)
	go func() {
		output, err := in(laptop, "", fmt.Sprintf("python %s/call_until.py /tmp/drained %s/api/version %s", workDir, address, s.editor))
		calls <- fmt.Sprint(output, err)
	}()
	s.answers("calling", "cat /tmp/calling")
	_, err := kubectl("drain", secondNode, "--force", "--delete-emptydir-data", "--timeout=3m", "--pod-selector", names.LabelManagedBy+"="+names.ManagedBy)
	s.Must(errors.Join(err, rolledOut(harness.OperatorNamespace, proxy)))
	assert.Equal(t, nodesOfProxy(), firstNode+" "+firstNode)
	// Each new replica is another chance to get requests before the network plugin lets it reach the head.
	for range 3 {
		_, err = kubectl("rollout", "restart", "-n", harness.OperatorNamespace, "deployment/"+proxy)
		s.Must(errors.Join(err, rolledOut(harness.OperatorNamespace, proxy)))
	}
	s.sh(laptop, "touch /tmp/drained")
	result := <-calls
	t.Log(result)
	assert.Assert(t, is.Contains(result, "failures: 0 "))
}

func TestHeadComesBackWithRedis(t *testing.T) {
	s, storage := newStage(t), stageOn(t)
	defer s.saveLogs()
	redis := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: storage.Namespace, Name: "redis", Labels: map[string]string{"app": "redis"}}, Spec: idle()}
	redis.Spec.Containers[0].Command = []string{"redis-server", "--protected-mode", "no", "--save", ""}
	storage.Create(redis, &corev1.Service{ObjectMeta: redis.ObjectMeta, Spec: corev1.ServiceSpec{Selector: redis.Labels, Ports: []corev1.ServicePort{{Port: 6379}}}})
	s.running(redis)
	s.Policy(fixture.Ingress, s.Strict, func(spec *v1alpha1.RayGuardPolicySpec) {
		storageOnly := &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: storage.Namespace}}
		spec.Network.Egress = append(spec.Network.Egress, networkingv1.NetworkPolicyEgressRule{To: []networkingv1.NetworkPolicyPeer{{NamespaceSelector: storageOnly}}})
	})
	service := s.model(runnable, func(c *rayv1.RayCluster) {
		c.Spec.WorkerGroupSpecs[0].RayStartParams["num-cpus"] = "2" // The model leaves room for a task.
		c.Spec.GcsFaultToleranceOptions = &rayv1.GcsFaultToleranceOptions{RedisAddress: "redis." + storage.Namespace + ":6379"}
	})
	cluster, _ := s.serving(service)
	before := s.up(cluster, 2)
	keys := func() string { return strings.TrimSpace(s.sh(redis, "redis-cli dbsize")) }
	assert.Assert(t, keys() != "0")

	s.Delete(before.Head())
	s.Gone(before.Head())
	after := s.up(cluster, 2)
	assert.Equal(t, after[1].UID, before[1].UID)
	assert.Equal(t, after[1].Status.ContainerStatuses[0].RestartCount, int32(0))
	s.serving(service)
	s.Is(cluster, tokenRequired, "True")
	s.Is(cluster, tlsActive, "True/Encrypted")
	s.dashboard(cluster) // No job: Ray 2.54 may still place its driver on the head that has gone.
	s.grant(s.Namespace, "notebook")
	s.runsATask(s.notebook("notebook", "rayservice/model"), "")

	s.Delete(service)
	s.Gone(cluster)
	assert.Equal(t, keys(), "0")
}
