package integration

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	routev1 "github.com/openshift/api/route/v1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/internal/wire/tunnel"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// formDefaults returns what the console's form sends for schema: every nested default, without empty objects.
func formDefaults(t *testing.T, schema apiextensionsv1.JSONSchemaProps) (value any) {
	if schema.Default != nil {
		assert.NilError(t, json.Unmarshal(schema.Default.Raw, &value))
	}
	if len(schema.Properties) == 0 {
		return value
	}
	object := map[string]any{}
	for name, property := range schema.Properties {
		if filled := formDefaults(t, property); filled != nil {
			object[name] = filled
		}
	}
	if len(object) == 0 {
		return nil
	}
	return object
}

func TestConsolesFormCreatesAPolicy(t *testing.T) {
	s := openShift(t).env(t)
	crd := testenv.GetIn[apiextensionsv1.CustomResourceDefinition](s, "", "rayguardpolicies.rayguard.io")
	schema := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
	submit := func(change string, options ...client.CreateOption) error {
		form := &unstructured.Unstructured{Object: map[string]any{"apiVersion": v1alpha1.GroupVersion.String(), "kind": "RayGuardPolicy", "spec": formDefaults(t, schema)}}
		form.SetName(s.Namespace)
		s.Must(unstructured.SetNestedField(form.Object, s.Namespace, "spec", "namespaceSelector", "matchLabels", corev1.LabelMetadataName))
		path, text, _ := strings.Cut(change, "=")
		var value any = text
		if text == "false" {
			value = false
		}
		s.Must(unstructured.SetNestedField(form.Object, value, strings.Split("spec."+path, ".")...))
		return s.Client.Create(s.Ctx(), form, options...)
	}
	for _, change := range []string{"dashboard.proxy=Dedicated", "exposure.type=None", "exposure.type=Route", "network.enabled=false", "tls.enabled=false", "dashboard.enabled=false"} {
		assert.Check(t, submit(change, client.DryRunAll), change)
	}
	assert.Check(t, is.ErrorContains(submit("dashboard.oidc.clientID=ray", client.DryRunAll), "oidc.issuer: Required"))

	s.Must(submit("dashboard.proxy=Shared"))
	policy := fixture.Policy(s.Namespace)
	defer s.Delete(policy)
	for _, route := range []string{names.Policy(policy.Name).SignIn(), names.Policy(policy.Name).Home()} {
		setAdmitted(s, testenv.GetIn[routev1.Route](s, harness.OperatorNamespace, route), corev1.ConditionTrue, "")
	}
	assert.Assert(t, is.Contains(s.PolicyIs(policy, v1alpha1.ConditionBrowserSignIn, "True").Message, "OpenShift's OAuth server"))
	assert.Assert(t, is.Nil(policy.Spec.Dashboard.OIDC))
}

func TestOpenShiftAIKeepsItsOwnTLS(t *testing.T) {
	s := openShift(t).env(t)
	s.Policy()
	annotated := fixture.Annotation(rayspec.AnnotationOpenShiftAI, "true")
	const withoutCA = "NetworkPolicy×2 RayAccess RayGuardSite Route"
	for _, cluster := range []*rayv1.RayCluster{s.Cluster("annotated", annotated), s.Cluster("by-a-webhook")} {
		if rayspec.UnderOpenShiftAI(cluster) {
			s.Is(cluster, tlsActive, "Unknown/OwnTLS")
			owns(s, cluster, withoutCA)
		}
		head := fixture.Pod(cluster, names.NodeHead, cluster.Name)
		head.Spec.Containers[0].Env = []corev1.EnvVar{{Name: rayspec.EnvStartCommand}, {Name: rayspec.EnvUseTLS, Value: "1"}}
		s.Create(head)
		assert.Assert(t, is.Len(head.Spec.InitContainers, 0))
		s.Is(cluster, tlsActive, "True/OwnTLS")
		owns(s, cluster, withoutCA)
		newPod(s, cluster, names.NodeWorker, cluster.Name+"-plain")
		s.Is(cluster, tlsActive, "False/RestartRequired")
	}

	opened := &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "annotated-head"}}
	s.Must(yaml.UnmarshalStrict([]byte("ingress: [{from: [{podSelector: {}}], ports: [{port: 8265}, {port: 10001}]}, {ports: [{port: 8443}]}]"), &opened.Spec))
	s.Create(opened)
	s.Eventually(func() error {
		message := s.Is(fixture.Cluster(s.Namespace, "annotated"), isolated, "True").Message
		return testenv.Expect(message, strings.Contains(message, "annotated-head lets pods of this namespace reach the client port, the dashboard"), true)
	})

	s.Delete(opened)

	// A manifest that was copied to a plain KubeRay keeps the annotation.
	copied := s.Cluster("copied", annotated)
	head := newPod(s, copied, names.NodeHead, "copied")
	assert.Assert(t, rayspec.HasCertificate(head))
	s.Is(copied, tlsActive, "True/Encrypted")
	owns(s, copied, onRoutes)
	keys := keysOf(s, copied)
	s.Delete(head)
	s.Edit(copied, func() { fixture.Suspended(copied) })
	s.Is(copied, ready, "False/Suspended")
	assert.DeepEqual(t, keysOf(s, copied), keys)
}

