package integration

import (
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func waiting(name, reason, message string) corev1.ContainerStatus {
	return corev1.ContainerStatus{Name: name, Image: "ray:typo", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}}
}

func crashed(name, reason string, code int32) corev1.ContainerStatus {
	status := waiting(name, "CrashLoopBackOff", "back-off 10s")
	status.RestartCount = 1
	status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: reason, ExitCode: code, Message: `exec: "bsh": not found`}
	return status
}

// KubeRay and the API server's admission are real here. The test says what a kubelet or the scheduler would.
func TestStatusNamesTheCauseInItsFirstLine(t *testing.T) {
	p := withKubeRay(t)
	s := p.env(t)
	s.Policy()
	viewer := p.pluginAs(t, s, viewerRole)
	says := func(s *testenv.Env, cluster *rayv1.RayCluster, cause string) {
		t.Helper()
		eventuallyMatches(s, `^\S+: [^\n]*`+cause, func() string { return viewer.Run(t.Context(), "status", cluster.Name, "-n", s.Namespace).Stdout })
	}
	with := func(containers ...corev1.ContainerStatus) corev1.PodStatus {
		return corev1.PodStatus{Phase: corev1.PodPending, ContainerStatuses: containers}
	}
	cluster := s.Cluster("demo", fixture.Autoscaling(""))
	pods := s.Pods(cluster, 2)
	for cause, status := range map[string]corev1.PodStatus{
		"the image ray:typo of the container ray cannot be pulled":  with(waiting("ray", "ErrImagePull", "")),
		"ImagePullBackOff: the image ray:typo of the container log": with(waiting("log", "InvalidImageName", "")),
		"OOMKilled: the container ray ran out of memory":            with(crashed("ray", "OOMKilled", 137)),
		"the container ray ends with the exit code 2":               with(crashed("ray", "Error", 2)),
		`cannot be started: exec: "bsh"`:                            with(crashed("ray", "StartError", 128)),
		`secret "hf" not found`:                                     with(waiting("ray", "CreateContainerConfigError", `secret "hf" not found`)),
		"the container download ends with the exit code 1":          {InitContainerStatuses: []corev1.ContainerStatus{crashed("download", "Error", 1)}},
		"Unschedulable: 0/3 nodes are available: 3 Insufficient cpu": {Conditions: []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable", Message: "0/3 nodes are available: 3 Insufficient cpu. preemption: none",
		}}},
	} {
		s.EditStatus(pods[0], func() {
			status.QOSClass, status.Phase = pods[0].Status.QOSClass, corev1.PodPending
			pods[0].Status = status
		})
		says(s, cluster, cause)
	}
	s.Must(p.MarkRunning(t.Context(), pods[0]))
	s.EditStatus(pods[1], func() {
		pods[1].Status.ContainerStatuses = with(waiting("ray", "ImagePullBackOff", "")).ContainerStatuses
	})
	says(s, cluster, "A worker does not start.*ray:typo")
	s.Create(fixture.NetworkPolicy(s.Namespace, "deny", "{policyTypes: [Egress], egress: [{ports: [{port: 53, protocol: UDP}]}]}"))
	says(s, cluster, "the NetworkPolicy deny keeps the workers from reaching the head")
	s.Edit(cluster, func() { fixture.Suspended(cluster) })
	says(s, cluster, "is suspended")

	says(s, s.Cluster("rejected", fixture.Env("REDIS_USERNAME", "ray")), "KubeRay refuses this: cannot set redis username")
	says(s, s.Cluster("half", fixture.Head(func(pod *corev1.PodSpec) {
		pod.Containers[0].Env = []corev1.EnvVar{{Name: rayspec.EnvUseTLS, Value: "1"}}
	})), "not in the group workers")

	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "team"}}
	quota.Spec.Hard = corev1.ResourceList{"pods": resource.MustParse("1")}
	s.Create(quota)
	s.EditStatus(quota, func() { quota.Status = corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: quota.Spec.Hard} })
	says(s, s.Cluster("full"), "exceeded quota: team, requested: pods=1, limited: pods=1")
	s.Delete(quota)
	namespace := testenv.GetIn[corev1.Namespace](s, "", s.Namespace)
	s.Edit(namespace, func() { namespace.Labels["pod-security.kubernetes.io/enforce"] = "restricted" })
	says(s, s.Cluster("unrestricted"), `violates PodSecurity "restricted`)
}

func TestAuditAndCheckForAViewer(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	policy := s.Policy()
	cluster := s.Cluster("demo", fixture.HeadPorts(corev1.ContainerPort{Name: "serve", ContainerPort: 8000}))
	s.Is(cluster, tlsActive, "True")
	s.Create(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "like-view"}, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"", "ray.io", "networking.k8s.io", "rayguard.io"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}},
	}})
	viewer := p.pluginAs(t, s, "like-view")
	viewer.gets(0, "note: NotChecked: you may not list HTTPRoutes", "audit")
	viewer.gets(0, `under the policy \(assumed`, "check")

	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Network.Peers.Serve = v1alpha1.PeerList{{NamespaceSelector: &metav1.LabelSelector{}}}
	})
	eventuallyMatches(s, "demo: ServeOpen: pods of every namespace", func() string { return viewer.Run(t.Context(), "audit").Stdout })
	viewer.gets(3, "remove network.peers.serve", "audit")
}

func TestSuspendedServiceKeepsItsOriginsAndTakesKeys(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy(fixture.Ingress)
	service := fixture.Service(s.Namespace, "chat", "")
	service.Annotations = map[string]string{rayspec.AnnotationPublish: "serve", rayspec.AnnotationCORSOrigins: "https://shop.example"}
	s.Create(service)
	keysWork(s)
	created := p.pluginAs(t, s, "cluster-admin").gets(0, "has no cluster now", "key", "create", "acme", "--service", "--for", "rayservice/chat")
	target := names.Target{Namespace: s.Namespace, Resource: names.RayServices, Name: service.Name}
	site := testenv.GetIn[v1alpha1.RayGuardSite](s, harness.OperatorNamespace, target.AddressLabel("serve"))
	app, secret := caller{s, p.proxyFor(s, echoHead{}, true), site.Status.URL}, strings.Split(created.Stdout, "'")[1]
	app.gets(503, "GET", "/", secret)
	assert.Equal(t, app.do("GET", "/", secret, "Origin", "https://shop.example").Header.Get("Access-Control-Allow-Origin"), "https://shop.example")
}
