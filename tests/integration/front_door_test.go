package integration

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// routesOf lists what leads from outside to the namespace's Shared proxy.
func routesOf(s *testenv.Env) []client.Object {
	s.T.Helper()
	return slices.DeleteFunc(labelled(s, map[string]string{names.LabelManagedBy: names.ManagedBy}), func(obj client.Object) bool {
		owner := metav1.GetControllerOf(obj)
		service, isService := obj.(*corev1.Service)
		leadsIn := strings.HasSuffix(kindOf(obj), "Route") || kindOf(obj) == "Ingress" || (isService && service.Spec.Type == corev1.ServiceTypeLoadBalancer)
		return !leadsIn || owner == nil || owner.Name != s.Namespace
	})
}

func hasRoutes(s *testenv.Env, want string) {
	s.T.Helper()
	s.Eventually(func() error { return testenv.Expect("the routes", census(routesOf(s)), want) })
}

func giveAddress(s *testenv.Env, name string) {
	s.T.Helper()
	ingress := testenv.GetIn[networkingv1.Ingress](s, harness.OperatorNamespace, name)
	s.EditStatus(ingress, func() {
		ingress.Status.LoadBalancer.Ingress = []networkingv1.IngressLoadBalancerIngress{{IP: "192.0.2.1"}}
	})
}

// startLoadBalancer does the part of a cloud and of the Deployment controller.
func startLoadBalancer(s *testenv.Env) *corev1.Service {
	s.T.Helper()
	service := testenv.GetIn[corev1.Service](s, harness.OperatorNamespace, names.Policy(s.Namespace).LoadBalancer())
	s.EditStatus(service, func() { service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "192.0.2.7"}} })
	deployment := sharedProxyOf(s)
	s.EditStatus(deployment, func() {
		deployment.Status = appsv1.DeploymentStatus{ObservedGeneration: deployment.Generation, Replicas: 2, UpdatedReplicas: 2, ReadyReplicas: 2, AvailableReplicas: 2}
	})
	return service
}

func wildcardCertificate(s *testenv.Env) harness.Certificate {
	s.T.Helper()
	certificate, err := harness.NewCertificate("*." + fixture.Domain)
	s.Must(err)
	return certificate
}

func TestChangingTheFrontDoorKeepsClustersReachable(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	policy, name := s.Policy(fixture.Ingress, fixture.Certificates), names.Policy(s.Namespace)
	setAvailable(s, sharedProxyOf(s), 1)
	head := p.echoHead(t, s, "demo", fixture.Annotation(rayspec.AnnotationPublish, "serve"),
		fixture.HeadPorts(corev1.ContainerPort{Name: "serve", ContainerPort: application(t, "model")}))
	setHeadReady(s, head.RayCluster, metav1.ConditionTrue)
	status, token := appsOf(s, head, 1), s.User("user", userRole, appRole)
	hasRoutes(s, "Ingress×4")
	assert.Check(t, is.Contains(s.Is(head, dashboard, "True").Message, "No controller has given the Ingress an address"))

	// This pod is never replaced, as during a rollout.
	proxy := p.proxyFor(s, head, true)
	for _, address := range []string{status.DashboardURL, status.Apps[0].URL} {
		caller{s, proxy, address}.gets(200, "GET", "/", token)
		var calling sync.WaitGroup
		calling.Go(func() {
			for ticks := time.Tick(20 * time.Millisecond); t.Context().Err() == nil; <-ticks {
				answer, err := harness.Fetch(s.Ctx(), proxy.HTTP, http.MethodGet, address, token, "")
				// The head stops as soon as the test ends.
				if t.Context().Err() != nil || !assert.Check(t, err == nil && answer.Status == http.StatusOK, "%v: %s", err, answer.Body) {
					return
				}
			}
		})
		t.Cleanup(calling.Wait)
	}

	// The controller gives addresses, so the old Ingresses wait for that of the new one.
	giveAddress(s, name.Home())
	s.EditPolicy(policy, fixture.Wildcard)
	s.PolicyIs(policy, v1alpha1.ConditionWildcardRouted, "False/AddressPending")
	hasRoutes(s, "Ingress×4") // The passthrough one has gone.
	s.Is(head, dashboard, "True")
	giveAddress(s, name.Proxy())
	hasRoutes(s, "Ingress")
	assert.Equal(t, routesOf(s)[0].(*networkingv1.Ingress).Spec.Rules[0].Host, "*."+fixture.Domain)
	s.Eventually(func() error {
		return testenv.Expect("why no relay", strings.Contains(s.Is(head, rayClient, "True").Message, "cannot also pass TLS through"), true)
	})

	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) {
		fixture.Gateway(spec)
		fixture.Wildcard(spec)
		spec.Exposure.ClientPort = 9443
	})
	s.PolicyIs(policy, v1alpha1.ConditionWildcardRouted, "False/RoutePending")
	hasRoutes(s, "HTTPRoute Ingress TLSRoute")

	s.EditPolicy(policy, fixture.LoadBalancer(s.Namespace))
	assert.Check(t, is.Contains(s.PolicyIs(policy, ready, "False/CertificateUnusable").Message, "does not exist"))
	hasRoutes(s, "HTTPRoute Ingress Service TLSRoute")
	s.Create(wildcardCertificate(s).Secret(harness.OperatorNamespace, s.Namespace))
	startLoadBalancer(s)
	s.PolicyIs(policy, ready, "True")
	hasRoutes(s, "Service")
	s.Is(head, dashboard, "True")

	// The load balancer stays beside the routes until DNS has moved.
	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Exposure.Type = v1alpha1.ExposureIngress })
	hasRoutes(s, "Ingress×4 Service")
	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { fixture.Ingress(spec); fixture.Wildcard(spec) })
	giveAddress(s, name.Proxy())
	hasRoutes(s, "Ingress")

	requests := p.apiProxy.Mark()
	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Exposure.Routing = v1alpha1.RoutingPerHost })
	hasRoutes(s, "Ingress×4")
	p.settle(t, 0)
	ofIngresses := slices.DeleteFunc(writes(requests()), func(r harness.Request) bool { return !strings.Contains(r.Path, "/ingresses") })
	assert.Equal(t, path.Base(ofIngresses[len(ofIngresses)-1].Path), name.Proxy(), "the wildcard goes last: %v", ofIngresses)
	after := s.Access(head).Status
	assert.Equal(t, after.DashboardURL+after.Apps[0].URL, status.DashboardURL+status.Apps[0].URL)
}

