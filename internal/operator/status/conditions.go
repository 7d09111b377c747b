package status

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

func (c *cluster) selector() metav1.Condition {
	if c.Settings == nil || len(c.Settings.Faults.Selector) == 0 {
		return noProblem
	}
	return conditionFalse(v1alpha1.ReasonPolicyInvalid, fmt.Sprintf(
		"The namespaceSelector of the RayGuardPolicy %s cannot be read. "+
			"This namespace stays under it until another policy selects it. Ask an admin to correct it.",
		c.Settings.Name))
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
		return conditionFalse(v1alpha1.ReasonManagedElsewhere,
			"spec.managedBy hands the cluster to another controller, so no pods are expected here. Reach it where they run.")
	case rayspec.HeadUp(c.Ray):
		return noProblem
	case c.HeadTrouble().Reason != "":
		return conditionFalse(v1alpha1.ReasonHeadFailed, fmt.Sprintf("The head does not come up. %s.", c.HeadTrouble()))
	default: // One message for a head that is absent or starting saves a write.
		return conditionFalse(v1alpha1.ReasonHeadNotReady, fmt.Sprintf(
			"Waiting for the head pod. If that lasts, check that KubeRay runs, and see: kubectl describe pods -l %s=%s -n %s",
			names.LabelRayCluster, c.Ray.Name, c.Ray.Namespace))
	}
}

func (c *cluster) workers() metav1.Condition {
	if trouble := c.WorkerTrouble(); trouble.Reason != "" {
		return conditionFalse(v1alpha1.ReasonWorkerFailed, fmt.Sprintf("A worker does not start. %s.", trouble))
	}
	return noProblem
}

// egress waits for a pod that is held up, since a network plugin's own policies may allow what NetworkPolicies deny.
func (c *cluster) egress() metav1.Condition {
	if c.Settings == nil || c.Settings.LimitsEgress() {
		return noProblem
	}
	for _, cutOff := range c.reach.CutOff() {
		isHeldUp := cutOff.OfHead && c.AutoscalerHasRestarted()
		if isHeldUp || (!cutOff.OfHead && slices.ContainsFunc(c.Pods, rayspec.IsStartingWorker)) {
			return conditionFalse(v1alpha1.ReasonEgressBlocked, "Ray does not start: "+cutOff.String()+".")
		}
	}
	return noProblem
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
		"The CodeFlare operator set this cluster up, and its proxy, routes and certificates are left as they are. "+
			"To hand it over: kubectl rayguard migrate %s -n %s",
		c.Ray.Name, c.Ray.Namespace))
}

func (c *cluster) exposure(problem string) metav1.Condition {
	if problem == "" {
		return noProblem
	}
	return conditionFalse(v1alpha1.ReasonExposureUnavailable, problem)
}

func (c *cluster) wantedProxy() []client.Object {
	return slices.Concat(c.Stored[plan.StepProxy], c.Shared.Serving)
}

func (c *cluster) servingProxy() []client.Object {
	if c.Handover.Pending {
		return []client.Object{c.Handover.From}
	}
	return c.wantedProxy()
}

// handover says why the proxy that the policy now asks for has not taken over.
func (c *cluster) handover() metav1.Condition {
	if !c.Handover.Pending {
		return noProblem
	}
	state := worstOf(noProblem, ProxyState(c.wantedProxy()), c.frontDoor())
	state.Message = fmt.Sprintf("The proxy %s/%s stays until the one that the policy asks for is available. %s",
		c.Handover.From.Namespace, c.Handover.From.Name, state.Message)
	return state
}

func (c *cluster) dashboard() metav1.Condition {
	switch blocker := c.DashboardBlocker; {
	case rayspec.FromCodeFlare(c.Ray):
		return c.migration()
	case !c.Settings.Dashboard:
		return conditionFalse(v1alpha1.ReasonDisabled, "The policy's dashboard.enabled is false, so the dashboard is not served.")
	case blocker != "":
		return conditionFalse(v1alpha1.ReasonDashboardOff, fmt.Sprintf(
			"The head's rayStartParams keep the dashboard from listening for the proxy. Remove %s from them, and restart the head.", blocker))
	case c.Auth.KubernetesTokens:
		return conditionFalse(v1alpha1.ReasonRayAuthUnsupported,
			"With authOptions.enableK8sTokenAuth, Ray wants users' Kubernetes tokens, which the proxy never passes on. "+
				"Remove that field, and restart the head: the proxy checks those tokens.")
	}
	message := "The proxy admits callers whom RBAC allows."
	if c.Settings.SignIn == "" {
		message += " Browsers cannot sign in here: use kubectl rayguard dashboard, or see the policy's condition BrowserSignIn."
	}
	if !c.Completed(plan.StepDashboardRoute) {
		return c.stepOutcome(max(c.Failed, plan.StepProxy))
	}
	proxy := c.servingProxy()
	routes := c.Stored[plan.StepDashboardRoute]
	// The head is listed before the other waits because it takes longest, so the reason seldom changes.
	return worstOf(conditionTrue(v1alpha1.ReasonAvailable, message+addressNote(routes)),
		c.exposure(c.Settings.ExposureProblem), c.head(), ProxyState(proxy), gatewayTrust(c.Settings, proxy), c.wayIn(routes))
}
