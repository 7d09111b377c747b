package integration

import (
	"errors"
	"slices"
	"strings"
	"testing"

	routev1 "github.com/openshift/api/route/v1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func TestNewClusterWithADedicatedProxyIsClosedBeforeItIsOpened(t *testing.T) {
	p := openShift(t)
	s := p.env(t)
	s.Policy(fixture.ForCodeFlare)
	p.settle(t, 0)

	requests := p.apiProxy.Mark()
	cluster := s.Cluster("demo")
	created := cluster.ResourceVersion
	s.Is(cluster, ready, "False/HeadNotReady")
	owns(s, cluster, dedicatedOnRoutes)
	assert.Equal(t, order(requests(), "POST"), "networkpolicies secrets serviceaccounts clusterrolebindings rolebindings secrets services deployments services routes rayaccesses")
	assert.Equal(t, testenv.Get[rayv1.RayCluster](s, "demo").ResourceVersion, created)

	newPod(s, cluster, names.NodeHead, "head")
	setAdmitted(s, testenv.Get[routev1.Route](s, "ray-dashboard-demo"), corev1.ConditionTrue, "")
	setAdmitted(s, testenv.Get[routev1.Route](s, "rayclient-demo"), corev1.ConditionTrue, "")
	setAvailable(s, proxyOf(s, cluster), 1)
	p.settle(t, 0)
	setHeadReady(s, cluster, metav1.ConditionTrue)
	s.Is(cluster, ready, "True")
	s.Eventually(func() error { return testenv.Expect("events", eventsWith(s, v1alpha1.ReasonHeadNotReady), 1) })
	before := p.settle(t, 0)
	// The guards follow the policies, and those of earlier tests may still be leaving.
	forCluster := slices.DeleteFunc(about(requests()), func(r harness.Request) bool { return strings.Contains(r.Path, "validatingadmissionpolic") })
	assert.Assert(t, len(forCluster) <= 19, "from creation to Ready: %v", forCluster)
	assert.Assert(t, before.Sum("rayguard_time_to_ready_seconds_count") >= 1)
	assert.Assert(t, before.Sum("rayguard_clusters", `condition="Ready"`, `status="True"`) >= 1)
	assert.Assert(t, before.Sum("rayguard_admissions_total", `result="patched"`) >= 1)
	assert.Assert(t, before.Sum("rayguard_certificate_earliest_expiry_timestamp_seconds") > 0)

	requests = p.apiProxy.Mark()
	s.EditStatus(cluster, func() { cluster.Status.ReadyWorkerReplicas, cluster.Status.LastUpdateTime = 3, new(metav1.Now()) })
	p.settle(t, 0)
	assert.Assert(t, is.Len(about(requests()), 0), "after a status update that changes nothing for us")
	for _, manager := range testenv.Get[rayv1.RayCluster](s, "demo").ManagedFields {
		assert.Assert(t, manager.Manager != names.ManagedBy)
	}
}

func TestCABundleFollowsServiceCA(t *testing.T) {
	s := openShift(t).env(t)
	s.Policy(fixture.ForCodeFlare)
	cluster := s.Cluster("demo")
	assert.Equal(t, s.Access(cluster).Status.InternalURL, "https://"+names.ServiceHost(names.Of(cluster).Proxy(), s.Namespace))
	bundle := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: harness.OperatorNamespace, Name: "openshift-service-ca.crt"}}
	s.Create(bundle)
	for _, content := range []string{"first", "rotated"} {
		s.Edit(bundle, func() { bundle.Data = map[string]string{"service-ca.crt": content} })
		s.Eventually(func() error { return testenv.Expect("caBundle", s.Access(cluster).Status.CABundle, content) })
	}
}

