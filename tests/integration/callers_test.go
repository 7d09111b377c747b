package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// admits waits until the head's policy lets in exactly want, beside its own pods, its proxy, the operator and the scrapers.
func admits(s *testenv.Env, cluster *rayv1.RayCluster, want string) {
	s.T.Helper()
	s.Eventually(func() error {
		var found []string
		for _, rule := range testenv.Get[networkingv1.NetworkPolicy](s, names.Of(cluster).HeadPolicy()).Spec.Ingress {
			for _, peer := range rule.From {
				switch pods := metav1.FormatLabelSelector(peer.PodSelector); {
				case strings.Contains(pods, names.KubeRayOperator):
					found = append(found, fmt.Sprint("KubeRay in ", peer.NamespaceSelector.MatchExpressions[0].Values))
				case strings.Contains(pods, "rayguard-operator"): // It tests Ray's token.
				case pods != "<none>" && !strings.Contains(pods, names.LabelProxy) && !strings.Contains(pods, names.LabelRayCluster):
					found = append(found, pods)
				}
			}
		}
		return testenv.Expect("whom "+cluster.Name+" admits", strings.Join(found, ", "), want)
	})
}

func kubeRayPod(home *testenv.Env, account string, args ...string) rbacv1.Subject {
	home.Create(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: home.Namespace, Name: account, Labels: map[string]string{names.LabelComponent: names.KubeRayOperator}},
		Spec:       corev1.PodSpec{ServiceAccountName: account, Containers: []corev1.Container{{Name: "manager", Image: "none", Args: args}}},
	})
	return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: home.Namespace, Name: account}
}

func selecting(s *testenv.Env, cluster *rayv1.RayCluster, name string, mode rayv1.JobSubmissionMode) *rayv1.RayJob {
	job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name}, Spec: rayv1.RayJobSpec{
		ClusterSelector: map[string]string{names.LabelRayCluster: cluster.Name}, SubmissionMode: mode,
	}}
	s.Create(job)
	return job
}

func TestKubeRayIsTrustedByItsRightsAndOnlyWhereItIsNeeded(t *testing.T) {
	p := ownPlatform(t, kubeRay())
	p.start(t)
	s, genuine := p.env(t), p.env(t)
	s.Policy(func(spec *v1alpha1.RayGuardPolicySpec) { spec.NamespaceSelector = metav1.LabelSelector{} })
	role := &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: "status-writer"},
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{"ray.io"}, Resources: []string{"rayclusters/status"}, Verbs: []string{"update"}}},
	}
	s.Create(role)
	cluster, kubeRay := s.Cluster("demo"), "KubeRay in ["+genuine.Namespace+"]"
	job := selecting(s, cluster, "direct", rayv1.HTTPMode)
	assert.Assert(t, is.Contains(s.Is(cluster, v1alpha1.ConditionKubeRayAdmitted, "False/KubeRayNotFound").Message, "network.peers.kuberay"))

	// Its rights in the cluster's namespace count.
	account := kubeRayPod(genuine, "kuberay")
	// Each gets the right only after its pod exists: one in the cluster's namespace, the other in its own.
	impostor := p.env(t)
	s.Create(harness.Binding(impostor.Namespace, role.Name, kubeRayPod(impostor, "kuberay")), harness.Binding(s.Namespace, role.Name, account))
	admits(s, cluster, kubeRay)
	s.Is(cluster, v1alpha1.ConditionKubeRayAdmitted, "True")
	s.Delete(job)
	admits(s, cluster, "")

	// Submitters are admitted by the names of the jobs that have not ended.
	first, second := selecting(s, cluster, "first", rayv1.K8sJobMode), selecting(s, cluster, "second", "")
	admits(s, cluster, "batch.kubernetes.io/job-name in (first,second), "+kubeRay)
	s.EditStatus(first, func() { first.Status.JobDeploymentStatus = rayv1.JobDeploymentStatusComplete })
	s.EditStatus(second, func() { // It has missed its deadline, and KubeRay will have to stop it.
		second.Status.JobDeploymentStatus, second.Status.JobStatus = rayv1.JobDeploymentStatusFailed, rayv1.JobStatusRunning
	})
	p.settle(t, 0)
	admits(s, cluster, "batch.kubernetes.io/job-name in (second), "+kubeRay)
	service := servedBy(s, "served")
	admits(s, s.Cluster("served", func(c *rayv1.RayCluster) {
		c.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(service, rayv1.GroupVersion.WithKind("RayService"))}
	}), kubeRay)
	admits(s, s.Cluster("unused"), "")
	s.Delete(second)

	// The cost does not multiply.
	const impostors, tenants = 30, 15
	everywhere := kubeRayPod(genuine, "everywhere")
	s.Create(&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "kuberay"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name}, Subjects: []rbacv1.Subject{everywhere}})
	requests := p.apiProxy.Mark()
	for range impostors / 3 {
		home := p.env(t)
		for i := range 3 {
			kubeRayPod(home, fmt.Sprint("impostor-", i))
		}
	}
	for range tenants {
		tenant := p.env(t)
		cluster := tenant.Cluster("demo")
		selecting(tenant, cluster, "job", rayv1.HTTPMode)
		admits(tenant, cluster, kubeRay)
	}
	// Each question is asked again as time passes, so the distinct ones are counted.
	questions := map[string]bool{}
	for _, r := range about(requests()) {
		if r.Review != "" || (r.Method == http.MethodGet && strings.HasSuffix(r.Path, "rolebindings")) {
			questions[r.Path+r.Review] = true
		}
	}
	assert.Assert(t, len(questions) <= impostors+tenants+10, "%d questions", len(questions))

	// A restart takes nothing away while the operator asks again.
	p.settle(t, 0)
	p.operator.Stop()
	requests = p.apiProxy.Mark()
	p.start(t)
	s.Eventually(func() error {
		asked := slices.ContainsFunc(requests(), func(r harness.Request) bool {
			return strings.Contains(r.Review, ":kuberay") && strings.Contains(r.Review, s.Namespace)
		})
		return testenv.Expect("it has asked about the namespace", asked, true)
	})
	p.settle(t, 0)
	assert.Assert(t, is.Len(writes(requests()), 0))

	// Calls through the API server do not come from KubeRay's pod.
	selecting(s, cluster, "again", rayv1.HTTPMode)
	s.Create(&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "proxied"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects: []rbacv1.Subject{kubeRayPod(genuine, "proxied", "--use-kubernetes-proxy")}})
	assert.Assert(t, is.Contains(s.Is(cluster, v1alpha1.ConditionKubeRayAdmitted, "False/KubeRayUsesAPIServer").Message, "network.peers.kuberay"))
}
