package integration

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

const tokenRequired = v1alpha1.ConditionRayTokenRequired

func hasToken(cluster *rayv1.RayCluster) bool { return rayspec.AuthOf(cluster).TokenMode }

var oldRay = fixture.Ray("rayproject/ray:2.46.0", "")

func jobWith(s *testenv.Env, edits ...fixture.Edit) *rayv1.RayJob {
	spec := rayv1.RayJobSpec{RayClusterSpec: &fixture.Cluster("", "", edits...).Spec}
	return &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "job"}, Spec: spec}
}

func TestRaysTokenIsAddedOnceAndCannotBeDropped(t *testing.T) {
	p := ownPlatform(t, kubeRay())
	p.start(t)
	s := p.env(t)
	earlier := s.Cluster("earlier")
	s.Policy()
	noVersion := fixture.Ray("rayproject/ray:2.54.0-py311", "")
	replace := func(stored *rayv1.RayCluster, edits ...fixture.Edit) (*rayv1.RayCluster, error) {
		manifest := fixture.Cluster(s.Namespace, stored.Name, edits...)
		manifest.ResourceVersion = testenv.Get[rayv1.RayCluster](s, stored.Name).ResourceVersion
		return manifest, s.Client.Update(s.Ctx(), manifest)
	}

	cluster := s.Cluster("demo", noVersion)
	assert.Assert(t, hasToken(cluster) && cluster.Spec.RayVersion == "2.54.0")
	replaced, err := replace(cluster, noVersion)
	assert.Assert(t, err == nil && replaced.ResourceVersion == cluster.ResourceVersion, err)
	replaced, err = replace(earlier)
	assert.Assert(t, err == nil && replaced.ResourceVersion == earlier.ResourceVersion && !hasToken(replaced), err)
	assert.Check(t, is.Regexp("one barrier.*create it again", s.Is(earlier, tokenRequired, "False/OneBarrier").Message))

	s.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "llm"}, StringData: map[string]string{"HF_TOKEN": "a"}})
	assert.Check(t, !hasToken(s.Cluster("llm")), "its pods would wait for a key that this Secret lacks")

	p.settle(t, 0)
	p.operator.Stop()
	trial := tenant{s, client.NewDryRunClient(s.Client)}
	for name, edit := range map[string]fixture.Edit{
		"left out":     func(c *rayv1.RayCluster) { c.Spec.AuthOptions = nil },
		"disabled":     fixture.NoToken,
		"a variable":   fixture.Env(rayspec.EnvAuthMode, "disabled"),
		"an old image": fixture.Ray("rayproject/ray:2.51.1", "2.54.0"),
	} {
		s.Eventually(func() error { return refusedBy("rules", edits(trial, cluster, edit)) })
		assert.Check(t, edits(trial, earlier, edit), name)
	}
	assert.Check(t, edits(trial, cluster, fixture.Suspended))
	assert.Check(t, edits(trial, cluster, fixture.Ray("example.com/team/trainer:1.2.3", "2.54.0")))
}

func TestRaysTokenIsDemandedWhereItIsTheOnlyBarrier(t *testing.T) {
	s := plain(t).env(t)
	policy := s.Policy()
	admits := func(obj client.Object) error { return s.Client.Create(s.Ctx(), obj, client.DryRunAll) }
	onHost := fixture.EveryPod(func(pod *corev1.PodSpec) { pod.HostNetwork = true })
	old := s.Cluster("old", oldRay)
	s.Access(old)
	selects := &rayv1.RayJob{ObjectMeta: jobWith(s).ObjectMeta, Spec: rayv1.RayJobSpec{ClusterSelector: map[string]string{names.LabelRayCluster: old.Name}}}
	refused := map[string]client.Object{
		"admits KubeRay.*Ray 2.46.0 has no token mode.*admission.noRayToken to Warn": jobWith(s, oldRay),

		"hostNetwork.*set rayVersion":      fixture.Cluster(s.Namespace, "a", onHost, fixture.Ray("example.com/mine", "")),
		"may not call the cluster old":     selects,
		"correct or remove rayVersion":     jobWith(s, fixture.Ray("rayproject/ray:2.54.0", "2.9.0")),
		"authOptions.mode is disabled; re": jobWith(s, fixture.NoToken),
	}
	for want, obj := range refused {
		assert.Check(t, is.Regexp(want, fmt.Sprint(admits(obj))))
	}
	job := jobWith(s)
	assert.Check(t, admits(job))
	assert.Check(t, job.Spec.RayClusterSpec.AuthOptions == nil, "only a RayCluster is changed")
	assert.Check(t, admits(fixture.Cluster(s.Namespace, "a", onHost)))

	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Admission.NoRayToken = v1alpha1.AdmissionWarn })
	for want, obj := range refused {
		assert.Check(t, admits(obj), want)
	}
	s.EditPolicy(policy, fixture.TrustNamespace)
	assert.Check(t, !hasToken(s.Cluster("direct")))
}

