package status

import (
	"fmt"
	"reflect"

	routev1 "github.com/openshift/api/route/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/operator/plan"
)

// ProxyState reads the Service and the Deployment among a proxy's objects.
func ProxyState(objects []client.Object) metav1.Condition {
	if cause := platform.ServiceCAError(plan.First[*corev1.Service](objects)); cause != "" {
		return conditionFalse(v1alpha1.ReasonProxyFailed, fmt.Sprintf(
			"OpenShift's service-ca cannot issue the proxy's certificate: %s. Remove that cause; rayguard makes it try again every minute.", clip(cause)))
	}
	deployment := plan.First[*appsv1.Deployment](objects)
	if deployment == nil {
		return conditionFalse(v1alpha1.ReasonProxyUnavailable, "Waiting for the Shared proxy. If that lasts, the policy's condition Ready says why.")
	}
	describe := fmt.Sprintf("kubectl describe deployment %s -n %s", deployment.Name, deployment.Namespace)
	for _, condition := range deployment.Status.Conditions {
		switch {
		case condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue:
			return conditionFalse(v1alpha1.ReasonProxyFailed, fmt.Sprintf("The proxy's pod is refused: %s. See: %s", clip(condition.Message), describe))
		case condition.Type == appsv1.DeploymentProgressing && condition.Status == corev1.ConditionFalse:
			return conditionFalse(v1alpha1.ReasonProxyFailed, "The proxy's pod has not started in five minutes. See: "+describe)
		}
	}
	if deployment.Status.AvailableReplicas == 0 {
		return conditionFalse(v1alpha1.ReasonProxyUnavailable, "Waiting for the proxy's pod. If that lasts, see: "+describe)
	}
	return noProblem
}

// routesState reads the routers' verdicts. An Ingress has none to read.
func routesState(objects []client.Object) metav1.Condition {
	var states []metav1.Condition
	for _, obj := range objects {
		var verdicts [][]metav1.Condition
		switch obj := obj.(type) {
		case *routev1.Route:
			verdicts = routerVerdicts(obj)
		case *gatewayv1.HTTPRoute:
			verdicts = parentVerdicts(obj.Status.RouteStatus)
		case *gatewayv1.TLSRoute:
			verdicts = parentVerdicts(obj.Status.RouteStatus)
		case *gatewayv1.BackendTLSPolicy:
			for _, ancestor := range obj.Status.Ancestors {
				verdicts = append(verdicts, ancestor.Conditions)
			}
		default:
			continue
		}
		states = append(states, acceptance(obj, verdicts))
	}
	return worstOf(noProblem, states...)
}

const accepted = string(gatewayv1.RouteConditionAccepted)

// routerVerdicts puts OpenShift's Admitted in the Gateway API's terms.
func routerVerdicts(route *routev1.Route) [][]metav1.Condition {
	var verdicts [][]metav1.Condition
	for _, router := range route.Status.Ingress {
		for _, c := range router.Conditions {
			if c.Type == routev1.RouteAdmitted && (router.Host == "" || router.Host == route.Spec.Host) {
				verdicts = append(verdicts, []metav1.Condition{{
					Type:    accepted,
					Status:  metav1.ConditionStatus(c.Status),
					Reason:  c.Reason,
					Message: c.Message,
				}})
			}
		}
	}
	return verdicts
}

func parentVerdicts(route gatewayv1.RouteStatus) [][]metav1.Condition {
	var verdicts [][]metav1.Condition
	for _, parent := range route.Parents {
		verdicts = append(verdicts, parent.Conditions)
	}
	return verdicts
}

// acceptance needs only one router that accepts the current generation of the object.
func acceptance(obj client.Object, verdicts [][]metav1.Condition) metav1.Condition {
	what := fmt.Sprintf("%s %s/%s", reflect.TypeOf(obj).Elem().Name(), obj.GetNamespace(), obj.GetName())
	state := conditionFalse(v1alpha1.ReasonRoutePending, fmt.Sprintf(
		"Waiting for a router to accept the %s. If that lasts, check that one serves it, as set in the policy's exposure.", what))
	for _, conditions := range verdicts {
		verdict := meta.FindStatusCondition(conditions, accepted)
		if verdict == nil || (verdict.ObservedGeneration != 0 && verdict.ObservedGeneration < obj.GetGeneration()) {
			continue
		}
		refs := meta.FindStatusCondition(conditions, string(gatewayv1.RouteConditionResolvedRefs))
		if refs != nil && refs.Status == metav1.ConditionFalse && verdict.Status == metav1.ConditionTrue {
			verdict = refs
		}
		if verdict.Status == metav1.ConditionTrue {
			return noProblem
		}
		if verdict.Status == metav1.ConditionFalse {
			state = conditionFalse(v1alpha1.ReasonRouteRejected, fmt.Sprintf(
				"The %s is refused (%s). Ask an admin to check the policy's exposure and the router.",
				what, clip(verdict.Reason+" "+verdict.Message)))
		}
	}
	return state
}
