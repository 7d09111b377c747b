package plan_test

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	given "github.com/rayguard/rayguard/tests/planfixture"
)

var hash = regexp.MustCompile(`-[a-z2-7]{12}$`)

// describe writes objects as "Secret/demo-proxy", without the hashes in their names.
func describe(objects []client.Object) string {
	var words []string
	for _, obj := range objects {
		words = append(words, reflect.TypeOf(obj).Elem().Name()+"/"+hash.ReplaceAllString(obj.GetName(), ""))
	}
	return strings.Join(words, " ")
}

func writesAndDeletes(stages []plan.Stage) (written, deleted []client.Object) {
	for _, stage := range stages {
		written, deleted = slices.Concat(written, stage.Ensure, stage.Write), append(deleted, stage.Delete...)
	}
	return written, deleted
}

func restored(in *plan.ClusterInput) {
	earlier := names.Cluster{Namespace: "earlier", Name: in.Ray.Name}
	meta := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: in.Ray.Namespace, Name: name, Labels: earlier.Labels(), ResourceVersion: "1"}
	}
	in.Pods = rayspec.Pods{fixture.Injected(fixture.Pod(in.Ray, names.NodeHead, "head"), earlier.CASecret("old"))}
	in.Ownerless = []client.Object{
		&corev1.Secret{ObjectMeta: meta(earlier.CASecret("old"))}, &corev1.Service{ObjectMeta: meta(earlier.Client())}, &corev1.Service{ObjectMeta: meta("users-copy")},
	}
}

func TestWhatIsWrittenAndInWhichOrder(t *testing.T) {
	const (
		isolation = "NetworkPolicy/demo-head NetworkPolicy/demo-workers "
		closed    = isolation + "NetworkPolicy/demo-proxy "
		open      = closed + "NetworkPolicy/demo-client "
		ca        = "Secret/demo-ca-secret "
		proxy     = "ServiceAccount/demo-proxy ClusterRoleBinding/rayguard-demo-team RoleBinding/demo-proxy Secret/demo-proxy Service/demo-proxy Deployment/demo-proxy "
		dashboard = "Route/ray-dashboard-demo "
		rayClient = "Route/rayclient-demo "
	)
	for name, c := range map[string]struct {
		edits []given.Edit
		want  string
	}{
		"the defaults":   {[]given.Edit{given.Defaults(), given.SharedProxy}, isolation + ca + "RayGuardSite/ray-dashboard-demo-team Route/ray-dashboard-demo-team"},
		"for CodeFlare":  {nil, open + ca + proxy + dashboard + rayClient},
		"not exposed":    {[]given.Edit{given.Policy(fixture.Unexposed)}, open + ca + proxy},
		"TLS off":        {[]given.Edit{given.Policy(fixture.NoTLS)}, closed + proxy + dashboard},
		"its own TLS":    {[]given.Edit{given.Spec(fixture.Env("RAY_USE_TLS", "1"))}, closed + proxy + dashboard},
		"no webhooks":    {[]given.Edit{func(in *plan.ClusterInput) { in.Webhooks = false }}, closed + proxy + dashboard},
		"a plain head":   {[]given.Edit{given.PlainHead}, closed + ca + proxy + dashboard},
		"a forged label": {[]given.Edit{given.PlainHead, func(in *plan.ClusterInput) { in.Pods[0].Labels[names.LabelTLS] = "true" }}, closed + ca + proxy + dashboard},
		"a lost label":   {[]given.Edit{given.EncryptedHead, func(in *plan.ClusterInput) { delete(in.Pods[0].Labels, names.LabelTLS) }}, closed + ca + proxy + dashboard},
		"no dashboard":   {[]given.Edit{given.Spec(fixture.Param("include-dashboard", "false"))}, open + ca + proxy + rayClient},
		"no dashboard, not exposed": {
			[]given.Edit{given.Policy(fixture.Unexposed), given.Spec(fixture.Param("include-dashboard", "false"))}, isolation + "NetworkPolicy/demo-client " + ca,
		},
		"no dashboard, Shared": {[]given.Edit{given.Policy(fixture.Shared), given.Spec(fixture.Param("include-dashboard", "false"))}, open + ca + proxy + rayClient},
		"no client port in KubeRay's Service": {
			[]given.Edit{given.Spec(fixture.HeadPorts(corev1.ContainerPort{Name: "dashboard", ContainerPort: 8265}))}, open + ca + proxy + "Service/demo-client " + dashboard + rayClient,
		},
		"an autoscaler":    {[]given.Edit{given.MissingAccount}, open + ca + "ServiceAccount/scaler " + proxy + dashboard + rayClient},
		"restored":         {[]given.Edit{restored}, open + ca + proxy + dashboard + rayClient + ca},
		"no policy":        {[]given.Edit{given.NoPolicy}, ""},
		"no policy, a pod": {[]given.Edit{given.EncryptedHead, given.NoPolicy}, ca},
		"Shared, waiting":  {[]given.Edit{given.Policy(fixture.Shared)}, isolation + "NetworkPolicy/demo-client " + ca},
		"Shared": {
			[]given.Edit{given.Policy(fixture.Shared), given.SharedProxy}, isolation + "NetworkPolicy/demo-client " + ca + "RayGuardSite/ray-dashboard-demo-team Route/ray-dashboard-demo-team Route/rayclient-demo-team",
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := given.Cluster(t, c.edits...)
			before := fmt.Sprintf("%v %v %v %v", in.Ray, in.Pods, in.Ownerless, in.Settings)
			stages := plan.Cluster(in).Stages
			written, deleted := writesAndDeletes(stages)
			assert.Equal(t, describe(written), strings.TrimSpace(c.want))
			assert.Assert(t, slices.IsSortedFunc(stages, func(a, b plan.Stage) int { return int(a.Step - b.Step) }))
			for _, obj := range written {
				assert.Check(t, !slices.ContainsFunc(deleted, func(gone client.Object) bool {
					return reflect.TypeOf(gone) == reflect.TypeOf(obj) && gone.GetName() == obj.GetName()
				}), "%s is written and deleted", obj.GetName())
			}
			assert.DeepEqual(t, plan.Cluster(in).Stages, stages)
			assert.Equal(t, fmt.Sprintf("%v %v %v %v", in.Ray, in.Pods, in.Ownerless, in.Settings), before)
		})
	}
}

