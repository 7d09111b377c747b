package status

import (
	"errors"
	"strings"
	"testing"

	routev1 "github.com/openshift/api/route/v1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/tests/fixture"
	given "github.com/rayguard/rayguard/tests/planfixture"
)

// succeed stands in for the API server and the controllers that make a Deployment available and admit a Route.
func succeed(stages []plan.Stage) plan.Outcome {
	outcome := plan.Outcome{Stored: map[plan.Step][]client.Object{}}
	for _, stage := range stages {
		for _, obj := range stage.Ensure {
			switch obj := obj.(type) {
			case *appsv1.Deployment:
				obj.Status.AvailableReplicas = 1
			case *routev1.Route:
				obj.Status.Ingress = []routev1.RouteIngress{{Conditions: []routev1.RouteIngressCondition{{Type: routev1.RouteAdmitted, Status: corev1.ConditionTrue}}}}
			}
			outcome.Stored[stage.Step] = append(outcome.Stored[stage.Step], obj)
		}
	}
	return outcome
}

func statusOf(in plan.ClusterInput, planned plan.ClusterPlan, outcome plan.Outcome) ClusterStatus {
	return Cluster(in, planned, outcome, plan.Network(in, planned, outcome))
}

func headUp(in *plan.ClusterInput) {
	in.Ray.Status.Conditions = []metav1.Condition{{Type: string(rayv1.HeadPodReady), Status: metav1.ConditionTrue}}
}

// reasons lists Ready, NetworkIsolated, TLSActive, DashboardAvailable and ClientAvailable. A ! marks false, and a ? unknown.
func reasons(conditions []metav1.Condition) string {
	var words []string
	for _, condition := range conditions {
		if condition.Type == v1alpha1.ConditionRayTokenRequired { // It has a test of its own.
			continue
		}
		words = append(words, map[metav1.ConditionStatus]string{metav1.ConditionFalse: "!", metav1.ConditionUnknown: "?"}[condition.Status]+condition.Reason)
	}
	return strings.Join(words, " ")
}

