package integration

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	routev1 "github.com/openshift/api/route/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func create(s *testenv.Env, text string) client.Object {
	s.T.Helper()
	obj := must(harness.Objects(strings.NewReader(text)))[0]
	s.Create(obj)
	return obj
}

func (p *platform) root(s *testenv.Env) pluginUser {
	t := s.T.(*testing.T)
	return pluginUser{harness.Plugin{Kubeconfig: p.Kubeconfig, Namespace: s.Namespace, Dir: t.TempDir()}, t}
}

func TestNothingIsExposedWhereGuardsDoNotApplyToRoutes(t *testing.T) {
	p := ownPlatform(t, rayClusters(), harness.EarlyOpenShift)
	p.start(t)
	s := p.env(t)
	policy, cluster := s.Policy(), s.Cluster("demo")
	assert.Check(t, is.Contains(s.PolicyIs(policy, ready, "False/ExposureUnavailable").Message, "applies no admission policy to Routes"))
	owns(s, cluster, unexposed)
	p.root(s).gets(3, "FAIL  route-guard .*could take another's host name", "doctor")

	p.settle(t, 0)
	p.operator.Stop()
	requests := p.apiProxy.Mark()
	p.start(t)
	p.settle(t, 1)
	assert.Check(t, is.Len(writes(requests()), 0))
}

