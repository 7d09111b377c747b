package integration

import (
	"crypto/tls"
	"strings"
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func TestSchemaRefusesContradictoryPolicies(t *testing.T) {
	p := plain(t)
	const oidc = `oidc: {issuer: "https://id.example", clientID: a, secretName: b`
	for spec, want := range map[string]string{
		`{}`: "",
		`{exposure: {type: Gateway, domain: a.example, gateway: {name: g, namespace: ns}}, tls: {validity: 8760h}}`: "",
		`{dashboard: {proxy: Shared, ` + oidc + `}}}`:                                                               "",

		`{exposure: {type: Ingress}}`:                                          "need a domain",
		`{exposure: {type: Gateway, domain: a.example}}`:                       "needs gateway.name",
		`{exposure: {type: Gateway, domain: a.example, gateway: {name: g}}}`:   "set both name and namespace",
		`{exposure: {gateway: {name: g, namespace: ns}}}`:                      "has no effect unless",
		`{exposure: {domain: "*.Example.com"}}`:                                "lower-case DNS name",
		`{tls: {validity: 10y}}`:                                               "number of hours",
		`{tls: {validity: 1h}}`:                                                "number of hours",
		`{network: {enabled: false, trustNamespace: true}}`:                    "have no effect",
		`{namespaceSelector: {matchExpressions: [{key: a, operator: In}]}}`:    "with values",
		`{dashboard: {proxy: Dedicated, ` + oidc + `}}}`:                       "needs proxy: Shared",
		`{dashboard: {proxy: Shared, ` + oidc + `, groupsPrefix: "system:"}}}`: "Kubernetes reserves",

		`{dashboard: {proxy: Shared, oidc: {issuer: "http://id.example", clientID: a, secretName: b}}}`: "https://",
	} {
		objects, err := harness.Objects(strings.NewReader("apiVersion: rayguard.io/v1alpha1\nkind: RayGuardPolicy\nmetadata: {name: trial}\nspec: " + spec))
		assert.NilError(t, err)
		if err = p.Client.Create(t.Context(), objects[0], client.DryRunAll); want == "" {
			assert.Check(t, err, spec)
		} else {
			assert.Check(t, is.ErrorContains(err, want), spec)
		}
	}

	empty := &v1alpha1.RayGuardPolicy{ObjectMeta: metav1.ObjectMeta{Name: "trial"}}
	assert.NilError(t, p.Client.Create(t.Context(), empty, client.DryRunAll))
	spec := empty.Spec
	assert.Assert(t, *spec.TLS.Enabled && *spec.Network.Enabled && *spec.Dashboard.Enabled && !*spec.Client.Expose && *spec.TLS.Dashboard && *spec.Dashboard.HideSecrets && *spec.Autoscaler.CreateServiceAccount)
	assert.Equal(t, string(spec.Exposure.Type)+" "+string(spec.Dashboard.Proxy)+" "+spec.TLS.Validity.Duration.String(), "Auto Shared 87600h0m0s")
}

func TestOverlappingPoliciesGoByPriorityThenName(t *testing.T) {
	s := plain(t).env(t)
	s.Policy()
	cluster := s.Cluster("demo")
	under := func(name string) {
		t.Helper()
		s.Eventually(func() error { return testenv.Expect("the policy", s.Access(cluster).Status.Policy, name) })
	}
	first, last := fixture.Policy(s.Namespace, fixture.Ingress), fixture.Policy(s.Namespace, fixture.Gateway)
	first.Name, last.Name = "a-first", "z-last"
	s.Create(last, first)
	for _, policy := range []string{first.Name, last.Name} {
		setAvailable(s, testenv.GetIn[appsv1.Deployment](s, harness.OperatorNamespace, names.Policy(policy).Proxy()), 2)
	}
	under("a-first")
	owns(s, cluster, onIngress)
	s.EditPolicy(last, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Priority = 1 })
	under("z-last")
	owns(s, cluster, onGateway)
	s.Delete(last)
	under("a-first")
}

func TestAPIsMayComeAndGoWithoutARestart(t *testing.T) {
	p := ownPlatform(t)
	requests := p.apiProxy.Mark()
	p.start(t)
	s := p.env(t)
	policy := s.Policy()
	s.PolicyIs(policy, ready, "False/KubeRayNotInstalled")
	for _, r := range requests() {
		assert.Assert(t, r.Query.Get("watch") == "" || !is.Regexp(`/(ray\.io|[a-z]+\.openshift\.io|gateway)`, r.Path)().Success(), "it watches %s", r.Path)
	}

	s.Must(p.Install(s.Ctx(), rayClusters()))
	setAvailable(s, sharedProxyOf(s), 2)
	s.PolicyIs(policy, ready, "True")
	cluster := s.Cluster("demo")
	owns(s, cluster, unexposed)
	ca := caOf(s, cluster).Data

	s.EditPolicy(policy, fixture.Gateway)
	s.PolicyIs(policy, ready, "False/ExposureUnavailable")
	s.Is(cluster, dashboard, "False/ExposureUnavailable")
	s.Must(p.Install(s.Ctx(), harness.Gateway))
	owns(s, cluster, onGateway)

	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Exposure = v1alpha1.Exposure{} })
	s.Must(p.Install(s.Ctx(), harness.OpenShift))
	owns(s, cluster, onRoutes)
	assert.DeepEqual(t, caOf(s, cluster).Data, ca)

	crd := testenv.GetIn[apiextensionsv1.CustomResourceDefinition](s, "", "rayclusters.ray.io")
	s.Delete(crd)
	s.Gone(crd)
	s.PolicyIs(policy, ready, "False/KubeRayNotInstalled")
	s.Eventually(func() error {
		return testenv.Expect("a route is left", strings.Contains(census(owned(s, cluster)), "Route"), false)
	})
	s.Must(p.Install(s.Ctx(), rayClusters()))
	owns(s, s.Cluster("again"), onRoutes)
	assert.Assert(t, !p.operator.Ended())
}

