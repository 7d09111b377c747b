package integration

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func TestWorstTenantStaysIsolatedAndStopsNoOther(t *testing.T) {
	p := platformAlone(t, kubeRay()) // The API server admits an update after 3 s, also if it has itself been starved for that long.
	worst, other := p.env(t), p.env(t)
	objects := fixture.WorstTenant(worst.Namespace)
	worst.Create(slices.Concat(objects[:7], objects[len(objects)-20:])...) // The benchmark has all of them.
	p.start(t)
	worst.Policy(func(spec *v1alpha1.RayGuardPolicySpec) { spec.Admission.HostNetwork = v1alpha1.AdmissionRefuse })
	other.Policy()
	other.Is(other.Cluster("demo"), isolated, "True")

	for _, name := range []string{"command", "groups", "containers"} {
		cluster := fixture.Cluster(worst.Namespace, name)
		assert.Check(t, worst.Is(cluster, isolated, "").Status != metav1.ConditionTrue)
		testenv.Get[networkingv1.NetworkPolicy](worst, names.Of(cluster).HeadPolicy())
		patch := func(spec string) error {
			return worst.Client.Patch(worst.Ctx(), cluster, client.RawPatch(types.MergePatchType, []byte(`{"spec": `+spec+`}`)), client.DryRunAll)
		}
		assert.Check(t, is.ErrorContains(patch(`{"headGroupSpec": {"template": {"spec": {"hostNetwork": true}}}}`), "hostNetwork"), name)
		worst.Eventually(func() error { return patch(`{"suspend": true}`) })
	}
	for _, rules := range objects[len(objects)-20:] {
		worst.Delete(rules)
	}
	worst.Is(objects[0], isolated, "Unknown/TooLargeToCheck")
	assert.ErrorContains(t, other.Client.Create(other.Ctx(), fixture.Cluster(other.Namespace, "new", fixture.UnclosedSubstitutions(30_000))), "rayguard reads at most")
}

func TestPodsOfALargeClusterShareOneReadOfIt(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy()
	requests := p.apiProxy.Mark()
	cluster := s.Cluster("large", fixture.DifferentGroups(100))
	s.Access(cluster)
	var admitting sync.WaitGroup
	for range 40 {
		admitting.Go(func() {
			assert.Check(t, s.Client.Create(s.Ctx(), fixture.Pod(cluster, names.NodeWorker, "new"), client.DryRunAll))
		})
	}
	admitting.Wait()
	reads := slices.DeleteFunc(requests(), func(r harness.Request) bool { return !strings.HasSuffix(r.Path, "/rayclusters/large") })
	assert.Assert(t, is.Len(reads, 1))
}

func TestStatusOfASharedProxyRequeuesOnlyItsOwnClusters(t *testing.T) {
	p := plain(t)
	s, other := p.env(t), p.env(t)
	s.Policy()
	other.Policy()
	s.Access(s.Cluster("own"))
	for i := range 5 {
		other.Access(other.Cluster(fmt.Sprint("other-", i)))
	}
	deployment := sharedProxyOf(s)
	passesAfter := func(change func()) float64 {
		const passes, ofClusters = "controller_runtime_reconcile_total", `controller="raycluster"`
		before := p.settle(t, 0).Sum(passes, ofClusters)
		change()
		return p.settle(t, 0).Sum(passes, ofClusters) - before
	}
	assert.Assert(t, passesAfter(func() { setAvailable(s, deployment, 1) }) <= 2)
	assert.Equal(t, passesAfter(func() { setAvailable(s, deployment, 2) }), 0.0)
}

func TestNamespaceHasABoundedNumberOfRoutes(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	policy := s.Policy(fixture.Ingress, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Dashboard.RoutesPerNamespace = new(int32(2)) })
	for i := range 5 {
		job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: fmt.Sprint("job-", i)}}
		job.Spec.RayClusterSpec = &fixture.Cluster("", "").Spec
		s.Create(job)
		s.EditStatus(job, func() {
			job.Status.JobDeploymentStatus = rayv1.JobDeploymentStatusComplete
			job.Status.JobStatus = rayv1.JobStatusSucceeded
			job.Status.EndTime = new(metav1.NewTime(time.Now().Add(time.Duration(i-5) * time.Hour)))
		})
	}
	eventuallyMatches(s, "^job-3 job-3 job-4 job-4$", func() string {
		var jobs []string // Each has a site and a route.
		for _, route := range labelled(s, map[string]string{names.LabelProxy: names.Policy(s.Namespace).Proxy(), names.LabelAddress: "true"}) {
			target, _ := names.AddressOf(route)
			jobs = append(jobs, target.Name)
		}
		return strings.Join(slices.Sorted(slices.Values(jobs)), " ")
	})
	s.PolicyIs(policy, ready, "")
	home, token := caller{s, p.proxyFor(s, echoHead{}, true), policy.Status.HomeURL}, s.User("viewer", viewerRole)
	link := "/go/" + s.Namespace + "/rayjob/job-0"
	assert.Check(t, is.Regexp(`(?s)has ended.*Succeeded.*kubectl logs job/job-0`, home.gets(410, "GET", link, token).Body))
	home.gets(403, "GET", link, s.User("stranger"))

	first := s.Cluster("first")
	s.Access(first)
	s.Access(s.Cluster("second"))
	p.settle(t, 0)
	third := s.Cluster("third")
	s.Is(third, v1alpha1.ConditionDashboardAvailable, "False/TooManyRoutes")
	s.Is(third, isolated, "True")
	s.Delete(first)
	p.settle(t, 0)
	s.Edit(third, func() { fixture.Suspended(third) }) // Or it would take until the next look, in half a minute.
	s.Eventually(func() error { return testenv.Expect("it has a URL", s.Access(third).Status.DashboardURL != "", true) })
}
