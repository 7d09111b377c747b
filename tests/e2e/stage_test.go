//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

const (
	ready         = v1alpha1.ConditionReady
	tlsActive     = v1alpha1.ConditionTLSActive
	tokenRequired = v1alpha1.ConditionRayTokenRequired
	workDir       = "/tmp/work"
)

// laptop is a pod that stands for a user's machine: it has Ray's CLI, and reaches clusters through Traefik only.
var laptop = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "laptop", Name: "laptop"}, Spec: idle()}

func idle() corev1.PodSpec {
	return corev1.PodSpec{TerminationGracePeriodSeconds: new(int64(0)), Containers: []corev1.Container{{
		Name: "ray", Image: rayImage, Command: []string{"sleep", "infinity"},
	}}}
}

func startLaptop() error {
	laptop.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(0))} // To write /etc/hosts.
	laptop.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "SSL_CERT_FILE", Value: "/tmp/router-ca.crt"}, {Name: "REQUESTS_CA_BUNDLE", Value: "/tmp/router-ca.crt"}}
	if err := errors.Join(applyText(laptop.Namespace, ""), rolledOut(traefikNamespace, "traefik"),
		harness.Wait(ctx, patience, func() error { return harness.Apply(ctx, admin, "", laptop) })); err != nil {
		return err
	}
	ca, caErr := keepCertificate(traefikNamespace, "wildcard", "*."+fixture.Domain)
	_, waitErr := kubectl("wait", "-n", laptop.Namespace, "pod/laptop", "--for=condition=Ready", "--timeout=10m")
	_, copyErr := kubectl("cp", testdata("work")+"/.", "laptop/laptop:"+workDir)
	return errors.Join(caErr, waitErr, copyErr, put(laptop, "/tmp/router-ca.crt", string(ca)))
}

// in runs a shell command in a pod's first container.
func in(pod *corev1.Pod, stdin, command string) (string, error) {
	return run(stdin, nil, kubectlPath(), "exec", "-i", "-n", pod.Namespace, pod.Name, "-c", pod.Spec.Containers[0].Name, "--", "bash", "-c", command)
}

func put(pod *corev1.Pod, path, content string) error {
	_, err := in(pod, content, fmt.Sprintf("mkdir -p %s && cat > %s", filepath.Dir(path), path))
	return err
}

// stage is a scene on real pods.
type stage struct {
	*testenv.Env
	// editor may run jobs, through Kubernetes' own role edit.
	editor string
}

func newStage(t testing.TB) stage {
	t.Helper()
	assert.NilError(t, installed())
	return stageOn(t)
}

func stageOn(t testing.TB) stage {
	t.Helper()
	s := stage{Env: testenv.New(t, admin)}
	s.Patience = patience
	testenv.Get[corev1.ServiceAccount](s.Env, "default")
	s.editor = s.User("editor", "edit")
	return s
}

// sub is the same stage for a subtest.
func (s stage) sub(name string, test func(*testing.T, stage)) {
	s.T.(*testing.T).Run(name, func(t *testing.T) {
		inner := *s.Env
		inner.T = t
		test(t, stage{&inner, s.editor})
	})
}

// saveLogs keeps the state of a failed test. Deferred, it runs before anything is cleaned up.
func (s stage) saveLogs() {
	if !s.T.Failed() {
		return
	}
	dir := filepath.Join(harness.Root(), "artifacts", s.Namespace)
	_, _ = kubectl("cluster-info", "dump", "--output-directory", dir, "--namespaces",
		strings.Join([]string{s.Namespace, harness.OperatorNamespace, kubeRayNamespace, traefikNamespace}, ","))
	objects, _ := kubectl("get", "-n", s.Namespace, "rayaccess,raycluster,rayjob,rayservice,networkpolicy,ingress,httproute,tlsroute,backendtlspolicy", "-o", "yaml")
	_ = os.WriteFile(filepath.Join(dir, "objects.yaml"), []byte(objects), 0o600)
}

func small() corev1.ResourceRequirements {
	return corev1.ResourceRequirements{
		Requests: corev1.ResourceList{"cpu": resource.MustParse("20m"), "memory": resource.MustParse("128Mi")},
		Limits:   corev1.ResourceList{"cpu": resource.MustParse("2"), "memory": resource.MustParse("4Gi")},
	}
}

