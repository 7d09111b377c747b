package integration

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gomodules.xyz/jsonpatch/v2"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func headPolicyOf(s *testenv.Env, cluster client.Object) *networkingv1.NetworkPolicy {
	s.T.Helper()
	return testenv.Get[networkingv1.NetworkPolicy](s, names.Of(cluster).HeadPolicy())
}

// slowHead is on a node, so after its deletion it stays until a kubelet, or the test, ends it.
func slowHead(s *testenv.Env, cluster *rayv1.RayCluster) *corev1.Pod {
	s.T.Helper()
	s.Access(cluster)
	s.KeepToken(cluster, "rays-own-token")
	head := fixture.Started(cluster, names.NodeHead, cluster.Name+"-head")
	head.Spec.NodeName = "node"
	s.Create(head)
	return head
}

// These need the real garbage collector and namespace controller.
func TestEndsOfAClusterAndOfAPolicy(t *testing.T) {
	p := ownPlatform(t, rayClusters())
	_, err := p.StartControllerManager()
	assert.NilError(t, err)
	p.operator, err = p.StartOperator(t.Context(), p.WebhookPort, nil, "--policy-grace-period=30s")
	assert.NilError(t, errors.Join(err, p.RegisterWebhooks(t.Context(), p.Certificate.CA.CertPEM)))
	admin := testenv.New(t, p.Client)
	admin.Policy() // The guards stay.
	clusterIsNoParent := func(s *testenv.Env, cluster *rayv1.RayCluster) {
		s.Eventually(func() error {
			return testenv.Expect("the cluster is an owner", metav1.GetControllerOf(headPolicyOf(s, cluster)) != nil, false)
		})
		p.settle(s.T.(*testing.T), 0)
	}

	for _, propagation := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan} {
		t.Run("PodsStayIsolated/"+string(propagation), func(t *testing.T) {
			s := p.env(t)
			s.Policy()
			cluster := s.Cluster("demo")
			head, isolating := slowHead(s, cluster), headPolicyOf(s, cluster)
			s.Must(s.Client.Delete(s.Ctx(), cluster, client.PropagationPolicy(propagation)))
			clusterIsNoParent(s, cluster)
			assert.Equal(t, headPolicyOf(s, cluster).UID, isolating.UID)
			s.Delete(head)
			s.Gone(isolating)
			s.Gone(&networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: names.Of(cluster).WorkersPolicy()}})
		})
	}
	t.Run("ClusterOfTheSameNameLeavesNoGap", func(t *testing.T) {
		s := p.env(t)
		s.Policy()
		first := s.Cluster("demo", fixture.Param("dashboard-port", "9265"))
		head, isolating := slowHead(s, first), headPolicyOf(s, first)
		s.Delete(first)
		second := s.Cluster("demo", fixture.HeadPorts(corev1.ContainerPort{Name: "serve", ContainerPort: 9265}))
		s.Eventually(func() error {
			return testenv.Expect("it is taken over", metav1.IsControlledBy(headPolicyOf(s, second), second), true)
		})
		assert.Equal(t, headPolicyOf(s, second).UID, isolating.UID)
		assert.Assert(t, !strings.Contains(openPorts(s, second)(), "9265"), "the old head's dashboard")
		s.Delete(head)
		eventuallyMatches(s, "1 source: 9265", openPorts(s, second))
	})
	t.Run("NamespaceIsDeleted", func(t *testing.T) {
		s := p.env(t)
		s.Policy()
		cluster := s.Cluster("demo")
		head, isolating := slowHead(s, cluster), headPolicyOf(s, cluster)
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
		s.Delete(namespace)
		s.Eventually(func() error { return testenv.Expect("finalizers", len(headPolicyOf(s, cluster).Finalizers), 1) })
		s.Delete(isolating) // As Kubernetes before 1.33 may, while the pod runs.
		p.waitIdle(t, 0)
		assert.Equal(t, headPolicyOf(s, cluster).UID, isolating.UID)
		s.Delete(head)
		s.Gone(isolating)
	})
	t.Run("OwnersFinalizerHoldsTheCluster", func(t *testing.T) {
		s := p.env(t)
		policy := s.Policy(fixture.TrustNamespace)
		cluster := s.Cluster("demo", func(c *rayv1.RayCluster) { c.Finalizers = []string{"example.com/backup"} })
		slowHead(s, cluster)
		s.Delete(cluster)
		eventuallyMatches(s, "1 source: 8265 10001$", openPorts(s, cluster))
		s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Network.TrustNamespace = false })
		eventuallyMatches(s, "8080 44217 44227$", openPorts(s, cluster))
		testenv.GetIn[corev1.Service](s, harness.OperatorNamespace, names.Of(cluster).DashboardLabel())
		s.Edit(cluster, func() { cluster.Finalizers = nil })
	})
	t.Run("PolicyIsReplaced", func(t *testing.T) {
		s := p.env(t)
		weaker := fixture.Policy(s.Namespace, fixture.NoTLS, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Network.Enabled = new(false) })
		weaker.Name = "z-weaker"
		s.Create(weaker)
		policy := s.Policy()
		cluster := s.Cluster("demo")
		s.Access(cluster)
		proxyKeys := testenv.GetIn[corev1.Secret](s, harness.OperatorNamespace, names.Policy(policy.Name).Proxy())
		isolating, ca := headPolicyOf(s, cluster), caOf(s, cluster)

		s.Delete(policy)
		s.Is(cluster, ready, "False/PolicyRemoved")
		s.Eventually(func() error {
			kept := testenv.GetIn[corev1.Secret](s, harness.OperatorNamespace, proxyKeys.Name)
			return testenv.Expect("the garbage collector has been there", kept.UID == proxyKeys.UID && metav1.GetControllerOf(kept) == nil, true)
		})
		assert.Assert(t, rayspec.HasCertificate(slowHead(s, cluster)), "a head that starts in between")
		policy = s.Policy()
		s.Is(cluster, ready, "False/HeadNotReady")
		s.Eventually(func() error {
			return testenv.Expect("the second owner", headPolicyOf(s, cluster).OwnerReferences[len(headPolicyOf(s, cluster).OwnerReferences)-1].UID, policy.UID)
		})
		assert.Equal(t, headPolicyOf(s, cluster).UID, isolating.UID)
		assert.Equal(t, caOf(s, cluster).UID, ca.UID)
		assert.DeepEqual(t, testenv.GetIn[corev1.Secret](s, harness.OperatorNamespace, proxyKeys.Name).Data, proxyKeys.Data)
	})
	t.Run("NamespaceLosesItsLabelForAMoment", func(t *testing.T) {
		s := p.env(t)
		namespace := testenv.GetIn[corev1.Namespace](s, "", s.Namespace)
		s.Edit(namespace, func() { namespace.Labels["guarded"] = "true" })
		s.Policy(func(spec *v1alpha1.RayGuardPolicySpec) { spec.NamespaceSelector.MatchLabels["guarded"] = "true" })
		cluster := s.Cluster("demo")
		owns(s, cluster, unexposed)
		keys := keysOf(s, cluster)
		s.Edit(namespace, func() { delete(namespace.Labels, "guarded") })
		s.Is(cluster, ready, "False/PolicyRemoved")
		s.Edit(namespace, func() { namespace.Labels["guarded"] = "true" })
		s.Is(cluster, ready, "False/HeadNotReady")
		assert.DeepEqual(t, keysOf(s, cluster), keys)
	})
}

