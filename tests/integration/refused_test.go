package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

type attempts struct {
	count atomic.Int32
	last  atomic.Pointer[time.Time]
}

// follow notes the operator's requests of one sort. It can refuse them, with a text that differs each time.
func (p *platform) follow(t *testing.T, method, pathPart string, refuse bool) *attempts {
	t.Helper()
	tries := &attempts{}
	p.apiProxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == method && strings.Contains(r.URL.Path, pathPart) {
			tries.last.Store(new(time.Now()))
			if count := tries.count.Add(1); refuse {
				http.Error(w, fmt.Sprint("refusal ", count), http.StatusForbidden)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
	t.Cleanup(func() { p.apiProxy.Intercept(nil) })
	return tries
}

func (a *attempts) backOff() error {
	return testenv.Expect("it backs off", a.count.Load() > 1 && time.Since(*a.last.Load()) > 1500*time.Millisecond, true)
}

func TestRefusedObjectIsNamedAndOthersCarryOn(t *testing.T) {
	p := openShift(t)
	s, other := p.env(t), p.env(t)
	s.Policy(fixture.ForCodeFlare)
	other.Policy()
	none := corev1.ResourceList{"services": resource.MustParse("0")}
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "no-services"}, Spec: corev1.ResourceQuotaSpec{Hard: none}}
	s.Create(quota)
	s.EditStatus(quota, func() { quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none} })
	s.Eventually(func() error {
		probe := &corev1.Service{ObjectMeta: quota.ObjectMeta, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 1}}}}
		probe.ResourceVersion = ""
		return testenv.Expect("the quota holds", s.Client.Create(s.Ctx(), probe, client.DryRunAll) != nil, true)
	})

	tries := p.follow(t, http.MethodPost, s.Namespace+"/services", false)
	cluster := s.Cluster("demo")
	assert.Assert(t, is.Regexp("^Service demo-proxy-.*exceeded quota: no-services", s.Is(cluster, ready, "False/WriteFailed").Message))
	owns(s, cluster, "ClusterRoleBinding NetworkPolicy×4 RayAccess RoleBinding Secret×2 ServiceAccount")
	owns(other, other.Cluster("demo"), onRoutes)
	s.Eventually(tries.backOff)
	assert.Equal(t, eventsWith(s, v1alpha1.ReasonWriteFailed), int32(1))
	s.Delete(quota)
	owns(s, cluster, dedicatedOnRoutes)
}

func TestMissingRightIsNamedAndOpensNothing(t *testing.T) {
	p := ownPlatform(t, rayClusters(), harness.OpenShift)
	s, other := p.env(t), p.env(t)
	p.withheld = `cannot create resource \"networkpolicies\"`
	role := testenv.GetIn[rbacv1.ClusterRole](s, "", harness.OperatorRole)
	shipped := role.DeepCopy()
	shipped.ObjectMeta = metav1.ObjectMeta{Name: "as-shipped"}
	account := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: harness.OperatorNamespace, Name: p.Bundle.Deployment().Spec.Template.Spec.ServiceAccountName}
	s.Create(shipped, harness.Binding(other.Namespace, shipped.Name, account), harness.Binding(harness.OperatorNamespace, shipped.Name, account))
	s.Edit(role, func() {
		for i, rule := range role.Rules {
			if slices.Contains(rule.Resources, "networkpolicies") {
				role.Rules[i].Verbs = slices.DeleteFunc(rule.Verbs, func(verb string) bool { return verb == "create" })
			}
		}
	})
	p.start(t)
	s.Policy()
	other.Policy()

	cluster := s.Cluster("demo")
	assert.Assert(t, is.Regexp(`^NetworkPolicy demo-.*cannot create resource "networkpolicies"`, s.Is(cluster, isolated, "False/WriteFailed").Message))
	owns(other, other.Cluster("demo"), onRoutes)
	owns(s, cluster, "RayAccess")
	s.Edit(role, func() { role.Rules = shipped.Rules })
	owns(s, cluster, onRoutes)
}

func TestRefusedRenewalHidesNoExpiryAndKeepsNoPortOpen(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	policy := s.Policy(fixture.Certificates)
	cluster := s.Cluster("demo")
	s.Access(cluster)
	secret, opening := caOf(s, cluster), testenv.Get[networkingv1.NetworkPolicy](s, names.Of(cluster).Client())
	expiring, err := authorityOf(s, secret).Renewed(time.Now(), time.Hour)
	s.Must(err)

	tries := p.follow(t, http.MethodPut, s.Namespace+"/secrets/", true)
	s.Edit(secret, func() { secret.Data[pki.CACertFile] = expiring.CertPEM })
	s.Is(cluster, tlsActive, "False/WriteFailed")
	s.Eventually(tries.backOff)
	assert.Assert(t, s.Access(cluster).Status.CAExpiry.Time.Equal(expiring.Cert.NotAfter))
	assert.Equal(t, int64(p.settle(t, 0).Sum("rayguard_certificate_earliest_expiry_timestamp_seconds")), expiring.Cert.NotAfter.Unix())
	assert.Equal(t, eventsWith(s, v1alpha1.ReasonWriteFailed), int32(1))

	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Client.Expose = new(false) })
	s.Gone(opening)
}

func TestRefusedReportIsOneEventWithItsCause(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy()
	tries := p.follow(t, http.MethodPost, s.Namespace+"/rayaccesses", true)
	s.Cluster("demo")
	s.Eventually(tries.backOff)
	var events corev1.EventList
	s.Must(s.Client.List(s.Ctx(), &events, client.InNamespace(s.Namespace)))
	assert.Assert(t, len(events.Items) == 1 && events.Items[0].Count == 1, events.Items)
	assert.Assert(t, is.Regexp("no report.*RayAccess demo.*refusal 1", events.Items[0].Message))
}