func TestWhatIsDeletedAndInWhichOrder(t *testing.T) {
	for name, c := range map[string]struct {
		edit       given.Edit
		want, kept string
	}{
		"no policy: routes, the proxy, isolation, the CA": {
			given.NoPolicy, "Route/ray-dashboard-demo .*Route/rayclient-demo .*Deployment/demo-proxy .*NetworkPolicy/demo-head Secret/demo-ca-secret$", "users-copy",
		},
		"the client port closes before the proxy goes": {
			given.Policy(func(spec *v1alpha1.RayGuardPolicySpec) {
				spec.Client.Expose, spec.Dashboard.Enabled = new(false), new(false)
			}),
			"NetworkPolicy/demo-client .*Deployment/demo-proxy", "NetworkPolicy/demo-head",
		},
		"a route stays while it waits for the Shared proxy": {given.Policy(fixture.Shared), "Route/ray-dashboard-demo .*Deployment/demo-proxy", "Route/ray-dashboard-demo-team"},
		"leftovers of a restore":                            {restored, "Service/demo-client$", "users-copy|ca-secret"},
	} {
		_, deleted := writesAndDeletes(plan.Cluster(given.Cluster(t, c.edit)).Stages)
		assert.Check(t, is.Regexp(c.want, describe(deleted)), name)
		assert.Check(t, !regexp.MustCompile(c.kept).MatchString(describe(deleted)), name)
	}
}

func TestSharedProxyGoesOnlyAfterItsRoutes(t *testing.T) {
	cluster := given.Cluster(t, given.Policy(fixture.Shared))
	in := plan.PolicyInput{Operator: cluster.Operator, APIs: cluster.APIs, Name: "default", Settings: cluster.Settings}
	written, deleted := writesAndDeletes(plan.Policy(in).Stages)
	assert.Assert(t, is.Regexp("^NetworkPolicy/.* Deployment/rayguard-default-proxy PodDisruptionBudget/rayguard-default-proxy Route/ray-sign-in-default Route/ray-home-default$", describe(written)))
	assert.Assert(t, !strings.Contains(describe(deleted), "Deployment"))

	in.Settings, in.ProxyInUse = nil, true
	assert.Assert(t, is.Len(plan.Policy(in).Stages, 0))
	in.ProxyInUse = false
	_, deleted = writesAndDeletes(plan.Policy(in).Stages)
	assert.Assert(t, is.Regexp("Route/ray-sign-in-default .*Deployment/", describe(deleted)))
}

func TestGuardsGoAfterTheGraceOfTheLastPolicy(t *testing.T) {
	exposed := []*policy.Settings{given.Cluster(t).Settings}
	exposed[0].Installation = &metav1.OwnerReference{Name: "role"}
	unexposed := []*policy.Settings{given.Cluster(t, given.Policy(fixture.Unexposed)).Settings}
	all := 2 * (len(names.PermanentGuards) + 1)
	for name, c := range map[string]struct {
		policies, departed []*policy.Settings
		written            int
	}{
		"a policy with a domain":           {policies: exposed, written: all},
		"no domain":                        {policies: unexposed, written: all - 2},
		"the only policy has just gone":    {departed: exposed, written: all},
		"the one with a domain just went":  {policies: unexposed, departed: exposed, written: all},
		"its grace period has ended since": {},
		"rayguard is being uninstalled":    {departed: unexposed},
	} {
		written, deleted := writesAndDeletes(plan.Guards(c.policies, c.departed))
		assert.Check(t, len(written) == c.written && len(deleted) == all-c.written, name)
	}
}