func TestAuditFindsPodsWhoseClusterIsGone(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	cluster := s.Cluster("demo")
	s.Create(fixture.Started(cluster, names.NodeHead, "head"))
	s.Delete(cluster)
	p.pluginAs(t, s, "cluster-admin").gets(3, "demo: NotIsolated: .*its head pods.*its RayCluster is gone", "audit")
}

func TestEditsOfTheSpecDoNotChangeWhatARunningHeadDoes(t *testing.T) {
	s := withKubeRay(t).env(t)
	s.Policy(fixture.Dedicated, fixture.PlainDashboard, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Admission.NoRayToken = v1alpha1.AdmissionWarn })
	cluster := s.Cluster("demo", fixture.NoToken, fixture.Groups(0), fixture.Param("dashboard-port", "9265"))
	head := s.Pods(cluster, 1).Head()
	assert.Assert(t, head.Labels[names.LabelCommand] == "", "KubeRay's own command is taken for the owner's")
	s.Edit(cluster, func() {
		fixture.Param("dashboard-port", "9300")(cluster)
		fixture.HeadPorts(corev1.ContainerPort{Name: "serve", ContainerPort: 9265}, corev1.ContainerPort{Name: "marker", ContainerPort: 7000})(cluster)
		fixture.TokenMode(cluster)
	})
	findings := func() string { return fmt.Sprint(s.Access(cluster).Status.Findings) }
	eventuallyMatches(s, "NoRayToken .*running head started without.*PortBlocked .*7000", findings)
	assert.Assert(t, is.Regexp("^1 source:; 1 source: 9265; 1 source: 10001; 1 source: 8000;", openPorts(s, cluster)()))
	assert.Assert(t, !strings.Contains(fmt.Sprint(proxyOf(s, cluster).Spec.Template.Spec.Volumes), proxyconfig.RayTokenFile))

	s.Delete(head)
	eventuallyMatches(s, "^1 source:; 1 source: 9300; 1 source: 10001; 1 source: 9300; 1 source: 9265;", openPorts(s, cluster))
}

