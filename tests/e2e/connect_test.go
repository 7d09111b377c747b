//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

const userRole = "rayguard-dashboard-user"

// grant lets a ServiceAccount of any namespace use the stage's clusters.
func (s stage) grant(namespace, account string) *rbacv1.RoleBinding {
	s.T.Helper()
	binding := harness.Binding(s.Namespace, userRole, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: account})
	s.Create(binding)
	return binding
}

// connected returns a pod that has nothing of rayguard's but the label and the annotation.
func (s stage) connected(account, target string) *corev1.Pod {
	s.T.Helper()
	s.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: account}})
	pod := fixture.Connected(s.Namespace, account, target)
	pod.Spec = idle()
	pod.Spec.ServiceAccountName, pod.Spec.AutomountServiceAccountToken = account, new(false)
	asOpenShiftWould(&pod.Spec)
	return pod
}

// notebook starts such a pod with the scripts of testdata in its working folder.
func (s stage) notebook(account, target string) *corev1.Pod {
	s.T.Helper()
	pod := s.connected(account, target)
	s.Create(pod)
	s.running(pod)
	for _, name := range []string{"connect.py", "session.py", "submit.py"} {
		script, err := os.ReadFile(testdata("work", name))
		s.Must(errors.Join(err, put(pod, workDir+"/"+name, string(script))))
	}
	return pod
}

func (s stage) runsATask(notebook *corev1.Pod, address string) {
	s.T.Helper()
	s.answersIn(notebook, "the answer is 42", "python connect.py %s", address)
}

// pipeline runs a Job with the command of a team that names the head's Service.
func (s stage) pipeline(template *corev1.Pod, name, submit string) {
	s.T.Helper()
	pod := template.DeepCopy()
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod.Spec.Containers[0].Command = strings.Fields("ray job submit --address http://demo-head-svc:8265 " + submit)
	pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env, corev1.EnvVar{Name: "PYTHONUNBUFFERED", Value: "1"}) // The test follows its log.
	s.Create(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name}, Spec: batchv1.JobSpec{
		BackoffLimit: new(int32(0)), Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec},
	}})
}

func (s stage) pipelineLog(name string) string {
	log, _ := kubectl("logs", "-n", s.Namespace, "job/"+name, "-c", "ray")
	return log
}

// podsConnect shows a pipeline in another namespace and a notebook beside the cluster. id tells its runs apart.
func (s stage) podsConnect(t *testing.T, cluster *rayv1.RayCluster, id string) {
	team := stageOn(t)
	defer team.saveLogs()
	notebook, step := s.notebook("notebook-"+id, cluster.Name), team.connected("pipeline", s.Namespace+"/"+cluster.Name)
	refusal, err := in(notebook, "", "python "+workDir+"/connect.py")
	assert.Assert(t, err != nil)
	assert.Assert(t, is.Regexp(`notebook-`+id+`, which has no access.*rayguard grant demo .* --access Run`, refusal))

	bindings := []*rbacv1.RoleBinding{s.grant(s.Namespace, "notebook-"+id), s.grant(team.Namespace, "pipeline")}
	s.runsATask(notebook, "ray://demo-head-svc:10001")
	team.pipeline(step, "short", `--submission-id short-`+id+` --metadata-json {"rayguard.io/submitted-by":"forged"} -- true`)
	team.pipeline(step, "long", "--submission-id long-"+id+" -- sleep 900")
	session := make(chan error, 1)
	go func() {
		_, err := in(notebook, "", "python "+workDir+"/session.py /tmp/started")
		session <- err
	}()
	team.Eventually(func() error {
		return testenv.Expect("the Job has completed", testenv.Get[batchv1.Job](team.Env, "short").Status.Succeeded, 1)
	})
	s.answersIn(notebook, "'rayguard.io/submitted-by': 'system:serviceaccount:"+team.Namespace+":pipeline'",
		`python -c "from ray.job_submission import JobSubmissionClient as C; print(C().get_job_info('short-%s').metadata)"`, id)
	s.answersIn(notebook, "started", "ls /tmp/started")
	team.Eventually(func() error {
		return testenv.Expect("the log is tailed", strings.Contains(team.pipelineLog("long"), "Tailing logs"), true)
	})

	for _, binding := range bindings {
		s.Delete(binding)
	}
	revoked := time.Now()
	s.Must(harness.Wait(ctx, time.Minute, func() error {
		return errors.Join(testenv.Expect("the session has ended", len(session), 1),
			testenv.Expect("the log stream has ended", strings.Contains(team.pipelineLog("long"), "Traceback"), true))
	}))
	t.Logf("both had stopped %.0f s after their RoleBindings", time.Since(revoked).Seconds())
	// Which error ends the session is a race inside Ray's client. The next attempt always gets the reason.
	refusal, _ = in(notebook, "", "python "+workDir+"/connect.py")
	assert.Assert(t, is.Contains(refusal, "--access Run"))
	s.rayJob(s.dashboard(cluster), "stop --no-wait long-"+id)
}

// podsKeyOpensNothing takes the head's key to the laptop, as any job could.
func (s stage) podsKeyOpensNothing(cluster *rayv1.RayCluster, head *corev1.Pod, usersCertificate string) {
	s.T.Helper()
	dir := "/tmp/" + string(head.UID)
	for _, name := range []string{"tls.key", "tls.crt"} {
		s.Must(put(laptop, dir+"/"+name, s.sh(head, "cat %s/%s", names.TLSMountPath, name)))
	}
	address := strings.TrimPrefix(s.resolve(s.Access(cluster).Status.ClientURL), "ray://")
	handshake := fmt.Sprintf("python %s/handshake.py %s %s/ca.crt %%[1]s/tls.key %%[1]s/tls.crt", workDir, address, usersCertificate)
	s.answers("answered", handshake, usersCertificate) // So the refusal is not a route that leads nowhere.
	assert.Assert(s.T, is.Contains(s.sh(laptop, handshake, dir), "refused"))
}

// pluginInAPod has only rayguard's own role.
func (s stage) pluginInAPod(cluster *rayv1.RayCluster) {
	s.T.Helper()
	_, err := kubectl("cp", harness.Bin("kubectl-rayguard"), "laptop/laptop:/tmp/kubectl-rayguard")
	s.Must(err)
	s.grant(laptop.Namespace, "default")
	plugin := fmt.Sprintf("/tmp/kubectl-rayguard -n %s exec %s --", s.Namespace, cluster.Name)
	assert.Assert(s.T, is.Contains(s.answers("the answer is 42", "%s python connect.py", plugin), "through "+s.Access(cluster).Status.InternalURL))
	s.answers("applications: {}", `%s python -c 'from ray.serve.scripts import cli; cli()' status`, plugin)
	s.answers("Permission denied", `%s python -c 'import os, socket; os.setuid(1234); print(os.strerror(socket.socket(socket.AF_UNIX).connect_ex(os.environ["RAY_ADDRESS"][11:])))'`, plugin)
}