func TestPluginAsksOpenShift(t *testing.T) {
	p := openShift(t)
	s := p.env(t)
	s.Policy()
	s.Access(s.Cluster("demo"))
	eventuallyMatches(s, "PASS  route-guard", func() string { return p.root(s).Run(t.Context(), "doctor").Stdout })

	// OpenShift's own server for groups is stood in for.
	front := must(p.NewAPIProxy())
	front.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path != "/apis/user.openshift.io/v1/groups/staff" {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"apiVersion": "user.openshift.io/v1", "kind": "Group", "users": ["bob", "alice"]}`)
	})
	for _, group := range []string{"staff", "from-a-provider"} {
		s.Create(harness.Binding(s.Namespace, userRole, rbacv1.Subject{Kind: rbacv1.GroupKind, Name: group}))
	}
	admin := p.root(s)
	admin.Kubeconfig = must(harness.WriteKubeconfig(t.TempDir(), front.Config, must(harness.NewAdmin(t.Context(), p.Client, s.Namespace, "admin"))))
	admin.gets(0, "from-a-provider.*\nIn the group staff are: alice, bob\n", "who-can", "demo")
}

// openShiftAIsRules are those that its KubeRay writes for a head.
const openShiftAIsRules = `{podSelector: {matchLabels: {ray.io/cluster: demo, ray.io/node-type: head}}, ingress: [
	{from: [{podSelector: {matchLabels: {ray.io/cluster: demo}}}]},
	{from: [{podSelector: {}}], ports: [{port: 10001}, {port: 8265}]},
	{from: [{podSelector: {matchLabels: {app.kubernetes.io/name: kuberay}},
		namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: redhat-ods-applications}}}], ports: [{port: 8265}, {port: 10001}]},
	{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: openshift-ingress}}}], ports: [{port: 8265}]},
	{ports: [{port: 8443}]}]}`

func TestSampleForOpenShiftAIIsReadyBesideItsRules(t *testing.T) {
	s := openShift(t).env(t)
	policy := s.Policy()
	cluster := s.Cluster("demo", fixture.Annotation(rayspec.AnnotationOpenShiftAI, "true"))
	s.Create(fixture.NetworkPolicy(s.Namespace, "demo-head", strings.ReplaceAll(openShiftAIsRules, "\t", " ")))
	assert.Check(t, is.Contains(s.Is(cluster, ready, "False/OpenedByOtherPolicy").Message, "openshift-ai.yaml"))

	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { s.UseSample(spec, "openshift-ai.yaml") })
	setAvailable(s, proxyOf(s, cluster), 1)
	setHeadReady(s, cluster, metav1.ConditionTrue)
	setAdmitted(s, testenv.Get[routev1.Route](s, "ray-dashboard-demo"), corev1.ConditionTrue, "")
	s.Is(cluster, ready, "True")
	s.Is(cluster, isolated, "False/Disabled")
}

func TestProxysOwnPodsAreJudgedToo(t *testing.T) {
	s := openShift(t).env(t)
	routers := func(label string) fixture.PolicyEdit {
		return func(spec *v1alpha1.RayGuardPolicySpec) {
			spec.Network.Peers.Proxy = v1alpha1.PeerList{{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{label: ""}}}}
		}
	}
	policy := s.Policy(routers("routers"), fixture.Dedicated)
	assert.Check(t, is.Contains(s.PolicyIs(policy, ready, "True").Message, "A router on the host network cannot reach"))
	s.EditPolicy(policy, routers("policy-group.network.openshift.io/ingress"))
	assert.Check(t, !strings.Contains(s.PolicyIs(policy, ready, "True").Message, "host network"))

	s.EditPolicy(policy, fixture.Shared)
	allowAll := fixture.NetworkPolicy(harness.OperatorNamespace, "default-allow-all", "ingress: [{}]")
	s.Create(allowAll)
	assert.Check(t, is.Contains(s.PolicyIs(policy, ready, "False/OpenedByOtherPolicy").Message, "default-allow-all admits more than network.peers.proxy"))
	s.Delete(allowAll)
	s.PolicyIs(policy, ready, "False/ProxyUnavailable")
}

func TestAdminsPoliciesOverruleOurs(t *testing.T) {
	p := ownPlatform(t, rayClusters(), harness.AdminPolicies, harness.ClusterPolicies)
	p.start(t)
	s := p.env(t)
	s.Policy()
	cluster := s.Cluster("demo")
	s.Is(cluster, isolated, "True")
	const (
		admin    = "{apiVersion: policy.networking.k8s.io/v1alpha1, kind: AdminNetworkPolicy, metadata: {name: %s}, spec: {priority: %d, subject: {namespaces: {}}, ingress: [%s]}}"
		newer    = "{apiVersion: policy.networking.k8s.io/v1alpha2, kind: ClusterNetworkPolicy, metadata: {name: %s}, spec: {tier: %s, priority: 1, subject: {namespaces: {}}, ingress: [%s]}}"
		watchers = "from: [{namespaces: {matchLabels: {role: monitoring}}}]"
	)
	create(s, fmt.Sprintf(admin, "metrics", 5, "{action: Allow, "+watchers+", ports: [{portNumber: {protocol: TCP, port: 8080}}]}"))
	create(s, fmt.Sprintf(newer, "baseline", "Baseline", "{action: Accept, "+watchers+"}"))
	create(s, fmt.Sprintf(admin, "wide", 9, "{action: Allow, "+watchers+"}"))
	message := s.Is(cluster, isolated, "False/OpenedByOtherPolicy").Message
	assert.Check(t, strings.Contains(message, "AdminNetworkPolicy wide lets") && !strings.Contains(message, "metrics lets"), message)
	create(s, fmt.Sprintf(admin, "delegate", 7, "{action: Pass, from: [{namespaces: {}}]}"))
	s.Is(cluster, isolated, "True")
	create(s, fmt.Sprintf(newer, "dashboards", "Admin", "{action: Accept, "+watchers+", protocols: [{tcp: {destinationPort: {number: 8265}}}]}"))
	assert.Check(t, is.Contains(s.Is(cluster, isolated, "False").Message, "ClusterNetworkPolicy dashboards lets callers from outside this namespace reach the dashboard"))
}

func TestManagedOpenShiftsRefusalHasARemedy(t *testing.T) {
	p := ownPlatform(t, rayClusters())
	s := p.env(t)
	p.apiProxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, s.Namespace+"/networkpolicies") {
			http.Error(w, `admission webhook "networkpolicies-validation.managed.openshift.io" denied the request`, http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
	p.start(t)
	s.Policy()
	assert.Check(t, is.Contains(s.Is(s.Cluster("demo"), ready, "False/WriteFailed").Message, "Move it to a namespace other than default"))
}