func TestHeadWithItsOwnCommandIsTestedBeforeItsClientPortOpens(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy(fixture.Certificates)
	withHead := func(name string, start func(*httptest.Server, *tls.Config)) (*rayv1.RayCluster, *networkingv1.NetworkPolicy) {
		server := httptest.NewUnstartedServer(http.NotFoundHandler())
		server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
		t.Cleanup(server.Close)
		port := server.Listener.Addr().(*net.TCPAddr).Port
		cluster := s.Cluster(name, fixture.Command("source ./setup.sh"), fixture.Param("ray-client-server-port", fmt.Sprint(port)))
		head := fixture.Started(cluster, names.NodeHead, name)
		s.Create(head)
		s.Is(cluster, tlsActive, "Unknown/TLSUntested")
		clientPolicy := &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: names.Of(cluster).Client()}}
		s.Gone(clientPolicy)
		dir, _, err := p.IssueCert(s.Ctx(), head)
		s.Must(err)
		start(server, tlsFrom(s, dir))
		s.Must(p.MarkRunning(s.Ctx(), head))
		setHeadReady(s, cluster, metav1.ConditionTrue)
		return cluster, clientPolicy
	}
	unencrypted, closed := withHead("plain", func(server *httptest.Server, _ *tls.Config) {
		server.Config.Protocols = new(http.Protocols)
		server.Config.Protocols.SetUnencryptedHTTP2(true)
		server.Start()
	})
	s.Is(unencrypted, tlsActive, "False/TLSRefused")
	s.Gone(closed)
	p.pluginAs(t, s, "cluster-admin").gets(3, "plain: NoTLS", "audit")

	encrypted, open := withHead("encrypted", func(server *httptest.Server, issued *tls.Config) {
		server.EnableHTTP2 = true
		server.TLS = &tls.Config{Certificates: issued.Certificates, ClientAuth: tls.RequireAnyClientCert}
		server.StartTLS()
	})
	s.Is(encrypted, tlsActive, "True/Encrypted")
	selected := testenv.Get[networkingv1.NetworkPolicy](s, open.Name).Spec.PodSelector
	assert.Assert(t, reach.Matches(&selected, s.Pods(encrypted, 1).Head().Labels))
}

func TestWhatOpensAClusterIsNamedHoweverItCameAbout(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy()
	cluster, auditor := s.Cluster("demo"), p.pluginAs(t, s, "cluster-admin")
	head := newPod(s, cluster, names.NodeHead, "head")

	s.Create(fixture.NetworkPolicy(s.Namespace, "debugging", "{podSelector: {matchLabels: {debug: 'true'}}, ingress: [{}]}"))
	p.settle(t, 0)
	s.Is(cluster, isolated, "True")
	s.Edit(head, func() { head.Labels["debug"] = "true" })
	assert.Assert(t, is.Contains(s.Is(cluster, isolated, "False/OpenedByOtherPolicy").Message, "debugging"))
	s.Edit(head, func() { delete(head.Labels, "debug") })
	s.Is(cluster, isolated, "True")

	lookalike := fixture.NetworkPolicy(s.Namespace, "lookalike", `{podSelector: {}, ingress: [{ports: [{port: 8265}], from: [{
		namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [team-b]}]},
		podSelector: {matchLabels: {app.kubernetes.io/component: kuberay-operator}}}]}]}`)
	s.Create(lookalike)
	s.Is(cluster, isolated, "False/OpenedByOtherPolicy")
	auditor.gets(3, "demo: NotIsolated: the NetworkPolicy lookalike", "audit")
	s.Delete(lookalike)

	// With a command of its own and no tested head, a cluster has no policy for its client port.
	scripted := s.Cluster("scripted", fixture.Command("./start.sh"))
	impostor := fixture.NetworkPolicy(s.Namespace, names.Of(scripted).Client(), "{podSelector: {matchLabels: {ray.io/cluster: scripted}}, ingress: [{}]}")
	impostor.Labels = names.Of(scripted).Labels()
	impostor.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: head.Name, UID: head.UID, Controller: new(true)}}
	s.Create(impostor)
	assert.Assert(t, is.Contains(s.Is(scripted, isolated, "False/OpenedByOtherPolicy").Message, impostor.Name))
	auditor.gets(3, "scripted: NotIsolated: the NetworkPolicy "+impostor.Name, "audit")

	mutateWrites(s, p, "networkpolicies", func(admission.Request) admission.Response {
		return admission.Patched("", jsonpatch.NewOperation("add", "/spec/ingress/-", networkingv1.NetworkPolicyIngressRule{}))
	})
	s.Eventually(func() error {
		trial := fixture.NetworkPolicy(s.Namespace, "trial", "ingress: [{}]")
		return errors.Join(s.Client.Create(s.Ctx(), trial, client.DryRunAll), testenv.Expect("rules", len(trial.Spec.Ingress), 2))
	})
	changed := s.Cluster("changed")
	s.Is(changed, isolated, "False/ChangedByAdmission")
	auditor.gets(3, "changed: NotIsolated: the NetworkPolicy "+names.Of(changed).HeadPolicy(), "audit")
}
