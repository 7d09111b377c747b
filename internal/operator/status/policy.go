package status

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// PolicyStatus is all that is reported about a policy.
type PolicyStatus struct {
	// Status has no transition times.
	Status v1alpha1.RayGuardPolicyStatus
	// Expiry and RecheckAt are as in ClusterStatus.
	Expiry, RecheckAt time.Time
}

type policyState struct {
	plan.PolicyInput
	plan.Outcome
}

// Policy works out a policy's status from what was observed and what came of its plan.
func Policy(in plan.PolicyInput, planned plan.PolicyPlan, outcome plan.Outcome) PolicyStatus {
	p := &policyState{PolicyInput: in, Outcome: outcome}
	keys := planned.ProxyKeys.After(outcome, plan.StepProxy)
	result := PolicyStatus{
		Expiry:    keys.Expiry,
		RecheckAt: keys.RenewAt,
		Status: v1alpha1.RayGuardPolicyStatus{
			OperatorVersion: in.Operator.Version,
			Exposure:        in.Settings.Exposure,
			Domain:          in.Settings.Domain,
			WeakerSettings:  in.Settings.Weaker(),
			Conditions: []metav1.Condition{
				withType(v1alpha1.ConditionReady, p.ready()),
				withType(v1alpha1.ConditionBrowserSignIn, p.signIn()),
			},
		},
	}
	result.Status.LastValidSelector = &in.Settings.Spec.NamespaceSelector
	if len(in.Settings.Faults.Selector) > 0 {
		result.Status.LastValidSelector = in.Settings.Status.LastValidSelector
	}
	shared := render.SharedProxy(in.Operator, in.Settings)
	if in.Settings.SignIn == proxyconfig.SignInOIDC {
		result.Status.RedirectURI = shared.Proxy().RedirectURI()
	}
	if in.Settings.HasSharedProxy() {
		result.Status.SharedProxyHost = names.ServiceHost(shared.Name, shared.Namespace)
		result.Status.HomeURL = shared.HomeURL()
	}
	if !in.Settings.RunsSharedProxy() {
		return result
	}
	result.Status.Conditions = append(result.Status.Conditions, p.frontDoors()...)
	if in.Settings.LoadBalancer {
		expiry, _ := p.publicCertificate()
		result.Expiry = Earliest(result.Expiry, expiry)
	}
	if in.SignInMissing != "" || in.Settings.LoadBalancer {
		result.RecheckAt = in.Now.Add(missingObjectRecheck)
	}
	return result
}

func (p *policyState) ready() metav1.Condition {
	var mistakes []string
	for _, err := range p.Settings.Faults.All() {
		mistakes = append(mistakes, err.Error())
	}
	usable := conditionTrue(v1alpha1.ReasonReady, "RayClusters in the selected namespaces are protected."+weakerNote(p.Settings.Weaker())+p.hostRouterNote())
	switch {
	case len(mistakes) > 0:
		return conditionFalse(v1alpha1.ReasonPolicyInvalid,
			"The rest of the policy is in force. Correct this: "+clip(strings.Join(mistakes, "; "))+".")
	case p.WebhookProblem != "":
		return conditionFalse(v1alpha1.ReasonWebhooksUnreachable, p.WebhookProblem)
	case p.Settings.ProxyProblem != "":
		return conditionFalse(v1alpha1.ReasonExposureUnavailable, p.Settings.ProxyProblem)
	case p.Settings.ExposureProblem != "" || p.Settings.ClientProblem != "":
		return conditionFalse(v1alpha1.ReasonExposureUnavailable, p.Settings.ExposureProblem+p.Settings.ClientProblem)
	case !p.APIs.RayClusters:
		return conditionFalse(v1alpha1.ReasonKubeRayNotInstalled, "The RayCluster API is not served. Install KubeRay; rayguard then starts by itself.")
	case p.Err != nil || p.GuardErr != nil:
		return Failure(cmp.Or(p.Err, p.GuardErr))
	case p.Settings.Spec.ProxyFrom != "":
		return worstOf(usable, p.fromProvider(v1alpha1.ConditionReady))
	case p.Settings.Shared:
		parts := []metav1.Condition{classState(p.Settings), p.proxyOpenings(), ProxyState(p.Stored[plan.StepProxy])}
		return worstOf(usable, append(parts, p.frontDoors()...)...)
	default:
		return worstOf(usable, classState(p.Settings))
	}
}

func (p *policyState) signIn() metav1.Condition {
	switch {
	case p.Settings.SignIn == "":
		return conditionFalse(v1alpha1.ReasonSignInNotConfigured, p.Settings.SignInProblem)
	case p.Settings.Spec.ProxyFrom != "":
		return p.fromProvider(v1alpha1.ConditionBrowserSignIn)
	case p.SignInMissing != "":
		return conditionFalse(v1alpha1.ReasonSignInNotConfigured,
			fmt.Sprintf("Create the %s in the namespace %s.", p.SignInMissing, p.Operator.Namespace))
	case p.Settings.SignIn == proxyconfig.SignInOIDC:
		available := conditionTrue(v1alpha1.ReasonAvailable,
			"Browsers are sent to the OpenID Connect provider, which must know status.redirectURI.")
		return worstOf(available, routesState(p.Stored[plan.StepDashboardRoute]))
	default:
		available := conditionTrue(v1alpha1.ReasonAvailable, "Browsers are sent to OpenShift's OAuth server.")
		return worstOf(available, routesState(p.Stored[plan.StepDashboardRoute]))
	}
}

// fromProvider repeats a condition of the policy that proxyFrom names.
func (p *policyState) fromProvider(conditionType string) metav1.Condition {
	provider := p.Settings.ProxyPolicy
	pending := conditionFalse(v1alpha1.ReasonProxyUnavailable, "It has no status yet.")
	reported := ptr.Deref(meta.FindStatusCondition(provider.Status.Conditions, conditionType), pending)
	message := "This policy uses the proxy of the policy " + provider.Name + ". " + reported.Message
	return metav1.Condition{Status: reported.Status, Reason: reported.Reason, Message: message}
}
