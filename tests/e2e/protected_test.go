//go:build e2e

package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/testenv"
)

const (
	headPorts   = "6379 8080 8265 10001 52365"
	workerPorts = "8080 52365"
)

// asOpenShiftWould gives a pod a UID that its image does not know, and what restricted and a quota demand.
func asOpenShiftWould(pod *corev1.PodSpec) {
	pod.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(1000730000))}
	pod.Containers[0].Resources = small()
	pod.Containers[0].Env = append(pod.Containers[0].Env, corev1.EnvVar{Name: "USER", Value: "ray"})
	pod.Containers[0].SecurityContext = &corev1.SecurityContext{
		RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

func defaultDeny(namespace string) *networkingv1.NetworkPolicy {
	return fixture.NetworkPolicy(namespace, "lockdown", "policyTypes: [Ingress]")
}

func (s stage) lockDown() {
	s.T.Helper()
	namespace := testenv.GetIn[corev1.Namespace](s.Env, "", s.Namespace)
	s.Edit(namespace, func() { namespace.Labels["pod-security.kubernetes.io/enforce"] = "restricted" })
	plenty, meta := resource.MustParse("64Gi"), metav1.ObjectMeta{Namespace: s.Namespace, Name: "lockdown"}
	s.Create(
		&corev1.ResourceQuota{ObjectMeta: meta, Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{
			"requests.cpu": resource.MustParse("2"), "limits.cpu": resource.MustParse("16"), "requests.memory": plenty, "limits.memory": plenty,
		}}},
		defaultDeny(s.Namespace))
	s.Eventually(func() error {
		return testenv.Expect("quota entries", len(testenv.Get[corev1.ResourceQuota](s.Env, meta.Name).Status.Used), 4)
	})
}

func (s stage) neighbour(namespace string, labels map[string]string) *corev1.Pod {
	s.T.Helper()
	s.Must(applyText(namespace, ""))
	testenv.GetIn[corev1.ServiceAccount](s.Env, namespace, "default")
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "neighbour-", Labels: labels}, Spec: idle()}
	asOpenShiftWould(&pod.Spec)
	s.Create(pod)
	return pod
}

