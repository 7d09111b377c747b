package status

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/tests/fixture"
	given "github.com/rayguard/rayguard/tests/planfixture"
)

// reported returns the status after a reconcile in which admission has changed each of our NetworkPolicies.
func reported(t *testing.T, admission func(*networkingv1.NetworkPolicy), edits ...given.Edit) v1alpha1.RayAccessStatus {
	t.Helper()
	in := given.Cluster(t, slices.Concat([]given.Edit{headUp}, edits, []given.Edit{given.Trimmed})...)
	planned := plan.Cluster(in)
	outcome := succeed(planned.Stages)
	for i, obj := range outcome.Stored[plan.StepNetwork] {
		stored := obj.(*networkingv1.NetworkPolicy).DeepCopy()
		admission(stored)
		outcome.Stored[plan.StepNetwork][i] = stored
	}
	return statusOf(in, planned, outcome).Access
}

func unchanged(*networkingv1.NetworkPolicy) {}

func TestWhatIsSaidOfTheClientPortIsSo(t *testing.T) {
	noNetwork := func(spec *v1alpha1.RayGuardPolicySpec) { spec.Network.Enabled = new(false) }
	notExposed := func(spec *v1alpha1.RayGuardPolicySpec) { spec.Client.Expose = new(false) }
	const trusted = "every pod of this namespace can connect to the client port"
	type edits = []given.Edit
	for name, c := range map[string]struct {
		edits edits
		want  string
	}{
		"a plain head":              {edits{given.PlainHead}, "The client port is closed to other pods."},
		"trustNamespace":            {edits{given.PlainHead, given.Policy(fixture.TrustNamespace)}, trusted + ", and it asks for no certificate."},
		"trustNamespace, no TLS":    {edits{given.Policy(fixture.TrustNamespace, fixture.NoTLS)}, trusted + ", and it asks for no certificate."},
		"trustNamespace, encrypted": {edits{given.EncryptedHead, given.Policy(fixture.TrustNamespace, notExposed)}, trusted + "."},
		"no NetworkPolicies":        {edits{given.PlainHead, given.Policy(noNetwork)}, "any pod can connect to the client port, and it asks for no certificate."},
		"another policy":            {edits{given.PlainHead, given.Beside("ingress: [{ports: [{port: 10001}]}]")}, "the NetworkPolicy other, and it asks for no certificate."},
		"left to another policy":    {edits{given.EncryptedHead, given.Policy(fixture.Unexposed), given.Beside("{}")}, "network.peers.client. The client port is closed to other pods."},
	} {
		message := meta.FindStatusCondition(reported(t, unchanged, c.edits...).Conditions, v1alpha1.ConditionClientAvailable).Message
		assert.Check(t, strings.HasSuffix(message, c.want), "%s: %s", name, message)
	}
}

func TestPoliciesAreJudgedByTheirContent(t *testing.T) {
	// Someone else controls it, so the operator does not delete it.
	disguised := func(in *plan.ClusterInput) {
		given.Beside("{podSelector: {matchLabels: {ray.io/cluster: demo}}, ingress: [{}]}")(in)
		impostor := in.NetworkPolicies[0]
		impostor.Name = in.Names().Client()
		impostor.Labels = in.Names().Labels()
		impostor.OwnerReferences = []metav1.OwnerReference{{Kind: "ConfigMap", Controller: new(true)}}
	}
	manyLabels := func(in *plan.ClusterInput) {
		for i := range 200 {
			in.Pods[0].Labels[fmt.Sprint("label-", i)] = ""
		}
	}
	type edits = []given.Edit
	for name, c := range map[string]struct {
		admission    func(*networkingv1.NetworkPolicy)
		edits        edits
		reason, says string
	}{
		"default deny":        {unchanged, edits{given.Beside("{}")}, "Isolated", "does not open Serve.*the NetworkPolicy other"},
		"our name and labels": {unchanged, edits{disguised}, "OpenedByOtherPolicy", "demo-client"},
		"too many labels":     {unchanged, edits{given.EncryptedHead, manyLabels}, "TooLargeToCheck", "cannot tell"},
		"admission adds a rule": {func(p *networkingv1.NetworkPolicy) {
			p.Spec.Ingress = append(p.Spec.Ingress, networkingv1.NetworkPolicyIngressRule{})
		}, nil, "ChangedByAdmission", "demo-head.*the dashboard"},
		"admission narrows the selector": {func(p *networkingv1.NetworkPolicy) {
			p.Spec.PodSelector.MatchLabels["managed"] = "true"
		}, nil, "ChangedByAdmission", "none of them restricts the head"},
		"admission opens a harmless port": {func(p *networkingv1.NetworkPolicy) {
			p.Spec.Ingress = append(p.Spec.Ingress, isolation.AllowOrAnyone(nil, 9100)...)
		}, nil, "Isolated", ""},
	} {
		condition := meta.FindStatusCondition(reported(t, c.admission, c.edits...).Conditions, v1alpha1.ConditionNetworkIsolated)
		assert.Check(t, is.Equal(condition.Reason, c.reason), name)
		assert.Check(t, is.Regexp(c.says, condition.Message), name)
	}
}

func TestFindingsFollowWhatExists(t *testing.T) {
	ray261 := func(c *rayv1.RayCluster) { rayspec.Head(&c.Spec).Ray().Image = "rayproject/ray:2.61.0" }
	published := []given.Edit{given.Policy(fixture.Shared), given.Spec(fixture.TokenMode), given.Spec(fixture.Annotation(rayspec.AnnotationPublish, "serve"))}
	demandsToken := given.Policy(func(spec *v1alpha1.RayGuardPolicySpec) { spec.Admission.NoRayToken = v1alpha1.AdmissionRefuse })
	for name, c := range map[string]struct {
		edits []given.Edit
		want  string
	}{
		"a published port": {published, `^\[\]$`},
		"a gateway's rule for it": {
			append(published, given.Beside("ingress: [{from: [{podSelector: {matchLabels: {app: gateway}}}], ports: [{port: 8000}]}]")),
			`^\[\{BypassesSignIn the NetworkPolicy other .*port 8000.*X-Forwarded-User; have its callers .* take port 8000 out of the NetworkPolicy other[^}]*\}\]$`,
		},
		"an annotation that opens it":     {append(published, given.Spec(fixture.Annotation(rayspec.AnnotationOpenPorts, "8000"))), `BypassesSignIn .*take it out of rayguard.io/open-ports`},
		"token mode from the start":       {[]given.Edit{demandsToken, given.Spec(fixture.TokenMode), given.EncryptedHead}, `^\[\]$`},
		"Ray 2.61 under an older KubeRay": {[]given.Edit{given.Spec(ray261), given.EncryptedHead}, `TokenModeByDefault .*RAY_AUTH_MODE=disabled`},
		"Ray 2.61 with token mode off":    {[]given.Edit{given.Spec(ray261), given.Spec(fixture.Env(rayspec.EnvAuthMode, "disabled")), given.EncryptedHead}, `^\[\{NoRayToken [^}]*\}\]$`},
		"token mode added later":          {[]given.Edit{demandsToken, given.EncryptedHead, given.Spec(fixture.TokenMode)}, `NoRayToken .*checks no token: the running head`},
	} {
		assert.Check(t, is.Regexp(c.want, fmt.Sprint(reported(t, unchanged, c.edits...).Findings)), name)
	}
}
