package status

import (
	"cmp"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/render"
)

// ObservedPolicy is what one pass over a policy saw.
type ObservedPolicy struct {
	Settings *policy.Settings
	KubeRay  bool
	// GuardErr is why the guards, which all policies share, are not as they should be.
	GuardErr error

	// The rest concerns the Shared proxy.
	Proxy           render.Proxy
	Err             error
	ProxyDeployment *appsv1.Deployment
	SignInWay       []client.Object
	// SignInMissing names what dashboard.oidc refers to and does not exist.
	SignInMissing string
}

// Status returns the policy's status, without transition times.
func (o *ObservedPolicy) Status() v1alpha1.RayGuardPolicyStatus {
	status := v1alpha1.RayGuardPolicyStatus{
		Exposure: o.Settings.Exposure, Domain: o.Settings.Domain,
		Conditions: []metav1.Condition{typed(v1alpha1.ConditionReady, o.ready()), typed(v1alpha1.ConditionBrowserSignIn, o.signIn())},
	}
	if status.LastValidSelector = &o.Settings.Spec.NamespaceSelector; len(o.Settings.Faults.Selector) > 0 {
		status.LastValidSelector = o.Settings.Status.LastValidSelector
	}
	if o.Settings.SignIn == proxyconfig.SignInOIDC {
		status.RedirectURI = o.Proxy.RedirectURI()
	}
	return status
}

func (o *ObservedPolicy) ready() metav1.Condition {
	var mistakes []string
	for _, err := range o.Settings.Faults.All() {
		mistakes = append(mistakes, err.Error())
	}
	usable := yes(v1alpha1.ReasonReady, "RayClusters in the selected namespaces are protected.")
	switch {
	case len(mistakes) > 0:
		return no(v1alpha1.ReasonPolicyInvalid, "The rest of the policy is in force. Correct this: "+clip(strings.Join(mistakes, "; "))+".")
	case o.Settings.ExposureProblem != "" || o.Settings.ClientProblem != "":
		return no(v1alpha1.ReasonExposureUnavailable, o.Settings.ExposureProblem+o.Settings.ClientProblem)
	case !o.KubeRay:
		return no(v1alpha1.ReasonKubeRayNotInstalled, "The RayCluster API is not served. Install KubeRay; rayguard then starts by itself.")
	case o.Err != nil || o.GuardErr != nil:
		return Failure(cmp.Or(o.Err, o.GuardErr))
	case o.Settings.Shared:
		return worst(usable, proxyState(o.ProxyDeployment))
	default:
		return usable
	}
}

func (o *ObservedPolicy) signIn() metav1.Condition {
	switch {
	case o.Settings.SignIn == "":
		return no(v1alpha1.ReasonSignInNotConfigured, o.Settings.SignInProblem)
	case o.SignInMissing != "":
		return no(v1alpha1.ReasonSignInNotConfigured, fmt.Sprintf("Create the %s in the namespace %s.", o.SignInMissing, o.Proxy.Namespace))
	case o.Settings.SignIn == proxyconfig.SignInOIDC:
		return worst(yes(v1alpha1.ReasonAvailable, "Browsers are sent to the OpenID Connect provider, which must know status.redirectURI."), routesState(o.SignInWay))
	default:
		return worst(yes(v1alpha1.ReasonAvailable, "Browsers are sent to OpenShift's OAuth server."), routesState(o.SignInWay))
	}
}