func TestRoutesTakeAndLoseAnAdminsLabelsAndAnnotations(t *testing.T) {
	const hsts, timeout = "haproxy.router.openshift.io/hsts_header", "haproxy.router.openshift.io/timeout"
	p := openShift(t)
	for _, placement := range []v1alpha1.ProxyPlacement{v1alpha1.ProxyDedicated, v1alpha1.ProxyShared} {
		s := p.env(t)
		policy := s.Policy(fixture.Certificates, func(spec *v1alpha1.RayGuardPolicySpec) {
			spec.Dashboard.Proxy, spec.Exposure.DashboardPort = placement, 8443
			spec.Exposure.Route = v1alpha1.RouteExposure{Labels: map[string]string{"shard": "a"}, Annotations: map[string]string{hsts: "max-age=1", timeout: ""}}
		})
		cluster := s.Cluster("demo")
		routesHave := func(want string) {
			s.Eventually(func() error {
				var found []string
				for _, obj := range append(owned(s, cluster), sharedProxyObjects(s)...) {
					if kindOf(obj) == "Route" {
						found = append(found, obj.GetLabels()["shard"]+"|"+obj.GetAnnotations()[hsts]+"|"+obj.GetAnnotations()[timeout])
					}
				}
				return errors.Join(testenv.Expect("there are Routes", len(found) >= 2, true), testenv.Expect("the Routes", strings.Join(slices.Compact(found), " "), want))
			})
		}
		routesHave("a|max-age=1|")
		for _, obj := range append(owned(s, cluster), sharedProxyObjects(s)...) {
			if kindOf(obj) == "ServiceAccount" {
				assert.Check(t, is.Regexp(`^https://[^/]+:8443/.rayguard/callback$`, obj.GetAnnotations()["serviceaccounts.openshift.io/oauth-redirecturi.dashboard"]))
			}
		}
		s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Exposure.Route = v1alpha1.RouteExposure{} })
		routesHave("||1h")
	}
}

func TestServiceCAIsMadeToTryAgain(t *testing.T) {
	const failure = "service.beta.openshift.io/serving-cert-generation-error"
	s := openShift(t).env(t)
	s.Policy(fixture.ForCodeFlare)
	cluster := s.Cluster("demo")
	service := testenv.Get[corev1.Service](s, names.Of(cluster).Proxy())
	restored := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: names.ServiceCASecret(service.Name), Annotations: map[string]string{
		"service.beta.openshift.io/originating-service-name": service.Name, "service.beta.openshift.io/originating-service-uid": "earlier",
	}}}
	s.Create(restored)
	s.Edit(service, func() { service.Annotations[failure], service.Annotations[failure+"-num"] = "exceeded quota", "10" })
	assert.Assert(t, is.Contains(s.Is(cluster, ready, "False/ProxyFailed").Message, "exceeded quota"))
	s.Gone(restored)
	s.Eventually(func() error {
		return testenv.Expect("the count", testenv.Get[corev1.Service](s, service.Name).Annotations[failure+"-num"], "")
	})
	s.Edit(service, func() { delete(service.Annotations, failure) })
	s.Is(cluster, ready, "False/HeadNotReady")
}

