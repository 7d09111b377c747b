package integration

import (
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/tunnel"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func workload(s *testenv.Env, name string) *unstructured.Unstructured {
	s.T.Helper()
	objects, err := harness.ReadObjects(filepath.Join(harness.Root(), "tests", "testdata", "workloads.yaml"))
	s.Must(err)
	obj := objects[slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetName() == name })]
	obj.SetNamespace(s.Namespace)
	if head, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "headGroupSpec"); head != nil && head.(map[string]any)["rayStartParams"] == nil {
		head.(map[string]any)["rayStartParams"] = map[string]any{} // Older CRDs demand it.
	}
	return obj
}

func eventuallyMatches(s *testenv.Env, pattern string, text func() string) {
	s.T.Helper()
	s.Eventually(func() error {
		got := text()
		return testenv.Expect(got+"\nmatches "+pattern, is.Regexp(pattern, got)().Success(), true)
	})
}

// openPorts describes the head's rules for one source or for anyone, as "1 source: 6006; 0 source: 8000".
func openPorts(s *testenv.Env, cluster client.Object) func() string {
	return func() string {
		var rules []string
		for _, rule := range testenv.Get[networkingv1.NetworkPolicy](s, names.Of(cluster).HeadPolicy()).Spec.Ingress {
			text := fmt.Sprint(len(rule.From), " source:")
			for _, port := range rule.Ports {
				text += " " + port.Port.String()
			}
			rules = append(rules, text)
		}
		return strings.Join(rules, "; ")
	}
}

func TestFindingsAreShownAndCanBeMended(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	owner, cluster := p.pluginAs(t, s, "cluster-admin"), workload(s, "sidecars")
	s.Create(cluster, workload(s, "pipeline"))
	head := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "head", Labels: map[string]string{names.LabelRayCluster: "sidecars", names.LabelRayNodeType: names.NodeHead}}}
	head.Spec.Containers = []corev1.Container{{Name: "head", Image: "ray"}}
	s.Create(head)
	owner.gets(3, "CallerBlocked: the Pod [^ ]*/pipeline.*note: PortBlocked.*6006.*note: RestartRequired.*callers and scrapers elsewhere were not checked", "check", "sidecars")
	owner.gets(1, "has no typo", "check", "typo")

	policy := s.Policy(fixture.Ingress, fixture.NoTokenNeeded) // The cluster is older than the policy.
	findings := func() string { return fmt.Sprint(s.Access(cluster).Status.Findings) }
	eventuallyMatches(s, `^\[\{PortBlocked .*6006.*8081.*rayguard.io/open-ports[^}]*\}\]$`, findings)
	owner.gets(3, "Finding +PortBlocked", "status", "sidecars")
	annotate := func(value string) error {
		return harness.Edit(s.Ctx(), s.Client, cluster, func() { cluster.SetAnnotations(map[string]string{rayspec.AnnotationOpenPorts: value}) })
	}
	assert.ErrorContains(t, annotate("6006, 8265"), `metadata.annotations[rayguard.io/open-ports]: Invalid value: "8265"`)
	s.Must(annotate("6006, 8081=anyone"))
	eventuallyMatches(s, `^\[\]$`, findings)
	eventuallyMatches(s, "; 1 source: 6006; 0 source: 8081;", openPorts(s, cluster))
	s.Eventually(func() error { return testenv.Expect("events", eventsWith(s, "Findings"), 1) })

	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Admission.OpenPorts, spec.Network.Peers.Dashboard = v1alpha1.AdmissionRefuse, v1alpha1.PeerList{{PodSelector: &metav1.LabelSelector{}}, {PodSelector: &metav1.LabelSelector{}}}
	})
	eventuallyMatches(s, "OpenPorts .*admission.openPorts.*PortBlocked .*ask an admin", findings)
	eventuallyMatches(s, "^1 source:; 2 source: 8265;", openPorts(s, cluster))
	assert.Assert(t, is.Contains(s.Is(cluster, isolated, "True").Message, "network.peers.dashboard"))
}

