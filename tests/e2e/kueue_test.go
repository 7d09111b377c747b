//go:build e2e && kueue

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// installKueue uses Kueue's own kustomization, with a local image and a smaller request.
func (s stage) installKueue() {
	s.T.Helper()
	dir, err := exec.CommandContext(ctx, "go", "list", "-C", filepath.Join(harness.Root(), "hack", "tools", "kueue"), "-m", "-f", "{{.Dir}}", "sigs.k8s.io/kueue").Output()
	s.Must(err)
	rendered, err := exec.CommandContext(ctx, harness.Bin("kustomize"), "build", filepath.Join(strings.TrimSpace(string(dir)), "config", "default")).Output()
	s.Must(err)
	text := regexp.MustCompile(`image: \S+/kueue:main`).ReplaceAllLiteralString(string(rendered), "image: "+os.Getenv("KUEUE_IMAGE"))
	text = strings.NewReplacer("imagePullPolicy: Always", "imagePullPolicy: IfNotPresent", "cpu: 500m", "cpu: 20m").Replace(text)
	_, err = run(text, nil, kubectlPath(), "apply", "--server-side", "-f", "-")
	s.Must(err)
	s.Must(rolledOut("kueue-system", "kueue-controller-manager"))
	s.Eventually(func() error { // Its webhooks come up after its pod.
		_, err := kubectl("apply", "-n", s.Namespace, "-f", testdata("queue.yaml"))
		return err
	})
}

func queued(priority string) map[string]string {
	return map[string]string{"kueue.x-k8s.io/queue-name": "queue", "kueue.x-k8s.io/priority-class": priority}
}

func TestKueueAdmitsPreemptsAndResumes(t *testing.T) {
	s := newStage(t)
	defer s.saveLogs()
	s.installKueue()
	s.Policy(fixture.Ingress)

	cluster := s.Cluster("demo", fixture.Groups(0), runnable, func(c *rayv1.RayCluster) { c.Labels = queued("low") })
	s.submit(cluster, s.up(cluster, 1).Head().Name)
	ca, address := s.ca(cluster), s.dashboard(cluster)

	job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "job", Labels: queued("middle")}, Spec: rayv1.RayJobSpec{
		Entrypoint: "sh -c 'until test -e /tmp/finish; do sleep 1; done'", ShutdownAfterJobFinishes: true, RayClusterSpec: &fixture.Cluster("", "", fixture.Groups(0), runnable).Spec,
		SubmitterPodTemplate: &corev1.PodTemplateSpec{Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "submitter", Image: rayImage}}}},
	}}
	jobIs := func(deployment rayv1.JobDeploymentStatus, status rayv1.JobStatus) {
		t.Helper()
		s.Eventually(func() error {
			job = testenv.Get[rayv1.RayJob](s.Env, job.Name)
			return testenv.Expect("the job", string(job.Status.JobDeploymentStatus)+"/"+string(job.Status.JobStatus), string(deployment)+"/"+string(status))
		})
	}
	runsProtected := func() *corev1.Pod {
		t.Helper()
		jobIs(rayv1.JobDeploymentStatusRunning, rayv1.JobStatusRunning)
		its := testenv.Get[rayv1.RayCluster](s.Env, job.Status.RayClusterName)
		s.Is(its, ready, "True")
		s.Is(its, tokenRequired, "True")
		head := s.Pods(its, 1).Head()
		assert.Assert(t, rayspec.HasCertificate(head))
		return head
	}
	s.Create(job)
	s.Is(cluster, ready, "False/Suspended")
	s.Pods(cluster, 0)
	runsProtected()

	urgent := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "urgent", Labels: queued("high")}}
	urgent.Spec.Template.Spec = idle()
	urgent.Spec.Template.Spec.RestartPolicy, urgent.Spec.Template.Spec.Containers[0].Resources = corev1.RestartPolicyNever, small()
	s.Create(urgent)
	jobIs(rayv1.JobDeploymentStatusSuspended, rayv1.JobStatusNew)

	_, err := kubectl("delete", "job", "-n", s.Namespace, urgent.Name)
	s.Must(err)
	s.sh(runsProtected(), "touch /tmp/finish")
	jobIs(rayv1.JobDeploymentStatusComplete, rayv1.JobStatusSucceeded)

	s.submit(cluster, s.up(cluster, 1).Head().Name)
	s.Is(cluster, tlsActive, "True/Encrypted")
	assert.Assert(t, s.ca(cluster).Cert.Equal(ca.Cert) && s.dashboard(cluster) == address)
}