// runnable fits a cluster onto a small node. A head with workers gets no CPU, so that tasks run on them.
func runnable(c *rayv1.RayCluster) {
	for i, group := range rayspec.Groups(&c.Spec) {
		group.Ray().Image, group.Ray().Resources, group.Pod.TerminationGracePeriodSeconds = rayImage, small(), new(int64(1))
		group.Params["object-store-memory"], group.Params["num-cpus"] = "100000000", "1"
		if i == 0 && len(c.Spec.WorkerGroupSpecs) > 0 {
			group.Params["num-cpus"] = "0"
		}
	}
}

func (s stage) running(pods ...*corev1.Pod) {
	s.T.Helper()
	for _, pod := range pods {
		_, err := kubectl("wait", "-n", pod.Namespace, "pod/"+pod.Name, "--for=condition=Ready", "--timeout="+patience.String())
		s.Must(errors.Join(err, admin.Get(ctx, client.ObjectKeyFromObject(pod), pod)))
	}
}

// up waits for count running pods.
func (s stage) up(cluster *rayv1.RayCluster, count int) rayspec.Pods {
	s.T.Helper()
	pods := s.Pods(cluster, count)
	s.running(pods...)
	return pods
}

// restart suspends a cluster and resumes it, as RestartRequired advises.
func (s stage) restart(cluster *rayv1.RayCluster, count int) rayspec.Pods {
	s.T.Helper()
	s.Edit(cluster, func() { fixture.Suspended(cluster) })
	s.Pods(cluster, 0)
	s.Edit(cluster, func() { cluster.Spec.Suspend = new(false) })
	return s.up(cluster, count)
}

func (s stage) sh(pod *corev1.Pod, format string, args ...any) string {
	s.T.Helper()
	output, err := in(pod, "", fmt.Sprintf(format, args...))
	s.Must(err)
	return output
}

// answers waits until a command on the laptop prints want.
func (s stage) answers(want, format string, args ...any) string {
	s.T.Helper()
	return s.answersIn(laptop, want, format, args...)
}

func (s stage) answersIn(pod *corev1.Pod, want, format string, args ...any) (output string) {
	s.T.Helper()
	s.Eventually(func() (err error) {
		if output, err = in(pod, "", "cd "+workDir+" && "+fmt.Sprintf(format, args...)); err == nil && !strings.Contains(output, want) {
			err = fmt.Errorf("no %q in: %s", want, output)
		}
		return err
	})
	return output
}

// resolve does the part of wildcard DNS for the laptop.
func (s stage) resolve(address string) string {
	s.T.Helper()
	parsed, err := url.Parse(address)
	s.Must(err)
	s.sh(laptop, "echo %s %s >> /etc/hosts", testenv.GetIn[corev1.Service](s.Env, traefikNamespace, "traefik").Spec.ClusterIP, parsed.Hostname())
	return address
}

// dashboard waits until the cluster's URL lets the editor through to Ray.
func (s stage) dashboard(cluster client.Object) string {
	s.T.Helper()
	var address string
	s.Eventually(func() error { // The status may still be from before an edit of the policy.
		address = s.Access(cluster).Status.DashboardURL
		return testenv.Expect(address+" is exposed", strings.HasSuffix(address, fixture.Domain), true)
	})
	s.Is(cluster, v1alpha1.ConditionDashboardAvailable, "True")
	s.resolve(address)
	s.answers("ray_version", "python get.py %s/api/version %s", address, s.editor)
	return address
}

func (s stage) rayJob(address, arguments string) string {
	s.T.Helper()
	return s.sh(laptop, `cd %s && RAY_ADDRESS=%s RAY_JOB_HEADERS='{"Authorization": "Bearer %s"}' ray job %s`, workDir, address, s.editor, arguments)
}

// submit runs a job with a working directory, and checks by its streamed log where its task ran.
func (s stage) submit(cluster client.Object, wantHost string) {
	s.T.Helper()
	output := s.rayJob(s.dashboard(cluster), "submit --working-dir . -- python job.py")
	assert.Assert(s.T, is.Regexp(`(?s)Tailing logs.*the task ran on `+wantHost+`.*succeeded`, output))
}