func TestAdminCanExemptAClusterAndLabelItsProxy(t *testing.T) {
	s := plain(t).env(t)
	policy := s.Policy(fixture.Ingress, fixture.Dedicated)
	assert.ErrorContains(t, s.Client.Create(s.Ctx(), workload(s, "leftover")), "RAY_USE_TLS, RAY_TLS_SERVER_CERT, RAY_TLS_SERVER_KEY, RAY_TLS_CA_CERT")
	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Admission.TLSOff, spec.Dashboard.PriorityClassName = v1alpha1.AdmissionAllow, "high"
		spec.Dashboard.Labels, spec.Dashboard.Annotations = map[string]string{"example.com/cost": "ml"}, map[string]string{"example.com/owner": "platform"}
	})
	cluster := s.Cluster("demo", fixture.Env("RAY_USE_TLS", "0"))
	s.Is(cluster, tlsActive, "False/TLSExempt")
	s.Is(cluster, ready, "False/HeadNotReady")
	proxy := func() *appsv1.Deployment { return proxyOf(s, cluster) }
	marks := func() string {
		d := proxy()
		return fmt.Sprint(d.Labels["example.com/cost"], ",", d.Spec.Template.Labels["example.com/cost"], ",", d.Annotations["example.com/owner"], ",",
			d.Spec.Template.Annotations["example.com/owner"], ",", d.Spec.Template.Spec.PriorityClassName, ",", d.Labels["theirs"])
	}
	eventuallyMatches(s, "^ml,ml,platform,platform,high,$", marks)
	edited := proxy()
	s.Edit(edited, func() { edited.Labels["theirs"] = "kept" })
	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Dashboard = v1alpha1.Dashboard{Proxy: v1alpha1.ProxyDedicated}
	})
	eventuallyMatches(s, "^,,,,,kept$", marks)
	assert.ErrorContains(t, harness.Edit(s.Ctx(), s.Client, policy, func() { policy.Spec.Dashboard.Labels = map[string]string{names.LabelRayCluster: "demo"} }), "spec.dashboard.labels[ray.io/cluster]")
}

func TestOwnedClusterFollowsItsOwnersAnnotationsAndServeConfig(t *testing.T) {
	s := plain(t).env(t)
	s.Policy(fixture.Ingress, onAnyKubeRay)
	service := servedBy(s, "served")
	cluster := s.Cluster("served", fixture.Annotation(rayspec.AnnotationOpenPorts, "7000"), func(c *rayv1.RayCluster) {
		c.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(service, rayv1.GroupVersion.WithKind("RayService"))}
	})
	s.Edit(service, func() {
		service.Annotations = map[string]string{rayspec.AnnotationOpenPorts: "6006", rayspec.AnnotationTLSHosts: "*.nodes.example", rayspec.AnnotationTLSContainers: "agent"}
		service.Spec.ServeConfigV2 = "http_options: {port: 8001}\ngrpc_options: {grpc_servicer_functions: [a]}"
	})
	eventuallyMatches(s, "; 1 source: 6006;.*1 source: 8000 8001 9000;", openPorts(s, cluster))
	pod := fixture.Pod(cluster, names.NodeWorker, "worker")
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "agent", Image: "agent"}, corev1.Container{Name: "injected", Image: pod.Spec.Containers[0].Image})
	s.Create(pod)
	assert.Assert(t, slices.Contains(pod.Spec.InitContainers[0].Args, "--host=*.nodes.example"))
	assert.Assert(t, rayspec.ContainerTLS(&pod.Spec.Containers[1]) == rayspec.TLSOwn && rayspec.ContainerTLS(&pod.Spec.Containers[2]) == rayspec.TLSUnset)
	s.Edit(service, func() { service.Annotations = nil })
	eventuallyMatches(s, "^1 source:; 1 source: 8264;", openPorts(s, cluster))
}