func TestLoadBalancerServesTheAdminsCertificateAndTheRelay(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	first, renewed := wildcardCertificate(s), wildcardCertificate(s)
	secret := first.Secret(harness.OperatorNamespace, s.Namespace)
	s.Create(secret)
	policy := s.Policy(fixture.Certificates, fixture.LoadBalancer(s.Namespace), func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Exposure.LoadBalancer.SourceRanges = []string{"192.0.2.0/24"}
	})
	s.PolicyIs(policy, v1alpha1.ConditionLoadBalancerReady, "False/AddressPending")
	service := startLoadBalancer(s)
	assert.Check(t, is.Contains(s.PolicyIs(policy, v1alpha1.ConditionLoadBalancerReady, "True").Message, "192.0.2.7"))
	assert.Check(t, len(service.Spec.Ports) == 1 && service.Spec.LoadBalancerSourceRanges[0] == "192.0.2.0/24", service.Spec)

	head := p.echoHead(t, s, "demo")
	proxy, status, token := p.proxyFor(s, head, true), s.Access(head).Status, s.User("user", userRole)
	trusting := func(certificate harness.Certificate) caller {
		return caller{s, &harness.Proxy{HTTP: harness.HTTPSClient(proxy.PublicAddress, certificate.CA.CertPEM, "")}, status.DashboardURL}
	}
	trusting(first).gets(200, "GET", "/", token)

	// The relay shares the port.
	ca, err := pki.ParseAuthority(caOf(s, head.RayCluster).Data[pki.CACertFile], caOf(s, head.RayCluster).Data[pki.CAKeyFile])
	s.Must(err)
	leaf, err := ca.Issue(pki.Request{CommonName: "alice"}, time.Now())
	s.Must(err)
	config, err := pki.Identity{Cert: string(leaf.CertPEM), CA: string(ca.CertPEM)}.TLS(leaf.KeyPEM)
	s.Must(err)
	config.ServerName = names.Of(head).ClientHost(fixture.Domain)
	s.Eventually(func() error {
		return echoes((&tls.Dialer{Config: config}).DialContext(s.Ctx(), "tcp", proxy.PublicAddress))
	})

	// A caller cannot get round the limit for one client by naming others.
	statuses, stranger := map[int]int{}, trusting(first)
	for i := range 300 {
		statuses[stranger.do("GET", "/", accesskey.NewSecret("wrong"), "X-Forwarded-For", fmt.Sprintf("10.0.%d.%d", i/200, i%200)).Status]++
	}
	assert.Check(t, statuses[http.StatusTooManyRequests] > 0, statuses)

	s.Edit(secret, func() { secret.Data = renewed.Secret("", "").Data })
	s.Must(p.Mount(s.Ctx(), harness.OperatorNamespace, sharedProxyOf(s).Spec.Template.Spec.Volumes[0], proxy.SecretsDir))
	s.Eventually(func() error {
		_, err := harness.Fetch(s.Ctx(), trusting(renewed).proxy.HTTP, http.MethodGet, status.DashboardURL, token, "")
		return err
	})

	p.settle(t, 0)
	requests := p.apiProxy.Mark()
	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Priority++ })
	p.settle(t, 0)
	assert.Check(t, !strings.Contains(fmt.Sprint(writes(requests())), "services"), "what the API server allocates causes no write")

	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Exposure.Domain = "other.test"
		spec.Exposure.LoadBalancer.ClassName = "example.com/lb"
	})
	assert.Check(t, is.Contains(s.PolicyIs(policy, ready, "False/CertificateUnusable").Message, "for other names"))
	assert.Equal(t, *testenv.GetIn[corev1.Service](s, service.Namespace, service.Name).Spec.LoadBalancerClass, "example.com/lb")
}