func TestConditionsOfEachKindOfCluster(t *testing.T) {
	spec := func(edit func(*rayv1.RayClusterSpec)) given.Edit {
		return func(in *plan.ClusterInput) { edit(&in.Ray.Spec) }
	}
	both := func(a, b given.Edit) given.Edit { return func(in *plan.ClusterInput) { a(in); b(in) } }
	script := given.Spec(fixture.Command("source ./setup.sh"))
	for name, c := range map[string]struct {
		edit given.Edit
		want string
	}{
		"running":      {given.EncryptedHead, "Ready Isolated Encrypted Available Available"},
		"starting":     {func(in *plan.ClusterInput) { in.Ray.Status.Conditions = nil }, "!HeadNotReady Isolated Encrypted !HeadNotReady !HeadNotReady"},
		"suspended":    {given.Spec(fixture.Suspended), "!Suspended Isolated Encrypted !Suspended !Suspended"},
		"elsewhere":    {spec(func(s *rayv1.RayClusterSpec) { s.ManagedBy = new("other") }), "!ManagedElsewhere Isolated Encrypted !ManagedElsewhere !ManagedElsewhere"},
		"a plain head": {given.PlainHead, "!RestartRequired Isolated !RestartRequired Available !RestartRequired"},
		"tls.dashboard turned on later": {
			both(given.EncryptedHead, given.Policy(fixture.DashboardTLS)), "!RestartRequired Isolated !RestartRequired Available Available",
		},
		"TLS turned off later": {
			both(given.EncryptedHead, given.Policy(fixture.NoTLS)), "Ready Isolated RestartRequired Available Available",
		},
		"another domain": {
			both(given.EncryptedHead, given.Policy(func(s *v1alpha1.RayGuardPolicySpec) { s.Exposure.Domain = "other.example" })), "Ready Isolated Encrypted Available Available",
		},
		"no webhooks":   {func(in *plan.ClusterInput) { in.Webhooks = false }, "Ready Isolated !WebhooksDisabled Available !TLSOff"},
		"refuses TLS":   {given.Spec(fixture.Env("RAY_USE_TLS", "0")), "!TLSRefused Isolated !TLSRefused Available !TLSOff"},
		"own variables": {given.Spec(fixture.Env("RAY_USE_TLS", "1")), "Ready Isolated OwnTLS Available !TLSOff"},
		"own files":     {given.Spec(fixture.Env("RAY_TLS_CA_CERT", "/ca.crt")), "Ready Isolated ?OwnTLS Available !TLSOff"},
		"tlsOptions":    {spec(func(s *rayv1.RayClusterSpec) { s.TLSOptions = &rayv1.TLSOptions{Enabled: new(true)} }), "Ready Isolated OwnTLS Available !TLSOff"},
		"own policy":    {spec(func(s *rayv1.RayClusterSpec) { s.NetworkPolicy = &rayv1.NetworkPolicyConfig{} }), "Ready Isolated Encrypted Available Available"},
		"hostNetwork":   {given.Spec(fixture.Head(func(p *corev1.PodSpec) { p.HostNetwork = true })), "!HostNetwork !HostNetwork Encrypted Available Available"},
		"no dashboard":  {given.Spec(fixture.Param("include-dashboard", "false")), "!DashboardOff Isolated Encrypted !DashboardOff Available"},
		"few ports":     {given.Spec(fixture.HeadPorts(corev1.ContainerPort{Name: "dashboard", ContainerPort: 8265})), "Ready Isolated Encrypted Available Available"},
		"Ray's own auth": {
			spec(func(s *rayv1.RayClusterSpec) { s.AuthOptions = &rayv1.AuthOptions{EnableK8sTokenAuth: new(true)} }), "!RayAuthUnsupported Isolated Encrypted !RayAuthUnsupported Available",
		},
		"no account": {
			both(given.MissingAccount, given.Policy(func(s *v1alpha1.RayGuardPolicySpec) { s.Autoscaler.CreateServiceAccount = new(false) })), "!ServiceAccountAbsent Isolated Encrypted Available Available",
		},
		"an untested command":          {both(script, given.EncryptedHead), "!TLSUntested Isolated ?TLSUntested Available !TLSUntested"},
		"a command that keeps TLS":     {both(both(script, given.EncryptedHead), given.Tested(v1alpha1.HeadRefused)), "Ready Isolated Encrypted Available Available"},
		"a command that turns TLS off": {both(both(script, given.EncryptedHead), given.Tested(v1alpha1.HeadAccepted)), "!TLSRefused Isolated !TLSRefused Available !TLSOff"},
		"own variables added later":    {both(given.PlainHead, given.Spec(fixture.Env("RAY_USE_TLS", "1"))), "!RestartRequired Isolated !RestartRequired Available !RestartRequired"},
		"locked down, not exposed":     {both(given.Beside("{}"), given.Policy(fixture.Unexposed)), "Ready Isolated Encrypted Available !LeftToOtherPolicy"},
		"the old proxy still serves":   {both(given.Policy(fixture.Shared), given.HandingOver), "!ProxyUnavailable Isolated Encrypted Available Available"},
		"no Shared proxy yet":          {given.Policy(fixture.Shared), "!ProxyUnavailable Isolated Encrypted !ProxyUnavailable !ProxyUnavailable"},
		"no Gateway API":               {given.Policy(fixture.Gateway), "!ExposureUnavailable Isolated Encrypted !ExposureUnavailable !ExposureUnavailable"},
		"no policy any more":           {both(given.EncryptedHead, given.NoPolicy), "!NoPolicy !NoPolicy RestartRequired !NoPolicy !NoPolicy"},
	} {
		in := given.Cluster(t, headUp, c.edit, given.Trimmed)
		planned := plan.Cluster(in)
		result := statusOf(in, planned, succeed(planned.Stages))
		assert.Check(t, is.Equal(reasons(result.Access.Conditions), c.want), name)
		assert.Check(t, !result.Unmanaged, name)
	}
}

