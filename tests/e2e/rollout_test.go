//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/testenv"
)

// One cluster has the sidecars, the DNS names and the Ingress of tests/testdata/workloads.yaml.
func TestWorkloadsThatNeedMoreThanTheDefaults(t *testing.T) {
	inParallel(t)
	s := newStage(t)
	defer s.saveLogs()
	s.Policy(fixture.Ingress, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Admission.EnableIngress = v1alpha1.AdmissionWarn })
	domain := "nodes." + s.Namespace + ".svc.cluster.local"
	s.Create(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "nodes"}, Spec: corev1.ServiceSpec{
		ClusterIP: corev1.ClusterIPNone, PublishNotReadyAddresses: true, Selector: map[string]string{"ray.io/cluster": "demo"},
	}})
	sidecar := func(name, command string, ports ...corev1.ContainerPort) corev1.Container {
		return corev1.Container{Name: name, Image: rayImage, Command: []string{"bash", "-c", command}, Ports: ports}
	}
	cluster := s.Cluster("demo", fixture.Groups(0), runnable, fixture.Param("node-ip-address", "$(hostname)."+domain), fixture.Annotation(rayspec.AnnotationTLSHosts, "*."+domain),
		func(c *rayv1.RayCluster) { c.Spec.HeadGroupSpec.EnableIngress = new(true) },
		fixture.Head(func(pod *corev1.PodSpec) {
			pod.Hostname, pod.Subdomain = "head", "nodes"
			pod.Containers = append(pod.Containers,
				sidecar("driver", "sleep infinity"),
				sidecar("gate", "python -m http.server 6006 & python -m http.server 8081",
					corev1.ContainerPort{Name: "tensorboard", ContainerPort: 6006}, corev1.ContainerPort{Name: "gate", ContainerPort: 8081}))
		}))
	inside := s.neighbour(s.Namespace, nil)
	head := s.up(cluster, 1).Head()
	s.running(inside)

	s.Eventually(func() error {
		_, err := kubectl("exec", "-n", s.Namespace, head.Name, "-c", "driver", "--", "ray", "health-check", "--address", "127.0.0.1:6379")
		return err
	})
	assert.Assert(t, is.Contains(s.sh(head, `python -c "import ray; ray.init('auto'); print(ray.get(ray.remote(ray.util.get_node_ip_address).remote()))"`), "head."+domain))

	const ports = "6006 8081 8265"
	s.reaches(head, head, ports, ports)
	s.reaches(inside, head, ports, "")
	assert.Assert(t, is.Regexp(`EnableIngress.*PortBlocked.*6006.*8081`, fmt.Sprint(s.Access(cluster).Status.Findings)))
	s.Edit(cluster, func() { cluster.Annotations[rayspec.AnnotationOpenPorts] = "6006, 8081=anyone" })
	s.reaches(inside, head, ports, "6006 8081")
	s.reaches(laptop, head, ports, "8081")

	// KubeRay's Ingress leads to the dashboard from the router's namespace, which is no more admitted than the laptop.
	testenv.Get[networkingv1.Ingress](s.Env, "demo-head-ingress")
	besideRouter := s.neighbour(traefikNamespace, nil)
	s.running(besideRouter)
	s.reaches(besideRouter, head, ports, "8081")

	s.Eventually(func() error {
		return testenv.Expect("the test", s.Access(cluster).Status.IsolationTest, v1alpha1.IsolationBlocked)
	})
	s.Is(cluster, ready, "True")

	s.sub("ClustersThatTrustEachOther", func(t *testing.T, s stage) {
		trainer := s.Cluster("trainer", fixture.Groups(0), runnable, fixture.Annotation(rayspec.AnnotationTrustClusters, cluster.Name))
		third := s.Cluster("third", fixture.Groups(0), runnable, withoutRay)
		trainersHead, thirdsHead := s.up(trainer, 1).Head(), s.up(third, 1).Head()
		// Each listens on a port that the kernel picks.
		listen := func(pod *corev1.Pod) string {
			s.sh(pod, "setsid python -u -m http.server 0 >/tmp/listening 2>&1 &")
			output := s.sh(pod, `timeout 60 bash -c "until grep port /tmp/listening; do sleep 0.2; done"`)
			return regexp.MustCompile(`port (\d+)`).FindStringSubmatch(output)[1]
		}
		port, trainersPort := listen(head), listen(trainersHead)
		s.reaches(trainersHead, head, port, "")

		s.Edit(cluster, func() { cluster.Annotations[rayspec.AnnotationTrustClusters] = trainer.Name })

		s.reaches(trainersHead, head, port, port)
		s.reaches(head, trainersHead, trainersPort, trainersPort)
		assert.Check(t, is.Contains(s.sh(head, "RAY_API_SERVER_ADDRESS=http://trainer-head-svc:8265 ray job submit -- true"), "succeeded"))
		s.reaches(thirdsHead, head, port, "")
		s.reaches(thirdsHead, trainersHead, trainersPort, "")
		s.Is(cluster, ready, "True")

		s.Edit(cluster, func() { delete(cluster.Annotations, rayspec.AnnotationTrustClusters) })
		s.reaches(trainersHead, head, port, "")
	})
}

// withoutRay saves the CPU of a head that is only a source of connections.
func withoutRay(c *rayv1.RayCluster) {
	fixture.Annotation("ray.io/overwrite-container-cmd", "true")(c)
	head := rayspec.Head(&c.Spec).Ray()
	head.Command = []string{"sleep", "infinity"}
	head.ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}}}
	head.LivenessProbe = head.ReadinessProbe
}
