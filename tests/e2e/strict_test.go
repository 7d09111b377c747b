//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/testenv"
)

func at(address string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: address}, Status: corev1.PodStatus{PodIP: address}}
}

// TestRayServiceSurvivesAnUpgrade has the RayService under this sample.
// withTool publishes tool.py from a container of the head.
func withTool(s stage) fixture.Edit {
	script, err := os.ReadFile(testdata("work", "tool.py"))
	s.Must(err)
	return func(c *rayv1.RayCluster) {
		fixture.Annotation(rayspec.AnnotationPublish, "tool")(c)
		head := &c.Spec.HeadGroupSpec.Template.Spec
		head.Containers = append(head.Containers, corev1.Container{
			Name: "tool", Image: rayImage, Command: []string{"python", "-c", string(script)},
			Ports: []corev1.ContainerPort{{Name: "tool", ContainerPort: 7000}},
		})
	}
}

func TestStrictSample(t *testing.T) {
	inParallel(t)
	s := newStage(t)
	defer s.saveLogs()
	policy := s.Policy(fixture.Ingress, s.Strict)
	script, err := os.ReadFile(testdata("work", "capture.py"))
	s.Must(err)
	cluster := s.Cluster("demo", runnable, fixture.Autoscaling(""), withTool(s), fromZero(rayv1.AutoscalerVersionV2), fixture.Head(func(pod *corev1.PodSpec) {
		pod.Containers = append(pod.Containers, corev1.Container{
			Name: "capture", Image: rayImage, Command: []string{"python", "-c", string(script), "/tmp/capture"},
			SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(0)), Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"NET_RAW"}}},
		})
	}))
	head := s.up(cluster, 1).Head()
	s.Is(cluster, ready, "True")
	s.submit(cluster, "demo-workers-worker-")
	keepWorkers := func(s stage, count int32) {
		s.Edit(cluster, func() { cluster.Spec.WorkerGroupSpecs[0].MinReplicas = &count })
	}
	keepWorkers(s, 1)
	worker, address := s.Pods(cluster, 2)[1], s.dashboard(cluster)

	s.sub("Client", func(_ *testing.T, s stage) {
		s.grant(s.Namespace, "notebook")
		s.runsATask(s.notebook("notebook", cluster.Name), "")
		s.reaches(laptop, head, headPorts+" 8264", "")
	})

	s.sub("HiddenSecrets", func(_ *testing.T, s stage) {
		s.rayJob(address, `submit --no-wait --runtime-env-json '{"env_vars": {"KEY": "only-for-users"}}' -- true`)
		s.answers("only-for-users", "python get.py %s/api/jobs/ %s", address, s.editor)
		viewer := s.User("viewer", "view")
		s.answers(`"KEY": "(hidden)"`, "python get.py %s/api/jobs/ %s", address, viewer)

		s.rayJob(address, "submit --submission-id greeting -- echo printed-by-the-job")
		const readLog = "python get.py '%s/api/v0/logs/file?node_ip=%s&filename=%s' %s"
		s.answers("only-for-users", readLog, address, head.Status.PodIP, "runtime_env_agent.log", s.editor)
		s.answers("403 This log is hidden", readLog, address, head.Status.PodIP, "runtime_env_agent.log", viewer)
		s.answers("printed-by-the-job", readLog, address, head.Status.PodIP, "job-driver-greeting.log", viewer)
	})

	s.sub("EarlyAnswerAndRedirect", func(_ *testing.T, s stage) {
		status := s.Access(cluster).Status
		s.Must(put(laptop, "/tmp/proxy-ca.crt", status.CABundle))
		s.answers("received 1000000, the redirect stayed with the tool", "python tool.py %s%stool/ %s /tmp/proxy-ca.crt", status.InternalURL, proxyconfig.AppsPrefix, s.editor)
	})

	s.sub("NothingPlainFromTheProxy", func(t *testing.T, s stage) {
		capture := head.DeepCopy()
		capture.Spec.Containers = []corev1.Container{{Name: "capture"}}
		s.answers("200 ", "python get.py %s/api/version?from-the-proxy %s", address, s.editor)
		s.sh(worker, `python -c "import requests; requests.get('http://%s:8265/api/version?from-a-worker')"`, head.Status.PodIP)
		s.Eventually(func() error { // So the capture does show a plain request, and has got past the proxy's.
			_, err := in(capture, "", "grep -q from-a-worker /tmp/capture")
			return err
		})
		assert.Equal(t, s.sh(capture, "grep -c -e from-the-proxy -e only-for-users -e %s /tmp/capture; true", fixture.Domain), "0\n")
	})

	s.sub("Egress", func(t *testing.T, s stage) {
		traefik := at(testenv.GetIn[corev1.Service](s.Env, traefikNamespace, "traefik").Spec.ClusterIP)
		api := at(testenv.GetIn[corev1.Service](s.Env, metav1.NamespaceDefault, "kubernetes").Spec.ClusterIP)
		s.reaches(laptop, traefik, "443", "443")
		s.reaches(worker, traefik, "443", "")
		s.reaches(head, api, "443", "443")
		s.reaches(worker, api, "443", "")
		host, port, given := strings.Cut(os.Getenv("INTERNET_ADDRESS"), ":")
		assert.Assert(t, given, "set INTERNET_ADDRESS to the IPv4 address and port of a server of yours outside the private ranges")
		s.reaches(worker, at(host), port, port)
	})

	s.sub("JobStaysInsideItsCluster", func(_ *testing.T, s stage) {
		keepWorkers(s, 0)
		s.staysInside(cluster, "the job has no token")
	})
	s.sub("RayJob", func(_ *testing.T, s stage) {
		s.Delete(cluster)
		s.succeeds(rayv1.RayJobSpec{
			RayClusterSpec: &fixture.Cluster("", "", fixture.Groups(0), runnable).Spec, ShutdownAfterJobFinishes: true, SubmitterPodTemplate: submitter(),
		})
		s.PolicyIs(policy, ready, "True")
		s.resolve("https://" + names.Target{Namespace: s.Namespace, Resource: names.RayJobs, Name: "job"}.AddressLabel("") + "." + fixture.Domain)
		link := s.resolve(policy.Status.HomeURL) + "/go/" + s.Namespace + "/rayjob/job"
		s.answers("kubectl logs job/job", `python -c "import requests; h = {'Authorization': 'Bearer %s'}; print(requests.get(requests.get('%s', headers=h).url, headers=h).text)"`, s.editor, link)
	})
}