// These are the CodeFlare SDK's look-ups, one by one.
func TestCodeFlareSDKFindsWhatItLooksFor(t *testing.T) {
	s := openShift(t).env(t)
	s.Policy(fixture.ForCodeFlare)
	cluster := s.Cluster("demo", fixture.Suspended)
	access := s.Access(cluster)

	assert.Equal(t, "https://"+testenv.Get[routev1.Route](s, "ray-dashboard-demo").Spec.Host, access.Status.DashboardURL)
	var routes routev1.RouteList
	s.Must(s.Client.List(s.Ctx(), &routes, client.InNamespace(s.Namespace)))
	var clientHosts []string
	for _, route := range routes.Items {
		assert.Assert(t, route.Spec.Port != nil, "the SDK crashes on a Route without a port")
		if port := route.Spec.Port.TargetPort.String(); port == "client" || port == "10001" {
			clientHosts = append(clientHosts, "ray://"+route.Spec.Host+":443")
		}
	}
	assert.DeepEqual(t, clientHosts, []string{access.Status.ClientURL})

	var secrets corev1.SecretList
	s.Must(s.Client.List(s.Ctx(), &secrets, client.InNamespace(s.Namespace), client.MatchingLabels{"ray.openshift.ai/cluster-name": "demo"}))
	var subjects []string
	for _, secret := range secrets.Items {
		if strings.Contains(secret.Name, "demo-ca-secret-") {
			ca, err := pki.ParseAuthority(secret.Data["ca.crt"], secret.Data["ca.key"])
			s.Must(err)
			subjects = append(subjects, ca.Cert.Subject.String())
		}
	}
	assert.DeepEqual(t, subjects, []string{"CN=root-ca"})
}

func TestReadyNeedsHeadProxyAndRoutes(t *testing.T) {
	s := openShift(t).env(t)
	s.Policy(fixture.ForCodeFlare)
	cluster := s.Cluster("demo")
	setHeadReady(s, cluster, metav1.ConditionTrue)
	s.Is(cluster, ready, "False/ProxyUnavailable")

	proxy := proxyOf(s, cluster)
	s.EditStatus(proxy, func() {
		proxy.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: "exceeded quota: small"}}
	})
	assert.Assert(t, is.Contains(s.Is(cluster, ready, "False/ProxyFailed").Message, "exceeded quota: small"))
	setAvailable(s, proxy, 1)
	s.Is(cluster, ready, "False/RoutePending")

	route := testenv.Get[routev1.Route](s, "ray-dashboard-demo")
	setAdmitted(s, route, corev1.ConditionFalse, "HostAlreadyClaimed")
	assert.Assert(t, is.Contains(s.Is(cluster, dashboard, "False/RouteRejected").Message, "HostAlreadyClaimed"))
	setAdmitted(s, route, corev1.ConditionTrue, "")
	s.Is(cluster, dashboard, "True")
	s.Is(cluster, ready, "False/RoutePending")
	setAdmitted(s, testenv.Get[routev1.Route](s, "rayclient-demo"), corev1.ConditionTrue, "")
	s.Is(cluster, ready, "True")

	setHeadReady(s, cluster, metav1.ConditionFalse)
	s.Is(cluster, ready, "False/HeadNotReady")
	s.Eventually(func() error {
		return errors.Join(testenv.Expect("ProxyFailed events", eventsWith(s, "ProxyFailed"), 1), testenv.Expect("RouteRejected events", eventsWith(s, "RouteRejected"), 1))
	})
}

func TestGatewayVerdictsFeedTheConditions(t *testing.T) {
	s := plain(t).env(t)
	s.Policy(fixture.ForCodeFlare, fixture.Gateway)
	cluster := s.Cluster("demo")
	setHeadReady(s, cluster, metav1.ConditionTrue)
	setAvailable(s, proxyOf(s, cluster), 1)
	verdict := func(status metav1.ConditionStatus, reason string) []metav1.Condition {
		return []metav1.Condition{{Type: "Accepted", Status: status, Reason: reason, LastTransitionTime: metav1.Now()}}
	}
	parents := func(conditions []metav1.Condition) []gatewayv1.RouteParentStatus {
		return []gatewayv1.RouteParentStatus{{ParentRef: gatewayv1.ParentReference{Name: "traefik"}, ControllerName: "example.com/test", Conditions: conditions}}
	}
	http, tls := testenv.Get[gatewayv1.HTTPRoute](s, "ray-dashboard-demo"), testenv.Get[gatewayv1.TLSRoute](s, "rayclient-demo")
	s.EditStatus(http, func() { http.Status.Parents = parents(verdict(metav1.ConditionFalse, "NotAllowedByListeners")) })
	assert.Assert(t, is.Contains(s.Is(cluster, dashboard, "False/RouteRejected").Message, "NotAllowedByListeners"))
	s.EditStatus(http, func() { http.Status.Parents = parents(verdict(metav1.ConditionTrue, "Accepted")) })
	assert.Assert(t, is.Contains(s.Is(cluster, dashboard, "False/RoutePending").Message, "BackendTLSPolicy"))
	trust := testenv.Get[gatewayv1.BackendTLSPolicy](s, names.Of(cluster).Proxy())
	s.EditStatus(trust, func() {
		trust.Status.Ancestors = []gatewayv1.PolicyAncestorStatus{{
			AncestorRef: gatewayv1.ParentReference{Name: "traefik"}, ControllerName: "example.com/test", Conditions: verdict(metav1.ConditionTrue, "Accepted"),
		}}
	})
	s.Is(cluster, dashboard, "True")
	s.Is(cluster, rayClient, "False/RoutePending")
	s.EditStatus(tls, func() { tls.Status.Parents = parents(verdict(metav1.ConditionTrue, "Accepted")) })
	s.Is(cluster, ready, "True")
}