func TestOnKubeRay14NoClusterHasAToken(t *testing.T) {
	s := plain(t).env(t)
	s.Policy(func(spec *v1alpha1.RayGuardPolicySpec) { spec.Admission.NoRayToken = v1alpha1.AdmissionAuto })
	assert.Check(t, is.Contains(s.Is(s.Cluster("demo"), tokenRequired, "False/OneBarrier").Message, "KubeRay 1.5.1"))
	assert.ErrorContains(t, s.Client.Create(s.Ctx(), jobWith(s)), "KubeRay 1.5.1")
}

func TestRaysTokenIsReportedOnlyOnceTheHeadHasDemandedIt(t *testing.T) {
	p := ownPlatform(t, kubeRay())
	p.start(t, "POD_IP=192.0.2.1", "NODE_IP=192.0.2.2")
	s := p.env(t)
	role := &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: "status-writer"},
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{"ray.io"}, Resources: []string{"rayclusters/status"}, Verbs: []string{"update"}}},
	}
	s.Create(role, harness.Binding(s.Namespace, role.Name, kubeRayPod(s, "kuberay")))
	s.Policy()
	withHead := func(name string, status int) *rayv1.RayCluster {
		dashboard := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(dashboard.Close)
		cluster := s.Cluster(name, fixture.Param("dashboard-port", fmt.Sprint(dashboard.Listener.Addr().(*net.TCPAddr).Port)))
		selecting(s, cluster, name, rayv1.HTTPMode)
		s.Is(cluster, tokenRequired, "Unknown/TokenUntested")
		s.Must(p.MarkRunning(s.Ctx(), newPod(s, cluster, names.NodeHead, name)))
		setHeadReady(s, cluster, metav1.ConditionTrue)
		return cluster
	}
	honest, careless := withHead("honest", http.StatusUnauthorized), withHead("careless", http.StatusOK)
	s.Is(honest, tokenRequired, "True/TokenDemanded")
	s.Is(honest, v1alpha1.ConditionKubeRayAdmitted, "True")
	s.Is(careless, ready, "False/TokenIgnored")
	s.Is(careless, v1alpha1.ConditionKubeRayAdmitted, "False/KubeRayNeedsToken")

	// Admission cannot refuse a RayJob whose cluster comes later.
	old := fixture.Cluster(s.Namespace, "old", oldRay)
	selecting(s, old, "early", rayv1.K8sJobMode)
	s.Create(old)
	s.Is(old, v1alpha1.ConditionKubeRayAdmitted, "False/KubeRayNeedsToken")
	for _, closed := range []*rayv1.RayCluster{careless, old} {
		rules := fmt.Sprint(testenv.Get[networkingv1.NetworkPolicy](s, names.Of(closed).HeadPolicy()).Spec.Ingress)
		assert.Check(t, !strings.Contains(rules, names.KubeRayOperator) && !strings.Contains(rules, "job-name"), rules)
	}
}

func TestClustersWithTrustShareRaysToken(t *testing.T) {
	s := withKubeRay(t).env(t)
	s.Policy()
	tokenOf := func(cluster *rayv1.RayCluster) string {
		testenv.Get[corev1.Secret](s, names.Of(cluster).CASecret(cluster.UID)) // From then on, pods may read the token.
		return string(testenv.Get[corev1.Secret](s, cluster.Name).Data[rayspec.AuthTokenKey])
	}
	earlier := s.Cluster("a-earlier", fixture.Groups(0))
	scorer := s.Cluster("b-scorer", fixture.Groups(0), fixture.Annotation(rayspec.AnnotationTrustClusters, "a-earlier, c-later"))
	later, other := s.Cluster("c-later", fixture.Groups(0)), s.Cluster("d-other", fixture.Groups(0))
	assert.Check(t, tokenOf(scorer) == tokenOf(earlier) && tokenOf(later) == tokenOf(scorer) && tokenOf(other) != tokenOf(scorer))

	s.Edit(other, func() {
		fixture.Annotation(rayspec.AnnotationTrustClusters, scorer.Name)(other)
		fixture.Suspended(other)
	})
	s.Eventually(func() error {
		return testenv.Expect("a restart brings the token", tokenOf(other) == tokenOf(scorer), true)
	})
}