// longJob starts a job that runs until the returned function lets it end, and checks that it then succeeds.
func (s stage) longJob(cluster client.Object, head *corev1.Pod, id string) (finish func()) {
	s.T.Helper()
	address := s.dashboard(cluster)
	s.rayJob(address, fmt.Sprintf("submit --no-wait --submission-id %s --working-dir . -- python job.py /tmp/%[1]s", id))
	s.answers("the task ran on", "python get.py %s/api/jobs/%s/logs %s", address, id, s.editor)
	return func() {
		s.T.Helper()
		s.answers("RUNNING", "python get.py %s/api/jobs/%s %s", address, id, s.editor)
		s.sh(head, "touch /tmp/%s", id)
		s.answers("SUCCEEDED", "python get.py %s/api/jobs/%s %s", address, id, s.editor)
	}
}

func (s stage) ca(cluster *rayv1.RayCluster) *pki.Authority {
	s.T.Helper()
	secret := testenv.Get[corev1.Secret](s.Env, names.Of(cluster).CASecret(cluster.UID))
	ca, err := pki.ParseAuthority(secret.Data[pki.CACertFile], secret.Data[pki.CAKeyFile])
	s.Must(err)
	return ca
}

// credentials puts a client certificate from the cluster's CA on the laptop, and returns its folder.
func (s stage) credentials(cluster *rayv1.RayCluster) string {
	s.T.Helper()
	ca, dir := s.ca(cluster), "/tmp/"+string(cluster.UID)
	leaf, err := ca.Issue(pki.Request{CommonName: "laptop"}, time.Now())
	s.Must(err)
	s.Must(errors.Join(put(laptop, dir+"/ca.crt", string(ca.CertPEM)), put(laptop, dir+"/tls.crt", string(leaf.CertPEM)), put(laptop, dir+"/tls.key", string(leaf.KeyPEM))))
	return dir
}

// connects runs a task through ray:// with the certificate in dir.
func (s stage) connects(cluster *rayv1.RayCluster, dir string) {
	s.T.Helper()
	s.Is(cluster, v1alpha1.ConditionClientAvailable, "True")
	address := s.resolve(s.Access(cluster).Status.ClientURL)
	s.answers("answered", "python handshake.py %s %[2]s/ca.crt %[2]s/tls.key %[2]s/tls.crt", strings.TrimPrefix(address, "ray://"), dir)
	assert.Assert(s.T, is.Contains(s.sh(laptop, "%s python %s/connect.py %s", strings.Join(harness.TLSEnv(dir), " "), workDir, address), "the answer is 42"))
}

// reaches waits until, of ports on target, exactly want accept a connection from source.
func (s stage) reaches(source, target *corev1.Pod, ports, want string) {
	s.T.Helper()
	s.Eventually(func() error {
		open, err := openFrom(source, target, ports)
		return errors.Join(err, testenv.Expect(fmt.Sprintf("what %s/%s reaches on %s", source.Namespace, source.Name, target.Name), open, want))
	})
}

func gateway(spec *v1alpha1.RayGuardPolicySpec) {
	fixture.Gateway(spec)
	spec.Exposure.ClientPort = 9443
}

// traefiksOwnProvider has the settings that the manual gives for it.
func traefiksOwnProvider(spec *v1alpha1.RayGuardPolicySpec) {
	spec.Exposure.Ingress = v1alpha1.IngressExposure{
		ClassName:          "traefik",
		ServiceAnnotations: map[string]string{"traefik.ingress.kubernetes.io/service.serverstransport": "rayguard@file"},
	}
}

func (s stage) neverRestarted(pods ...*corev1.Pod) {
	s.T.Helper()
	for _, pod := range pods {
		now := testenv.GetIn[corev1.Pod](s.Env, pod.Namespace, pod.Name)
		hasRestarted := slices.ContainsFunc(now.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.RestartCount > 0 })
		assert.Check(s.T, now.UID == pod.UID && now.DeletionTimestamp == nil && !hasRestarted, "%s was restarted", pod.Name)
	}
}
