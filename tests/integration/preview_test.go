package integration

import (
	"fmt"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/fs"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func TestTrustFollowsTheClustersOfAnOwner(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	policy := s.Policy(fixture.Ingress)
	scorer := s.Cluster("scorer", fixture.Annotation(rayspec.AnnotationTrustClusters, "trainer, rayservice/model"))
	trusted := func() string {
		var clusters []string
		for _, rule := range testenv.Get[networkingv1.NetworkPolicy](s, names.Of(scorer).WorkersPolicy()).Spec.Ingress {
			for _, peer := range rule.From {
				clusters = append(clusters, isolation.ClustersOf(peer)...)
			}
		}
		return fmt.Sprint(clusters)
	}
	eventuallyMatches(s, `^\[trainer\]$`, trusted)
	s.Is(scorer, isolated, "True")
	p.pluginAs(t, s, "cluster-admin").gets(0, "note: OpenToClusters: the cluster trainer reaches all its ports", "audit")

	service := servedBy(s, "blue")
	s.Edit(scorer, func() { scorer.Annotations[rayspec.AnnotationTrustClusters] = "trainer, rayservice/" + service.Name })
	eventuallyMatches(s, `^\[blue trainer\]$`, trusted)
	s.EditStatus(service, func() { service.Status.ActiveServiceStatus.RayClusterName = "green" })
	eventuallyMatches(s, `^\[blue green trainer\]$`, trusted)
	s.Delete(service)
	eventuallyMatches(s, `^\[trainer\]$`, trusted)

	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Admission.OpenPorts = v1alpha1.AdmissionRefuse })
	eventuallyMatches(s, `^\[\]$`, trusted)
	late := fixture.Cluster(s.Namespace, "late", fixture.Annotation(rayspec.AnnotationTrustClusters, "trainer"))
	assert.ErrorContains(t, s.Client.Create(s.Ctx(), late), "admission.openPorts")
	connected := fixture.Cluster(s.Namespace, "connected")
	connected.Spec.HeadGroupSpec.Template.Labels = map[string]string{names.LabelConnect: "true"}
	assert.ErrorContains(t, s.Client.Create(s.Ctx(), connected), "remove the label")
}

func TestPreviewOfALiveClusterBeforeRayguard(t *testing.T) {
	waitForRoom(t)
	bare, err := harness.Start(t.Context(), rayClusters(), harness.Gateway)
	assert.NilError(t, err)
	defer bare.Stop()
	s, edge := testenv.New(t, bare.Client), testenv.New(t, bare.Client)
	front, err := bare.NewAPIProxy()
	s.Must(err)
	token, err := harness.NewAdmin(s.Ctx(), s.Client, s.Namespace, "admin")
	s.Must(err)
	kubeconfig, err := harness.WriteKubeconfig(t.TempDir(), front.Config, token)
	s.Must(err)
	admin := pluginUser{harness.Plugin{Kubeconfig: kubeconfig, Namespace: s.Namespace, Dir: t.TempDir()}, t}

	cluster := s.Cluster("demo")
	caller := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: edge.Namespace, Name: "api"}}
	settings := corev1.EnvFromSource{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "api"}}}
	caller.Spec.Containers = []corev1.Container{{Name: "api", Image: "api", EnvFrom: []corev1.EnvFromSource{settings}}}
	backend := gatewayv1.BackendObjectReference{Name: "demo-head-svc", Namespace: new(gatewayv1.Namespace(s.Namespace)), Port: new(gatewayv1.PortNumber(8265))}
	route := &gatewayv1.HTTPRoute{ObjectMeta: caller.ObjectMeta}
	route.Spec.Rules = []gatewayv1.HTTPRouteRule{{BackendRefs: []gatewayv1.HTTPBackendRef{{BackendRef: gatewayv1.BackendRef{BackendObjectReference: backend}}}}}
	edge.Create(&corev1.ConfigMap{ObjectMeta: caller.ObjectMeta, Data: map[string]string{"RAY_ADDRESS": "http://demo-head-svc." + s.Namespace + ":8265"}}, route, caller)

	policy := fs.NewFile(t, "policy", fs.WithContent("{apiVersion: rayguard.io/v1alpha1, kind: RayGuardPolicy, metadata: {name: rollout}, spec: {namespaceSelector: {matchLabels: {a: b}}}}"))
	admin.gets(3, "as if it selected.*the HTTPRoute [^ ]*/api leads to port 8265.*the Pod [^ ]*/api calls demo-head-svc.*This assumes", "check", "-A", "--policy", policy.Path())

	stray := func(name string, labels map[string]string) *corev1.Pod {
		pod := fixture.Pod(cluster, names.NodeHead, name)
		pod.Labels = labels
		pod.OwnerReferences = nil
		return pod
	}
	s.Create(
		stray("left", map[string]string{names.LabelRayCluster: "gone", names.LabelRayNodeType: names.NodeHead}),
		stray("guest", map[string]string{names.LabelRayCluster: "demo"}),
		stray("by-hand", map[string]string{names.LabelRayNodeType: names.NodeHead}))
	admin.gets(3, "by-hand has Ray's labels and no cluster.*/gone: NotIsolated.*NotANode: the pod guest.*note: NoPolicy.*all namespaces: 2\\..*labels: 3", "audit", "-A")

	requests := func(command string) int {
		since := front.Mark()
		admin.gets(3, "", command, "-A")
		return len(since())
	}
	few := requests("check") + requests("audit")
	for range 20 {
		testenv.New(t, bare.Client).Cluster("more")
	}
	checks, audits := requests("check"), requests("audit")
	assert.Equal(t, checks+audits, few)
	assert.Assert(t, checks < 50 && audits < 50, "%d and %d requests", checks, audits)
}