func TestOtherPoliciesAreNamedByTheConditionAndByAudit(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy(fixture.Ingress, fixture.Certificates)
	owner, cluster := p.pluginAs(t, s, "cluster-admin"), s.Cluster("demo")
	s.Is(cluster, isolated, "True")
	owner.gets(0, "note: ClientPortOpen.*client.expose.*Findings: 0", "audit")

	other := workload(s, "let-ci-in")
	s.Create(other)
	assert.Assert(t, is.Contains(s.Is(cluster, isolated, "False/OpenedByOtherPolicy").Message, "let-ci-in"))
	s.Is(cluster, ready, "False/OpenedByOtherPolicy")
	owner.gets(3, `"findings": \[\s+\{[^}]*"kind": "NotIsolated",\s+"object": "NetworkPolicy/let-ci-in"[^}]*"remedy": "give its callers the label`, "audit", "-o", "json")

	typed := testenv.Get[networkingv1.NetworkPolicy](s, other.GetName())
	s.Edit(typed, func() {
		typed.Labels = names.Of(cluster).Labels() // Which hide nothing.
		typed.Spec.Ingress[0].From = []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{}}}
	})
	eventuallyMatches(s, "let-ci-in lets pods of this namespace reach the dashboard", func() string { return s.Is(cluster, isolated, "True").Message })
	owner.gets(0, "note: OpenToNamespace: the NetworkPolicy let-ci-in", "audit")

	s.Create(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "demo-head-svc"}, Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "victim.example"}})
	owner.gets(3, "MisdirectsKubeRay: its head Service demo-head-svc is an alias of victim.example", "audit")
}

// No network plugin runs here, so a port that listens is one that is not blocked. make e2e has the real thing.
func TestIsolationIsTestedOnceForEachHead(t *testing.T) {
	p := ownPlatform(t, rayClusters())
	p.start(t, "POD_IP=192.0.2.1", "NODE_IP=192.0.2.2")
	s := p.env(t)
	s.Policy()
	var connections, received atomic.Int32
	withHead := func(name string, listens bool, edits ...fixture.Edit) *rayv1.RayCluster {
		port := harness.FreePort()
		if listens {
			listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", harness.Loopback(port))
			s.Must(err)
			go tunnel.Accept(t.Context(), listener, func(conn net.Conn) {
				defer conn.Close()
				connections.Add(1)
				count, _ := conn.Read(make([]byte, 1))
				received.Add(int32(count))
			})
		}
		cluster := s.Cluster(name, append(edits, fixture.Param("port", fmt.Sprint(port)))...)
		s.Must(p.MarkRunning(s.Ctx(), newPod(s, cluster, names.NodeHead, name)))
		setHeadReady(s, cluster, metav1.ConditionTrue)
		return cluster
	}
	onHost := withHead("host", true, fixture.EveryPod(func(pod *corev1.PodSpec) { pod.HostNetwork = true }))
	open, blocked := withHead("open", true), withHead("blocked", false)
	dualStack := withHead("dual-stack", true)
	head := s.Pods(dualStack, 1).Head()
	s.EditStatus(head, func() { // Its port listens only at the second address.
		head.Status.PodIP = "::1"
		head.Status.PodIPs = []corev1.PodIP{{IP: "::1"}, {IP: "127.0.0.1"}}
	})
	s.Is(dualStack, isolated, "False/NotEnforced")
	assert.Assert(t, is.Contains(s.Is(open, isolated, "False/NotEnforced").Message, "restart the operator"))
	eventuallyMatches(s, "test connection from the operator was blocked", func() string { return s.Is(blocked, isolated, "True").Message })
	p.pluginAs(t, s, "cluster-admin").gets(3, "open: NotIsolated: NetworkPolicies are not enforced", "audit")
	assert.Assert(t, p.settle(t, 0).Sum("rayguard_clusters", `condition="NetworkIsolated"`, `reason="NotEnforced"`) == 2)
	assert.Assert(t, connections.Load() == 2 && received.Load() == 0 && s.Access(onHost).Status.IsolationTest == "")
}

func TestRayCronJobsAreValidated(t *testing.T) {
	p := ownPlatform(t, harness.API{Module: harness.KubeRayModule, Files: []string{"config/crd/bases/ray.io_raycronjobs.yaml"}})
	p.start(t)
	s := p.env(t)
	s.Policy()
	cron := &rayv1.RayCronJob{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "nightly"}, Spec: rayv1.RayCronJobSpec{Schedule: "0 0 * * *"}}
	cron.Spec.JobTemplate.Spec.RayClusterSpec = &fixture.Cluster("", "", enableIngress).Spec
	eventuallyMatches(s, "spec.jobTemplate.spec.rayClusterSpec.headGroupSpec.enableIngress: Forbidden", func() string {
		return fmt.Sprint(s.Client.Create(s.Ctx(), cron.DeepCopy(), client.DryRunAll))
	})
}