func TestSecondFrontDoorForADomainIsRefused(t *testing.T) {
	s := plain(t).env(t)
	s.Policy(fixture.Ingress, fixture.Wildcard)
	assert.ErrorContains(t, s.Client.Create(s.Ctx(), fixture.Policy("second", fixture.LoadBalancer("tls")), client.DryRunAll), "already takes all")
}

func TestRoutesFollowTheClassesThatExist(t *testing.T) {
	p := ownPlatform(t, rayClusters(), harness.Gateway)
	p.start(t)
	s := p.env(t)
	policy, cluster := s.Policy(fixture.Ingress, fixture.ForCodeFlare), s.Cluster("demo")
	usesClass := func(want string) {
		t.Helper()
		s.Eventually(func() error {
			return testenv.Expect("the class", *testenv.Get[networkingv1.Ingress](s, names.Of(cluster).DashboardRoute()).Spec.IngressClassName, want)
		})
	}
	other := &networkingv1.IngressClass{
		ObjectMeta: metav1.ObjectMeta{Name: "alb", Annotations: map[string]string{networkingv1.AnnotationIsDefaultIngressClass: "true"}},
		Spec:       networkingv1.IngressClassSpec{Controller: "example.com/alb"},
	}
	s.Create(other)
	p.settle(t, 0)
	usesClass("nginx")
	s.Delete(&networkingv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: "nginx"}})
	usesClass("alb")
	s.Edit(other, func() { other.Annotations = nil })
	assert.Check(t, is.Contains(s.PolicyIs(policy, ready, "False/IngressClassNotFound").Message, "className to one of: alb"))
	s.Is(cluster, dashboard, "False/IngressClassNotFound")

	s.EditPolicy(policy, fixture.Gateway)
	hasTimeouts := func(want bool) {
		t.Helper()
		s.Eventually(func() error {
			return testenv.Expect("timeouts", testenv.Get[gatewayv1.HTTPRoute](s, names.Of(cluster).DashboardRoute()).Spec.Rules[0].Timeouts != nil, want)
		})
	}
	hasTimeouts(true)
	named := policy.Spec.Exposure.Gateway
	testenv.Named(t, s.Client, named.Namespace)
	class := &gatewayv1.GatewayClass{ObjectMeta: metav1.ObjectMeta{Name: "plain"}, Spec: gatewayv1.GatewayClassSpec{ControllerName: "example.com/plain"}}
	s.Create(class, &gatewayv1.Gateway{ObjectMeta: metav1.ObjectMeta{Namespace: named.Namespace, Name: named.Name}, Spec: gatewayv1.GatewaySpec{
		GatewayClassName: "plain", Listeners: []gatewayv1.Listener{{Name: "http", Port: 80, Protocol: gatewayv1.HTTPProtocolType}},
	}})
	s.EditStatus(class, func() { class.Status.SupportedFeatures = []gatewayv1.SupportedFeature{{Name: "HTTPRoute"}} })
	hasTimeouts(false)
	assert.Check(t, is.Contains(s.PolicyIs(policy, ready, "False/ExposureUnavailable").Message, "does not support TLSRoute"))
}