func TestPolicyEditsRemoveWhatIsNoLongerWanted(t *testing.T) {
	s := plain(t).env(t)
	policy := s.Policy(fixture.ForCodeFlare, fixture.Ingress, func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Exposure.Ingress.Annotations = map[string]string{"example.com/mine": "{namespace}", "nginx.ingress.kubernetes.io/proxy-body-size": ""}
	})
	cluster := s.Cluster("demo")
	owns(s, cluster, dedicatedOnIngress)
	keys := keysOf(s, cluster)
	ingress := testenv.Get[networkingv1.Ingress](s, "ray-dashboard-demo")
	assert.Equal(t, ingress.Annotations["example.com/mine"], s.Namespace)
	assert.Equal(t, ingress.Annotations["nginx.ingress.kubernetes.io/proxy-body-size"], "")
	s.Edit(ingress, func() { ingress.Annotations["example.com/theirs"] = "kept" })

	s.EditPolicy(policy, fixture.Ingress)
	s.Eventually(func() error {
		annotations := testenv.Get[networkingv1.Ingress](s, ingress.Name).Annotations
		return testenv.Expect("annotations", annotations["example.com/mine"]+annotations["example.com/theirs"], "kept")
	})
	s.EditPolicy(policy, fixture.Gateway)
	owns(s, cluster, dedicatedOnGateway)
	s.EditPolicy(policy, fixture.Unexposed)
	owns(s, cluster, dedicatedUnexposed)
	unexposedKeys, identity := keysOf(s, cluster), names.Of(cluster).Proxy()+"/"+proxyconfig.IdentityCertFile
	assert.Assert(t, unexposedKeys[identity] != keys[identity], "it still names the client host")
	keys[identity] = unexposedKeys[identity]
	assert.DeepEqual(t, unexposedKeys, keys)

	s.EditPolicy(policy, fixture.NoTLS)
	owns(s, cluster, "ClusterRoleBinding Deployment NetworkPolicy×3 RayAccess RoleBinding Secret Service ServiceAccount")
	s.Is(cluster, rayClient, "False/TLSOff")
	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Dashboard.Enabled = new(false) })
	owns(s, cluster, "NetworkPolicy×2 RayAccess")
	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Network.Enabled = new(false) })
	owns(s, cluster, "RayAccess")
}

func TestLosingThePolicyRemovesRoutesFirstAndTheCALast(t *testing.T) {
	p := openShift(t)
	s := p.env(t)
	namespace := testenv.GetIn[corev1.Namespace](s, "", s.Namespace)
	policy := s.Policy(fixture.ForCodeFlare, func(spec *v1alpha1.RayGuardPolicySpec) { spec.NamespaceSelector.MatchLabels["guarded"] = "true" })
	cluster := s.Cluster("demo")
	s.Edit(namespace, func() { namespace.Labels["guarded"] = "true" })
	owns(s, cluster, dedicatedOnRoutes)
	p.settle(t, 0)

	requests := p.apiProxy.Mark()
	s.Edit(namespace, func() { delete(namespace.Labels, "guarded") })
	owns(s, cluster, "")
	assert.Equal(t, order(requests(), "DELETE"),
		"routes deployments services secrets serviceaccounts networkpolicies rolebindings services clusterrolebindings networkpolicies secrets rayaccesses")
	s.Eventually(func() error { return testenv.Expect("events", eventsWith(s, v1alpha1.ReasonNoPolicy), 1) })

	s.Edit(namespace, func() { namespace.Labels["guarded"] = "true" })
	owns(s, cluster, dedicatedOnRoutes)
	head := newPod(s, cluster, names.NodeHead, "head")
	p.settle(t, 0)
	ca := caOf(s, cluster)
	s.Delete(policy)
	owns(s, cluster, "RayAccess Secret")
	s.Is(cluster, tlsActive, "True/RestartRequired")
	s.Is(cluster, ready, "False/NoPolicy")
	assert.DeepEqual(t, caOf(s, cluster).Data, ca.Data)
	worker := newPod(s, cluster, names.NodeWorker, "worker")
	assert.Equal(t, worker.Labels[names.LabelTLS], "true", "a new pod follows the live ones")
	s.Delete(head)
	s.Delete(worker)
	owns(s, cluster, "")
}

