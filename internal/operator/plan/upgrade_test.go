package plan_test

import (
	"strings"
	"testing"
	"time"

	routev1 "github.com/openshift/api/route/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/owned"
	"github.com/rayguard/rayguard/internal/operator/plan"
	given "github.com/rayguard/rayguard/tests/planfixture"
)

const record = "rayguard.io/cluster"

// A record holds two certificates, so it is long.
var recordText = `{"cert": "` + strings.Repeat("A", 2000) + `"}`

func proxyOfRelease03(deployment *appsv1.Deployment) {
	deployment.Spec.Template.Spec.Containers = []corev1.Container{{Args: []string{"proxy", "--routes=services.v1."}}}
}

func withRecord(in plan.ClusterInput, kind client.Object) client.Object {
	kind.SetAnnotations(map[string]string{record: recordText})
	return owned.Named(in.Operator.Namespace, in.Names().DashboardLabel(), kind)[0]
}

func TestRecordsStayWhileAProxyOfRelease03MayRun(t *testing.T) {
	rolledOut := func(ago time.Duration) func(*appsv1.Deployment) {
		return func(deployment *appsv1.Deployment) {
			deployment.Status.Conditions = []appsv1.DeploymentCondition{{LastUpdateTime: metav1.NewTime(given.Cluster(t).Now.Add(-ago))}}
		}
	}
	for name, c := range map[string]struct {
		proxy func(*appsv1.Deployment)
		stays bool
	}{
		"before the rollout": {proxyOfRelease03, true},
		"during it":          {func(d *appsv1.Deployment) { d.Status.Replicas, d.Status.UpdatedReplicas = 3, 2 }, true},
		"just after it":      {rolledOut(5 * time.Second), true},
		"a minute later":     {rolledOut(time.Minute), false},
	} {
		t.Run(name, func(t *testing.T) {
			in := given.Cluster(t, given.Defaults(), given.SharedProxy)
			in.HostProxy = in.Shared.Deployment
			c.proxy(in.HostProxy)
			in.Host = []client.Object{withRecord(in, &routev1.Route{}), withRecord(in, &corev1.Service{})}
			planned := plan.Cluster(in)
			written, deleted := writesAndDeletes(planned.Stages)
			assert.Assert(t, is.Regexp("RayGuardSite/.* Route/ray-dashboard-demo-team$", describe(written)))
			assert.Equal(t, written[len(written)-1].GetAnnotations()[record] == recordText, c.stays)
			assert.Equal(t, !strings.Contains(describe(deleted), "Service/ray-dashboard-demo-team"), c.stays)
			assert.Equal(t, !planned.RecheckAt.IsZero(), c.stays)

			in.Settings = nil
			_, deleted = writesAndDeletes(plan.Cluster(in).Stages)
			assert.Assert(t, is.Contains(describe(deleted), "Service/ray-dashboard-demo-team"), "what is no longer served goes at once")
		})
	}
}

func TestProxyOfRelease03StaysUntilEachRecordHasItsSite(t *testing.T) {
	cluster := given.Cluster(t, given.Defaults(), given.SharedProxy)
	proxyOfRelease03(cluster.Shared.Deployment)
	route := withRecord(cluster, &routev1.Route{})
	site := &v1alpha1.RayGuardSite{ObjectMeta: metav1.ObjectMeta{Name: route.GetName()}}
	for name, c := range map[string]struct {
		hosts   []client.Object
		running time.Duration
		waits   bool
	}{
		"a site is missing":   {[]client.Object{route}, time.Minute, true},
		"it is there":         {[]client.Object{route, site}, time.Minute, false},
		"it is never written": {[]client.Object{route}, 5 * time.Minute, false},
	} {
		in := plan.PolicyInput{Operator: cluster.Operator, Name: "default", Settings: cluster.Settings, Proxy: cluster.Shared, Hosts: c.hosts}
		in.Now, in.Started = cluster.Now, cluster.Now.Add(-c.running)
		planned := plan.Policy(in)
		written, deleted := writesAndDeletes(planned.Stages)
		assert.Check(t, planned.Waits == c.waits && strings.Contains(describe(written), "Deployment") != c.waits, name)
		assert.Check(t, !strings.Contains(describe(deleted), "Deployment"), name)
	}
}