func TestSignInGoesThroughTheClustersHTTPProxy(t *testing.T) {
	p := openShift(t)
	s := p.env(t)
	// The provider's name does not resolve, and its certificate is from the HTTP proxy's CA.
	const issuer = "https://id.rayguard.test"
	provider, certificate, err := p.ServeTLS(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{"issuer": issuer, "authorization_endpoint": issuer + "/authorize"})
	}), "id.rayguard.test")
	s.Must(err)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inner, err := new(net.Dialer).DialContext(r.Context(), "tcp", provider.Listener.Addr().String())
		outer, _, hijackErr := http.NewResponseController(w).Hijack()
		if assert.Check(t, errors.Join(err, hijackErr)) {
			_, _ = io.WriteString(outer, "HTTP/1.1 200 OK\r\n\r\n")
			tunnel.Pipe(t.Context(), inner, outer)
		}
	}))
	defer gateway.Close()

	config := &configv1.Proxy{ObjectMeta: metav1.ObjectMeta{Name: "cluster"}, Spec: configv1.ProxySpec{TrustedCA: configv1.ConfigMapNameReference{Name: "company"}}}
	s.Create(config, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: harness.OperatorNamespace, Name: "proxied"}, StringData: map[string]string{"clientSecret": "a"}})
	s.Policy(func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Dashboard.OIDC = &v1alpha1.OIDC{Issuer: issuer, ClientID: "ray", SecretName: "proxied"}
	})
	address := s.Access(s.Cluster("demo")).Status.DashboardURL
	s.EditStatus(config, func() { config.Status.HTTPSProxy = gateway.URL })
	testenv.Named(t, s.Client, "openshift-config").Create(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "openshift-config", Name: "company"}, Data: map[string]string{"ca-bundle.crt": string(certificate.CA.CertPEM)},
	})
	s.Eventually(func() error {
		pod := sharedProxyOf(s).Spec.Template.Spec.String()
		return testenv.Expect("the proxy has both", strings.Contains(pod, gateway.URL) && strings.Contains(pod, proxyconfig.HTTPProxyCAFile), true)
	})
	proxy, err := p.RunProxy(s.Ctx(), p.Config, sharedProxyOf(s))
	s.Must(err)
	defer proxy.Stop()
	s.Eventually(func() error {
		toSignInHost, err := harness.Fetch(s.Ctx(), proxy.HTTP, http.MethodGet, address+"/.rayguard/sign-in", "", "")
		if err != nil {
			return err
		}
		answer, err := harness.Fetch(s.Ctx(), proxy.HTTP, http.MethodGet, toSignInHost.Header.Get("Location"), "", "")
		return errors.Join(err, testenv.Expect("it leads to the provider", strings.HasPrefix(answer.Header.Get("Location"), issuer+"/authorize"), true))
	})
}

func TestLostLeaseStopsTheReconcilersButNotTheWebhooks(t *testing.T) {
	p := ownPlatform(t, rayClusters())
	s := p.env(t)
	var err error
	p.operator, err = p.StartOperator(s.Ctx(), p.WebhookPort, nil, "--leader-elect")
	s.Must(errors.Join(err, p.RegisterWebhooks(s.Ctx(), p.Certificate.CA.CertPEM)))
	s.Policy()
	cluster := s.Cluster("demo")
	s.Access(cluster)
	scrape, err := p.Scraper(s.Ctx(), p.operator)
	s.Must(err)
	leads := func(want bool) {
		s.Eventually(func() error {
			metrics, err := scrape()
			return errors.Join(err, testenv.Expect("it reports clusters", metrics.Sum("rayguard_clusters") > 0, want))
		})
	}
	leads(true)

	p.apiProxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/leases") {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	leads(false)
	assert.Assert(t, rayspec.HasCertificate(newPod(s, cluster, names.NodeHead, "head")))
	second := s.Cluster("second")

	p.apiProxy.Intercept(nil)
	owns(s, second, unexposed)
	leads(true)
	p.operator.Stop()
	assert.Equal(t, *testenv.GetIn[coordinationv1.Lease](s, harness.OperatorNamespace, "rayguard").Spec.HolderIdentity, "")
}
