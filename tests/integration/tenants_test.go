package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func TestObjectsTooLargeForTheCacheAreReadWhenNeeded(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy(fixture.Certificates)
	cluster := s.Cluster("demo", func(c *rayv1.RayCluster) {
		c.Spec.HeadGroupSpec.HeadService = &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "large"}, Spec: corev1.ServiceSpec{ExternalIPs: make([]string, 5000)}}
	})
	s.Is(cluster, isolated, "True")
	assert.Assert(t, rayspec.HasCertificate(newPod(s, cluster, names.NodeHead, "head")))
	assert.Assert(t, strings.HasPrefix(s.Access(cluster).Status.ClientURL, "ray://large."))
	policy := testenv.Get[networkingv1.NetworkPolicy](s, names.Of(cluster).HeadPolicy())
	rules := len(policy.Spec.Ingress)
	p.settle(t, 0)

	requests := p.apiProxy.Mark()
	s.Edit(policy, func() { policy.Spec.Ingress = make([]networkingv1.NetworkPolicyIngressRule, 2000) })
	s.Eventually(func() error {
		return testenv.Expect("rules", len(testenv.Get[networkingv1.NetworkPolicy](s, policy.Name).Spec.Ingress), rules)
	})
	s.Edit(cluster, func() { fixture.Suspended(cluster) })
	s.Is(cluster, ready, "False/Suspended")
	for _, read := range []string{"/rayclusters/demo", "/networkpolicies/" + policy.Name} {
		assert.Check(t, slices.ContainsFunc(requests(), func(r harness.Request) bool { return r.Method == http.MethodGet && strings.HasSuffix(r.Path, read) }),
			"%s came from the cache", read)
	}
}

func TestOnePolicysSlowWriteHoldsUpNoOther(t *testing.T) {
	p := plain(t)
	slow, other := p.env(t), p.env(t)
	slow.Policy()
	var stuck atomic.Bool
	release := make(chan struct{})
	defer p.apiProxy.Intercept(nil)
	defer close(release)
	p.apiProxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isWrite(r) && (strings.Contains(r.URL.Path, "/"+slow.Namespace+"/") || strings.Contains(r.URL.Path, "/rayguardpolicies/stuck/")) {
			stuck.Store(true)
			<-release
		}
		next.ServeHTTP(w, r)
	})
	slow.Cluster("demo")
	slow.Eventually(func() error { return testenv.Expect("a write hangs", stuck.Load(), true) })
	slow.Create(fixture.Policy("stuck"))

	other.Patience /= 2 // Less than the minute after which the operator gives up on a write.
	policy := other.Policy()
	cluster := other.Cluster("demo")
	other.Access(cluster)
	other.EditPolicy(policy, fixture.ForCodeFlare)
	setAvailable(other, proxyOf(other, cluster), 1)
	owns(other, cluster, dedicatedUnexposed)
	other.Eventually(func() error { return testenv.Expect("the Shared proxy", census(sharedProxyObjects(other)), "") })
}

func TestAdmittingAPodAllocatesTheSameBesideManyOthers(t *testing.T) {
	p := ownPlatform(t, rayClusters())
	s := p.env(t)
	small, large := s.Cluster("small"), s.Cluster("large")
	newPod(s, small, names.NodeWorker, "only")
	var creating sync.WaitGroup
	for worker := range 4 {
		creating.Go(func() {
			for i := range 250 {
				assert.Check(t, s.Client.Create(s.Ctx(), fixture.Pod(large, names.NodeWorker, fmt.Sprint("pod-", worker, "-", i))))
			}
		})
	}
	creating.Wait()
	p.start(t)
	s.Policy()
	allocated := func(cluster *rayv1.RayCluster) float64 {
		const total = "go_memstats_alloc_bytes_total"
		s.Access(cluster)
		before := p.settle(t, 0).Sum(total)
		for range 100 {
			s.Must(s.Client.Create(s.Ctx(), fixture.Pod(cluster, names.NodeWorker, "new"), client.DryRunAll))
		}
		return p.settle(t, 0).Sum(total) - before
	}
	beside1, beside1000 := allocated(small), allocated(large)
	assert.Assert(t, beside1 > 0 && beside1000 < 3*beside1, "%.0f bytes beside one pod, %.0f beside a thousand", beside1, beside1000)
}
