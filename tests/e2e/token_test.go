//go:build e2e

package e2e

import (
	"errors"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// It stops the sandbox's policy controller, so no other test may run beside it.
func TestRaysTokenHoldsWhereIsolationIsNotEnforced(t *testing.T) {
	s := newStage(t)
	defer s.saveLogs()
	pidFile := os.Getenv("POLICY_CONTROLLER_PID_FILE")
	if pidFile == "" {
		t.Skip("only the sandbox has a policy controller that a test may stop")
	}
	content, err := os.ReadFile(pidFile)
	s.Must(err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(content)))
	s.Must(err)
	s.Must(syscall.Kill(pid, syscall.SIGSTOP))
	defer func() { s.Must(syscall.Kill(pid, syscall.SIGCONT)) }()

	s.Policy()
	cluster := s.Cluster("demo", fixture.Groups(0), runnable, fixture.Param("runtime-env-agent-port", "7001"))
	head := s.up(cluster, 1).Head()
	s.Is(cluster, v1alpha1.ConditionNetworkIsolated, "False/NotEnforced")
	s.Is(cluster, ready, "False/NotEnforced")
	s.Is(cluster, tokenRequired, "True")
	assert.Check(t, is.Contains(s.Is(cluster, ready, "False/NotEnforced").Message, "Ray's token is the only barrier"))
	s.reaches(laptop, head, headPorts, headPorts)

	// The stranger even has a certificate, so that only the token is in its way.
	answers := s.sh(laptop, "%s python %s/trespass.py %s 7001", strings.Join(harness.TLSEnv(s.credentials(cluster)), " "), workDir, head.Status.PodIP)
	assert.Check(t, is.Contains(answers, "dashboard 401\nagent 401\nruntime-env-agent 401\nclient UNAUTHENTICATED\ngcs UNAUTHENTICATED\n"))
	assert.Check(t, is.Contains(s.sh(head, "ray job list"), "[]"))
}

// misdirectsKubeRay has a head of the tenant's redirect KubeRay's submission twice, to a head that admits KubeRay.
func (s stage) misdirectsKubeRay(victim *rayv1.RayCluster) {
	t := s.T
	script, err := os.ReadFile(testdata("redirect.py"))
	s.Must(err)
	self := names.ServiceHost("decoy-head-svc", s.Namespace)
	ca, err := keepCertificate(s.Namespace, "decoy-tls", self)
	s.Must(err)
	s.trustedByKubeRay(ca)
	decoy := s.Cluster("decoy", fixture.Groups(0), runnable, withoutRay,
		fixture.Annotation(rayspec.AnnotationOpenPorts, "8443=anyone"),
		fixture.Env("SELF", "https://"+self+":8443"),
		fixture.Env("VICTIM", "http://"+names.ServiceHost(rayspec.HeadService(victim), victim.Namespace)+":8265"),
		fixture.Head(func(pod *corev1.PodSpec) {
			pod.Volumes = []corev1.Volume{{Name: "tls", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "decoy-tls"}}}}
			pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "tls", MountPath: "/tls"}}
			pod.Containers[0].Command = []string{"python", "-c", string(script)}
		}))
	s.up(decoy, 1)
	s.Create(&rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "intruder"}, Spec: rayv1.RayJobSpec{
		SubmissionMode: rayv1.HTTPMode, ClusterSelector: map[string]string{names.LabelRayCluster: decoy.Name}, Entrypoint: "true",
	}})

	// Only Ray words its refusals so, which shows that the submission has arrived there.
	s.Eventually(func() error {
		log, err := kubectl("logs", "-n", kubeRayNamespace, "deployment/kuberay-operator")
		return errors.Join(err, testenv.Expect("the victim has refused KubeRay", regexp.MustCompile(`intruder.*(Invalid|Missing) authentication token`).MatchString(log), true))
	})
	assert.Check(t, !strings.Contains(s.sh(s.Pods(victim, 1).Head(), "ray job list"), "intruder"))
}

// trustedByKubeRay stands in for a certificate from a public CA.
func (s stage) trustedByKubeRay(ca []byte) {
	s.T.Helper()
	s.Must(harness.Apply(ctx, admin, kubeRayNamespace, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "public-ca"}, Data: map[string]string{"ca.crt": string(ca)}}))
	_, err := kubectl("patch", "deployment/kuberay-operator", "-n", kubeRayNamespace, "-p", `{"spec": {"template": {"spec": {
		"volumes": [{"name": "ca", "configMap": {"name": "public-ca"}}],
		"containers": [{"name": "kuberay-operator", "volumeMounts": [{"name": "ca", "mountPath": "/etc/ssl/certs"}]}]}}}}`)
	s.Must(errors.Join(err, rolledOut(kubeRayNamespace, "kuberay-operator")))
}