// One cluster serves all these, since starting one is what takes time. Its namespace enforces
// restricted Pod Security, has a ResourceQuota and denies ingress by default, and Ray has an arbitrary UID.
func TestProtectedCluster(t *testing.T) {
	inParallelFromTheStart(t)
	s := newStage(t)
	defer s.saveLogs()
	s.lockDown()
	policy := s.Policy(fixture.Ingress)
	cluster := s.Cluster("demo", runnable, fixture.EveryPod(asOpenShiftWould))

	pods := s.up(cluster, 2)
	head, worker := pods[0], pods[1]
	s.Is(cluster, ready, "True")

	s.sub("JobThroughIngress", func(_ *testing.T, s stage) {
		s.submit(cluster, worker.Name)
		s.answers("401 ", "python get.py %s", s.dashboard(cluster))
		s.answers("403 ", "python get.py %s/worker/traceback %s", s.dashboard(cluster), s.User("viewer", "view"))
	})
	s.sub("PodsConnect", func(t *testing.T, s stage) { s.podsConnect(t, cluster, "shared") })
	s.sub("RayCannotReadTheCAKey", func(_ *testing.T, s stage) {
		for _, pod := range pods {
			s.cannotReadCAKey(cluster, pod)
		}
	})
	s.sub("Isolation", func(_ *testing.T, s stage) {
		kubeRaysLabel := map[string]string{names.LabelComponent: names.KubeRayOperator}
		inside, outside, monitor := s.neighbour(s.Namespace, kubeRaysLabel), s.neighbour("neighbours", kubeRaysLabel), s.neighbour("monitoring", nil)
		s.running(inside, outside, monitor)
		s.reaches(worker, head, headPorts, headPorts) // So a refusal below is not a port that nothing listens on.
		s.reaches(head, worker, workerPorts, workerPorts)
		for _, stranger := range []*corev1.Pod{inside, outside, monitor} {
			s.reaches(stranger, head, headPorts, "")
			s.reaches(stranger, worker, workerPorts, "")
		}

		// Without the namespace's own policy, what is open on any cluster is open again.
		s.Delete(defaultDeny(s.Namespace))
		s.reaches(monitor, head, headPorts, "8080")
		s.reaches(monitor, worker, workerPorts, "8080")
		for _, stranger := range []*corev1.Pod{inside, outside} {
			s.reaches(stranger, head, headPorts, "")
			s.reaches(stranger, worker, workerPorts, "")
		}

		s.EditPolicy(policy, fixture.TrustNamespace)
		s.reaches(inside, head, headPorts, "8265 10001")
		s.reaches(outside, head, headPorts, "")
		s.reaches(inside, worker, workerPorts, "")
		s.grant(s.Namespace, "closed")
		notebook := s.notebook("closed", cluster.Name)
		s.runsATask(notebook, "")
		s.answersIn(notebook, "ALIVE", "ray list nodes")
		s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Network.TrustNamespace = false })
		s.reaches(inside, head, headPorts, "")
		s.Must(admin.Create(ctx, defaultDeny(s.Namespace)))
	})
	s.sub("TenantElsewhere", func(t *testing.T, s stage) { s.tenantElsewhere(t, cluster) })
	s.sub("RayJobByClusterSelector", func(_ *testing.T, s stage) {
		template := submitter()
		asOpenShiftWould(&template.Spec)
		s.succeeds(rayv1.RayJobSpec{ClusterSelector: map[string]string{names.LabelRayCluster: cluster.Name}, SubmitterPodTemplate: template})
	})
	s.sub("UsersWithCertificates", func(t *testing.T, s stage) { s.usersWithCertificates(t, cluster, worker) })
	s.sub("Plugin", func(_ *testing.T, s stage) { s.usePlugin(policy, cluster, worker) })
	s.sub("TraefiksOwnIngressProvider", func(_ *testing.T, s stage) {
		s.expose(policy, cluster, func(spec *v1alpha1.RayGuardPolicySpec) {
			fixture.Ingress(spec)
			traefiksOwnProvider(spec)
		})
	})
	s.sub("JobAndRelayThroughGateway", func(_ *testing.T, s stage) {
		s.expose(policy, cluster, func(spec *v1alpha1.RayGuardPolicySpec) { gateway(spec); fixture.Certificates(spec) })
		s.Is(cluster, ready, "True")
		s.submit(cluster, worker.Name)
		s.usesTheRelay(cluster, head)
	})
	s.sub("SharedProxyPassesNoCredential", func(t *testing.T, s stage) {
		// This head is a mirror in place of Ray.
		script, err := os.ReadFile(testdata("work", "mirror.py"))
		s.Must(err)
		mirror := s.Cluster("mirror", fixture.Groups(0), runnable, fixture.EveryPod(asOpenShiftWould), fixture.Param("dashboard-port", "9999"),
			fixture.Annotation("ray.io/overwrite-container-cmd", "true"), fixture.Head(func(pod *corev1.PodSpec) {
				listens := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(9999)}}, PeriodSeconds: 1, FailureThreshold: 60}
				pod.Containers[0].Command = []string{"python", "-c", string(script)}
				pod.Containers[0].ReadinessProbe = listens
				pod.Containers[0].LivenessProbe = listens
			}))
		s.Is(mirror, v1alpha1.ConditionDashboardAvailable, "True")
		address := s.resolve(s.Access(mirror).Status.DashboardURL)
		seen := s.answers("User-Agent: python-requests", "python get.py %s %s", address, s.editor)
		assert.Assert(t, !strings.Contains(seen, s.editor) && !strings.Contains(seen, "\nAuthorization") && !strings.Contains(seen, "Cookie"), seen)
	})
	s.sub("SampleForCodeFlare", func(t *testing.T, s stage) {
		s.expose(policy, cluster, func(spec *v1alpha1.RayGuardPolicySpec) { s.CodeFlareSample(spec); fixture.Ingress(spec) })
		s.Must(rolledOut(s.Namespace, names.Of(cluster).Proxy()))
		s.submit(cluster, worker.Name)
		certificate := s.usesTheRelay(cluster, head)
		s.podsConnect(t, cluster, "dedicated")
		s.pluginInAPod(cluster)

		// The SDK signs its own certificate.
		s.Must(put(laptop, "/tmp/sdk/ca.key", string(s.ca(cluster).KeyPEM)))
		s.sh(laptop, "cp %s/ca.crt /tmp/sdk/ && python %s/sdk_certificate.py /tmp/sdk", certificate, workDir)
		s.connects(cluster, "/tmp/sdk")

		other := s.Cluster("other", fixture.Suspended)
		address, foreign := strings.TrimPrefix(s.Access(cluster).Status.ClientURL, "ray://"), s.credentials(other)
		for _, own := range []string{"", foreign + "/tls.key " + foreign + "/tls.crt"} {
			assert.Assert(t, is.Contains(s.sh(laptop, "python %s/handshake.py %s %s/ca.crt %s", workDir, address, certificate, own), "refused"))
		}
	})
	s.neverRestarted(pods...)
}

// usesTheRelay runs a task with a user's certificate, whose folder it returns. A pod's certificate must fail.
func (s stage) usesTheRelay(cluster *rayv1.RayCluster, head *corev1.Pod) string {
	s.T.Helper()
	certificate := s.credentials(cluster)
	s.connects(cluster, certificate)
	s.podsKeyOpensNothing(cluster, head, certificate)
	return certificate
}

// expose changes the way in. It waits for the old one to close first, so that what then answers is the new one.
func (s stage) expose(policy *v1alpha1.RayGuardPolicy, cluster *rayv1.RayCluster, edit fixture.PolicyEdit) {
	s.T.Helper()
	address := s.dashboard(cluster)
	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Exposure.Ingress.ClassName, spec.Exposure.Gateway.DashboardListener = "none", "none"
	})
	s.answers("404 ", "python get.py %s", address)
	s.EditPolicy(policy, edit)
	s.answers("ray_version", "python get.py %s/api/version %s", address, s.editor)
	s.dashboard(cluster)
}

func (s stage) cannotReadCAKey(cluster *rayv1.RayCluster, pod *corev1.Pod) {
	s.T.Helper()
	// The lines that all P-256 keys share come first, and the last is short.
	needle := strings.Split(string(s.ca(cluster).KeyPEM), "\n")[2]
	for _, container := range pod.Spec.Containers {
		if container.Image != rayImage { // rayguard's image has no shell.
			assert.Assert(s.T, !slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == names.CAVolume }), container.Name)
			continue
		}
		output, err := run(needle, nil, kubectlPath(), "exec", "-i", "-n", pod.Namespace, pod.Name, "-c", container.Name, "--", "bash", "-c",
			`ls /etc/rayguard/*; grep rayguard /proc/mounts | cut -d' ' -f2; grep -rlsF -f /dev/stdin /etc /var/run/ /home /proc/1/environ; true`)
		s.Must(err)
		assert.Equal(s.T, strings.Join(strings.Fields(output), " "), "ca.crt tls.crt tls.key "+names.TLSMountPath, container.Name)
	}
}
