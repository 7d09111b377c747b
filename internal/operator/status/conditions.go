package status

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/rayspec"
)

func (c *cluster) selector() metav1.Condition {
	if c.Settings == nil || len(c.Settings.Faults.Selector) == 0 {
		return noProblem
	}
	return conditionFalse(v1alpha1.ReasonPolicyInvalid, fmt.Sprintf(
		"The namespaceSelector of the RayGuardPolicy %s cannot be read. This namespace stays under it until another policy selects it. Ask an admin to correct it.", c.Settings.Name))
}

func (c *cluster) stepOutcome(step plan.Step) metav1.Condition {
	switch {
	case c.Completed(step):
		return noProblem
	case c.Failed == step:
		return Failure(c.Err)
	default:
		return conditionFalse(v1alpha1.ReasonBlocked, "An earlier step failed. The condition Ready says which.")
	}
}

func (c *cluster) head() metav1.Condition {
	switch spec := &c.Ray.Spec; {
	case rayspec.Suspended(spec):
		return conditionFalse(v1alpha1.ReasonSuspended, "The cluster is suspended. It becomes reachable when its owner or its queue resumes it.")
	case rayspec.ManagedElsewhere(spec):
		return conditionFalse(v1alpha1.ReasonManagedElsewhere, "spec.managedBy hands the cluster to another controller, so no pods are expected here. Reach it where they run.")
	case !rayspec.HeadUp(c.Ray):
		return conditionFalse(v1alpha1.ReasonHeadNotReady, fmt.Sprintf(
			"Waiting for the head pod. If that lasts, see: kubectl describe pods -n %s -l %s=%s", c.Ray.Namespace, names.LabelRayCluster, c.Ray.Name))
	default:
		return noProblem
	}
}

func (c *cluster) account() metav1.Condition {
	switch {
	case c.OptionalErr != nil:
		return Failure(c.OptionalErr)
	case c.MissingAccount != "":
		return conditionFalse(v1alpha1.ReasonServiceAccountAbsent, fmt.Sprintf(
			"KubeRay starts no pod until the head's ServiceAccount exists, and the policy does not create it: kubectl create serviceaccount %s -n %s",
			c.MissingAccount, c.Ray.Namespace))
	default:
		return noProblem
	}
}

func (c *cluster) migration() metav1.Condition {
	return conditionFalse(v1alpha1.ReasonMigrationRequired, fmt.Sprintf(
		"The CodeFlare operator set this cluster up, and its proxy, routes and certificates are left as they are. To hand it over: kubectl rayguard migrate %s -n %s",
		c.Ray.Name, c.Ray.Namespace))
}

func (c *cluster) exposure(problem string) metav1.Condition {
	if problem == "" {
		return noProblem
	}
	return conditionFalse(v1alpha1.ReasonExposureUnavailable, problem)
}

func (c *cluster) dashboard() metav1.Condition {
	switch blocker := rayspec.DashboardBlocker(&c.Ray.Spec); {
	case rayspec.FromCodeFlare(c.Ray):
		return c.migration()
	case !c.Settings.Dashboard:
		return conditionFalse(v1alpha1.ReasonDisabled, "The policy's dashboard.enabled is false, so the dashboard is not served.")
	case blocker != "":
		return conditionFalse(v1alpha1.ReasonDashboardOff, fmt.Sprintf("The head's rayStartParams keep the dashboard from listening for the proxy. Remove %s from them.", blocker))
	case rayspec.UsesKubernetesTokens(&c.Ray.Spec):
		return conditionFalse(v1alpha1.ReasonRayAuthUnsupported, "With authOptions.enableK8sTokenAuth, Ray wants users' Kubernetes tokens, which the proxy never passes on. Remove that field: the proxy checks those tokens.")
	}
	message := "The proxy admits callers whom RBAC allows."
	if c.Settings.SignIn == "" {
		message += " Browsers cannot sign in here: use kubectl rayguard dashboard, or see the policy's condition BrowserSignIn."
	}
	if !c.Completed(plan.StepDashboardRoute) {
		return c.stepOutcome(max(c.Failed, plan.StepProxy))
	}
	proxy := slices.Concat(c.Stored[plan.StepProxy], c.SharedProxy)
	// The head is listed before the other waits because it takes longest, so the reason seldom changes.
	return mostSevere(conditionTrue(v1alpha1.ReasonAvailable, message),
		c.exposure(c.Settings.ExposureProblem), c.head(), proxyState(proxy), routesState(proxy), routesState(c.Stored[plan.StepDashboardRoute]))
}

func (c *cluster) client(tls metav1.Condition) metav1.Condition {
	switch {
	case rayspec.FromCodeFlare(c.Ray):
		return c.migration()
	case !c.Settings.Client:
		return mostSevere(conditionFalse(v1alpha1.ReasonDisabled, "The policy's client.expose is false, so no caller is admitted by a certificate. ray:// through the proxy does not need one."), c.stepOutcome(plan.StepNetwork))
	case !c.Webhooks:
		return conditionFalse(v1alpha1.ReasonTLSOff, "The client port is closed, because without its webhooks rayguard cannot make sure that a new head demands certificates.")
	case !c.Encrypted && (tls.Reason == v1alpha1.ReasonRestartRequired || tls.Reason == v1alpha1.ReasonEncrypted):
		return conditionFalse(v1alpha1.ReasonRestartRequired, "The client port stays closed until the head demands certificates and has rayguard's label. "+c.restartAdvice())
	case !c.Encrypted:
		return conditionFalse(v1alpha1.ReasonTLSOff, "The client port is closed, because the head has no certificate from rayguard to check callers with. The condition TLSActive says why.")
	}
	if !c.Completed(plan.StepClientRoute) {
		return c.stepOutcome(plan.StepClientRoute)
	}
	message, relay := "The head's client port admits callers with a certificate from the cluster's CA.", noProblem
	if c.Relayed {
		message = "The proxy relays callers with a user's certificate from the cluster's CA. Inside the cluster, the head's own port also admits a Ray pod's certificate."
		relay = proxyState(slices.Concat(c.Stored[plan.StepProxy], c.SharedProxy))
	}
	return mostSevere(conditionTrue(v1alpha1.ReasonAvailable, message),
		c.exposure(c.Settings.ExposureProblem), c.exposure(c.Settings.ClientProblem), c.head(), relay, routesState(c.Stored[plan.StepClientRoute]))
}