func TestOpenShiftsConfigurationIsFollowed(t *testing.T) {
	p := openShift(t)
	s := p.env(t)
	policy := s.Policy(fixture.Dedicated)
	cluster := s.Cluster("demo")
	assert.Equal(t, s.Access(cluster).Status.DashboardURL, "https://"+names.Of(cluster).DashboardHost(harness.IngressDomain))
	s.PolicyIs(policy, v1alpha1.ConditionBrowserSignIn, "True")
	speaksTLS12 := func(address string) bool {
		conn, err := (&tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true, MaxVersion: tls.VersionTLS12}}).DialContext(s.Ctx(), "tcp", address)
		return err == nil && conn.Close() == nil
	}
	listeners := []string{harness.Loopback(p.operator.WebhookPort), harness.Loopback(p.operator.MetricsPort)}
	assert.Assert(t, speaksTLS12(listeners[0]) && speaksTLS12(listeners[1]))

	singleton := metav1.ObjectMeta{Name: "cluster"}
	s.Create(
		&configv1.Authentication{ObjectMeta: singleton, Spec: configv1.AuthenticationSpec{Type: configv1.AuthenticationTypeNone}},
		&configv1.APIServer{ObjectMeta: singleton, Spec: configv1.APIServerSpec{
			TLSSecurityProfile: &configv1.TLSSecurityProfile{Type: configv1.TLSProfileModernType, Modern: &configv1.ModernTLSProfile{}},
		}})
	assert.Assert(t, is.Contains(s.PolicyIs(policy, v1alpha1.ConditionBrowserSignIn, "False").Message, "dashboard.oidc"))
	s.Eventually(func() error {
		return testenv.Expect("the proxy has the profile", must(harness.ProxyConfig(proxyOf(s, cluster))).TLS.MinVersion, "VersionTLS13")
	})
	s.KeepToken(cluster, "rays-own-token")
	proxy, err := p.RunProxy(s.Ctx(), p.Config, proxyOf(s, cluster))
	s.Must(err)
	defer proxy.Stop()
	for _, address := range append(listeners, proxy.Address, proxy.AdminAddress) {
		assert.Check(t, !speaksTLS12(address), address)
	}
}

func TestWithoutWebhooksClustersAreIsolatedAndProxiedButTheClientPortIsClosed(t *testing.T) {
	p := ownPlatform(t, rayClusters(), harness.OpenShift)
	var err error
	p.operator, err = p.StartOperator(t.Context(), p.WebhookPort, []string{"ENABLE_WEBHOOKS=false", "HTTPS_PROXY=http://user:password@127.0.0.1:9"}, "--webhook-cert-path=/nonexistent")
	assert.NilError(t, err)
	s := p.env(t)
	s.Policy(fixture.ForCodeFlare)
	cluster := s.Cluster("demo")
	assert.Assert(t, is.Contains(s.Is(cluster, tlsActive, "False/WebhooksDisabled").Message, "ENABLE_WEBHOOKS=false"))
	s.Is(cluster, isolated, "True")
	s.Is(cluster, rayClient, "False/TLSOff")
	owns(s, cluster, "ClusterRoleBinding Deployment NetworkPolicy×3 RayAccess RoleBinding Route Secret Service ServiceAccount")
	assert.Equal(t, proxyOf(s, cluster).Spec.Template.Spec.Containers[0].Env[0].Value, "http://127.0.0.1:9")
}

func TestTemplateCannotOpenTheClientPortWithoutWebhooks(t *testing.T) {
	p := ownPlatform(t, rayClusters())
	s := p.env(t)
	cluster := s.Cluster("demo")
	head := fixture.Pod(cluster, names.NodeHead, "head")
	head.Labels[names.LabelTLS] = "true"
	s.Create(head)
	for _, webhooks := range []string{"false", "true"} { // The pod outlives the first.
		var err error
		p.operator, err = p.StartOperator(t.Context(), p.WebhookPort, []string{"ENABLE_WEBHOOKS=" + webhooks, "CLUSTER_DOMAIN=corp.example"})
		s.Must(err)
		policy := fixture.Policy(s.Namespace, fixture.Certificates)
		s.Must(client.IgnoreAlreadyExists(s.Client.Create(s.Ctx(), policy)))
		s.Is(cluster, tlsActive, map[string]string{"false": "False/WebhooksDisabled", "true": "False/RestartRequired"}[webhooks])
		assert.Equal(t, s.Access(cluster).Status.ClientURL, "")
		s.Gone(&networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: names.Of(cluster).Client()}})
		alias := testenv.GetIn[corev1.Service](s, harness.OperatorNamespace, names.Of(cluster).DashboardLabel())
		assert.Assert(t, strings.HasSuffix(alias.Spec.ExternalName, ".svc.corp.example"), alias.Spec.ExternalName)
		p.operator.Stop()
	}
}