func TestSwitchingPlacementLeavesNothingAndOpensNoGap(t *testing.T) {
	p := openShift(t)
	s := p.env(t)
	policy := s.Policy(fixture.ForCodeFlare)
	cluster := s.Cluster("demo")
	owns(s, cluster, dedicatedOnRoutes)
	url := s.Access(cluster).Status.DashboardURL
	defer watchInvariant(t, p)()

	setHeadReady(s, cluster, metav1.ConditionTrue)
	setAvailable(s, proxyOf(s, cluster), 1)
	internalURL := s.Access(cluster).Status.InternalURL
	staysWhileRefused := func(next *appsv1.Deployment, old string) {
		t.Helper()
		s.EditStatus(next, func() {
			next.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: "exceeded quota"}}
		})
		assert.Assert(t, is.Regexp("stays until.*exceeded quota", s.Is(cluster, ready, "False/ProxyFailed").Message))
		s.Is(cluster, dashboard, "True")
		owns(s, cluster, old)
		assert.Equal(t, s.Access(cluster).Status.InternalURL, internalURL)
		assert.Assert(t, is.Contains(openPorts(s, cluster)(), "2 source: 8264; 2 source: 10001"))
		setAvailable(s, next, 1)
	}

	s.EditPolicy(policy, fixture.Shared)
	staysWhileRefused(sharedProxyOf(s), dedicatedOnRoutes)
	owns(s, cluster, sharedWithRelay)
	eventuallyMatches(s, "1 source: 8264; 1 source: 10001", openPorts(s, cluster))
	internalURL = s.Access(cluster).Status.InternalURL
	assert.Equal(t, census(sharedProxyObjects(s)), "ClusterRoleBinding Deployment NetworkPolicy PodDisruptionBudget RoleBinding Route×2 Secret Service ServiceAccount")
	assert.Equal(t, s.Access(cluster).Status.DashboardURL, url)
	setAvailable(s, sharedProxyOf(s), 2)
	s.PolicyIs(policy, ready, "True")
	p.settle(t, 0)

	requests := p.apiProxy.Mark()
	second := s.Cluster("second")
	s.Is(second, ready, "False/HeadNotReady")
	p.settle(t, 0)
	assert.Assert(t, len(about(requests())) <= 11, "a new cluster under a Shared proxy: %v", about(requests()))
	route := testenv.GetIn[routev1.Route](s, harness.OperatorNamespace, names.Of(second).DashboardLabel())
	s.Delete(second)
	s.Gone(route)

	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Dashboard.Proxy = v1alpha1.ProxyDedicated })
	staysWhileRefused(proxyOf(s, cluster), strings.Replace(dedicatedOnRoutes, "RayAccess", "RayAccess RayGuardSite", 1))
	owns(s, cluster, dedicatedOnRoutes)
	testenv.Get[routev1.Route](s, "ray-dashboard-demo")
	s.Eventually(func() error { return testenv.Expect("the Shared proxy", census(sharedProxyObjects(s)), "") })
}

func TestStrangersObjectIsReportedAndStopsLaterSteps(t *testing.T) {
	s := openShift(t).env(t)
	s.Policy(fixture.ForCodeFlare)
	theirs := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: names.Cluster{Namespace: s.Namespace, Name: "demo"}.Proxy()}}
	s.Create(theirs)
	cluster := s.Cluster("demo")
	assert.Assert(t, is.Contains(s.Is(cluster, ready, "False/NameConflict").Message, "ServiceAccount "+theirs.Name))
	s.Is(cluster, isolated, "True")
	s.Is(cluster, rayClient, "False/Blocked")
	owns(s, cluster, "NetworkPolicy×4 RayAccess Secret")
	assert.Equal(t, testenv.Get[corev1.ServiceAccount](s, theirs.Name).ResourceVersion, theirs.ResourceVersion)
	s.Delete(theirs)
	owns(s, cluster, dedicatedOnRoutes)
}
