//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func TestAutoscalerScalesFromZeroUnderARenewedCA(t *testing.T) {
	inParallel(t)
	s := newStage(t)
	defer s.saveLogs()
	policy := s.Policy(fixture.Ingress)
	cluster := s.Cluster("demo", runnable, fixture.Autoscaling("mine"), fromZero(rayv1.AutoscalerVersionV1))
	second := s.Cluster("second", fixture.Suspended, fixture.Autoscaling("mine"))
	head := s.up(cluster, 1).Head()
	assert.Equal(t, head.Spec.ServiceAccountName, "mine")
	s.cannotReadCAKey(cluster, head)

	before := s.ca(cluster)
	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.TLS.Validity = &metav1.Duration{Duration: 48 * time.Hour}
	})
	s.Eventually(func() error { return testenv.Expect("the CA is renewed", !s.ca(cluster).Cert.Equal(before.Cert), true) })
	s.submit(cluster, "demo-workers-worker-")
	assert.Assert(t, rayspec.HasCertificate(s.Pods(cluster, 2)[1]))
	s.Is(cluster, tlsActive, "True/Encrypted")
	s.staysInside(cluster, "the API server answered 403 403")

	account := testenv.Get[corev1.ServiceAccount](s.Env, "mine")
	s.Delete(cluster)
	s.Eventually(func() error {
		return testenv.Expect("owners", len(testenv.Get[corev1.ServiceAccount](s.Env, "mine").OwnerReferences), 1)
	})
	assert.Equal(t, testenv.Get[corev1.ServiceAccount](s.Env, "mine").UID, account.UID)
	s.Delete(second)
	s.Gone(account)
}

// fromZero scales between no worker and one.
func fromZero(version rayv1.AutoscalerVersion) fixture.Edit {
	return func(c *rayv1.RayCluster) {
		c.Spec.AutoscalerOptions = &rayv1.AutoscalerOptions{Version: &version, Resources: new(small()), IdleTimeoutSeconds: new(int32(20))}
		c.Spec.WorkerGroupSpecs[0].Replicas, c.Spec.WorkerGroupSpecs[0].MaxReplicas = new(int32(0)), new(int32(1))
	}
}

// staysInside runs a job that tries to use its head's ServiceAccount, and then waits for the idle worker to go.
func (s stage) staysInside(cluster *rayv1.RayCluster, want string) {
	s.T.Helper()
	other := s.neighbour(s.Namespace, nil)
	assert.Check(s.T, is.Contains(s.rayJob(s.dashboard(cluster), "submit --working-dir . -- python escape.py "+cluster.Name+" "+other.Name), want))
	s.Pods(cluster, 1)
	assert.Check(s.T, is.Len(testenv.Get[rayv1.RayCluster](s.Env, cluster.Name).Spec.WorkerGroupSpecs[0].Template.Spec.Volumes, 0))
}

func submitter() *corev1.PodTemplateSpec {
	return &corev1.PodTemplateSpec{Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "submitter", Image: rayImage}}}}
}

func (s stage) succeeds(spec rayv1.RayJobSpec) *rayv1.RayJob {
	s.T.Helper()
	spec.Entrypoint = `python -c "import ray; assert ray.get(ray.remote(lambda: 7).remote()) == 7"`
	job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "job"}, Spec: spec}
	s.Gone(job) // That of an earlier case waits for KubeRay's finalizer.
	s.Create(job)
	s.Eventually(func() error {
		job = testenv.Get[rayv1.RayJob](s.Env, "job")
		return testenv.Expect("the job ("+job.Status.Message+")", job.Status.JobStatus, rayv1.JobStatusSucceeded)
	})
	return job
}

func TestRayJobInItsOwnCluster(t *testing.T) {
	inParallel(t)
	s := newStage(t)
	defer s.saveLogs()
	s.Policy(fixture.Ingress)
	job := s.succeeds(rayv1.RayJobSpec{RayClusterSpec: &fixture.Cluster("", "", fixture.Groups(0), runnable).Spec, SubmissionMode: rayv1.SidecarMode})
	cluster := testenv.Get[rayv1.RayCluster](s.Env, job.Status.RayClusterName)
	s.Is(cluster, ready, "True")
	assert.Assert(t, rayspec.HasCertificate(s.Pods(cluster, 1).Head()))

	s.Must(applyText(s.Namespace, `{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "job-only"},
		"rules": [{"apiGroups": ["ray.io"], "resources": ["rayjobs/dashboard"], "resourceNames": ["job"], "verbs": ["get"]}]}`))
	token := s.User("job-only")
	_, err := kubectl("create", "rolebinding", "job-only", "-n", s.Namespace, "--role=job-only", "--serviceaccount="+s.Namespace+":job-only")
	s.Must(err)
	s.answers("SUCCEEDED", "python get.py %s/api/jobs/ %s", s.dashboard(cluster), token)

	s.grant(s.Namespace, "notebook")
	s.answersIn(s.notebook("notebook", "rayjob/job"), "SUCCEEDED", "ray job list --address http://job-head-svc:8265")
}

func TestHeadWithItsOwnCommandAndAHandWrittenTokenMode(t *testing.T) {
	inParallel(t)
	s := newStage(t)
	defer s.saveLogs()
	policy := s.Policy(fixture.Ingress)
	cluster := s.Cluster("demo", fixture.Groups(0), runnable, fixture.TokenMode, fixture.Command("echo a command that leaves TLS on"))
	head := s.up(cluster, 1).Head()
	s.Is(cluster, tlsActive, "True/Encrypted")
	assert.Equal(t, s.Access(cluster).Status.TLSTest.Result, v1alpha1.HeadRefused)
	s.reaches(laptop, head, headPorts, "")
	assert.Assert(t, is.Contains(s.sh(head, `python -c "import requests; print(requests.get('http://127.0.0.1:8265/api/jobs/').status_code)"`), "401"))
	s.submit(cluster, head.Name)
	s.grant(s.Namespace, "notebook")
	notebook := s.notebook("notebook", cluster.Name)
	s.runsATask(notebook, "")

	s.answers("SUCCEEDED", "python get.py %s/api/jobs/ %s", s.dashboard(cluster), s.editor)
	s.pluginInAPod(cluster)

	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { fixture.Unexposed(spec); fixture.Certificates(spec) })
	s.Create(harness.Binding(s.Namespace, "cluster-admin", rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: laptop.Namespace, Name: "default"}))
	s.Eventually(func() error {
		return testenv.Expect("the head's own port", strings.Contains(s.Access(cluster).Status.ClientURL, "-head-svc"), true)
	})
	s.answers("the answer is 42", `eval "$(/tmp/kubectl-rayguard -n %s credentials demo)" && python connect.py`, s.Namespace)
}