func TestFailedStepBlocksThoseAfterIt(t *testing.T) {
	for step, want := range map[plan.Step]string{
		plan.StepNetwork:        "!WriteFailed !WriteFailed !Blocked !Blocked !Blocked",
		plan.StepCA:             "!WriteFailed Isolated !WriteFailed !Blocked !Blocked",
		plan.StepProxy:          "!WriteFailed Isolated Encrypted !WriteFailed !Blocked",
		plan.StepDashboardRoute: "!WriteFailed Isolated Encrypted !WriteFailed !Blocked",
		plan.StepClientRoute:    "!WriteFailed Isolated Encrypted Available !WriteFailed",
		plan.StepCleanup:        "!WriteFailed Isolated Encrypted Available Available",
	} {
		in := given.Cluster(t, headUp)
		in.StoredCA = nil
		planned := plan.Cluster(in)
		outcome := succeed(planned.Stages)
		outcome.Failed, outcome.Err = step, errors.New("exceeded quota")
		access := statusOf(in, planned, outcome).Access
		assert.Check(t, is.Equal(reasons(access.Conditions), want), "step %d", step)
		assert.Check(t, (access.CAExpiry != nil) == (step > plan.StepCA), "only a CA that was stored has an expiry")
	}
}

func TestTimesAndTheEndOfAReport(t *testing.T) {
	of := func(edits ...given.Edit) (plan.ClusterInput, ClusterStatus) {
		in := given.Cluster(t, edits...)
		planned := plan.Cluster(in)
		return in, statusOf(in, planned, succeed(planned.Stages))
	}
	in, result := of()
	assert.Assert(t, result.Expiry.Equal(plan.Cluster(in).CA.Next.Expiry) && result.RecheckAt.Equal(plan.Cluster(in).CA.Next.RenewAt))
	in, result = of(given.MissingAccount, given.Policy(func(s *v1alpha1.RayGuardPolicySpec) { s.Autoscaler.CreateServiceAccount = new(false) }))
	assert.Equal(t, result.RecheckAt, in.Now.Add(missingObjectRecheck))
	_, result = of(given.NoPolicy, given.PlainHead)
	assert.Assert(t, result.Unmanaged)
}

func TestConditionsOfAPolicy(t *testing.T) {
	for name, c := range map[string]struct {
		policy fixture.PolicyEdit
		edit   func(*plan.PolicyInput)
		want   string
	}{
		"Dedicated proxies": {want: "Ready Available"},
		"not exposed":       {policy: fixture.Unexposed, want: "Ready !SignInNotConfigured"},
		"no Gateway API":    {policy: fixture.Gateway, want: "!ExposureUnavailable !SignInNotConfigured"},
		"no Shared proxy":   {policy: fixture.Shared, want: "!ProxyUnavailable Available"},
		"a typo":            {policy: func(s *v1alpha1.RayGuardPolicySpec) { s.Network.Peers.Serve = v1alpha1.PeerList{{}} }, want: "!PolicyInvalid Available"},
		"no KubeRay":        {edit: func(in *plan.PolicyInput) { in.APIs.RayClusters = false }, want: "!KubeRayNotInstalled Available"},
		"a refused guard":   {edit: func(in *plan.PolicyInput) { in.GuardErr = errors.New("forbidden") }, want: "!WriteFailed Available"},
		"no OIDC Secret":    {edit: func(in *plan.PolicyInput) { in.SignInMissing = "Secret oidc" }, want: "Ready !SignInNotConfigured"},
	} {
		stored := fixture.Policy("default", fixture.Dedicated)
		if c.policy != nil {
			c.policy(&stored.Spec)
		}
		in := plan.PolicyInput{APIs: given.OpenShift.APIs, Settings: policy.Resolve(stored, given.OpenShift)}
		if c.edit != nil {
			c.edit(&in)
		}
		assert.Check(t, is.Equal(reasons(Policy(in, plan.PolicyPlan{}, plan.Outcome{}).Status.Conditions), c.want), name)
	}
}
