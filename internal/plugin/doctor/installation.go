package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	routeclient "github.com/openshift/client-go/route/clientset/versioned/typed/route/v1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/shared/names"
)

const checkOperatorRemedy = "Check that the operator's pods run: kubectl get pods -A -l " + names.LabelName + "=" + names.Operator

// findPolicy goes by the cluster's report where there is one, since few users may read namespaces.
func (d *Doctor) findPolicy(ctx context.Context) {
	var policies v1alpha1.RayGuardPolicyList
	err := d.Client.List(ctx, &policies)
	if meta.IsNoMatchError(err) {
		d.noPolicy = failed("Install rayguard.", "The cluster does not serve rayguard's API.")
		return
	}
	if err != nil {
		d.noPolicy = unreadable("the RayGuardPolicies", err)
		return
	}
	if d.Access != nil {
		isReported := func(p v1alpha1.RayGuardPolicy) bool { return p.Name == d.Access.Status.Policy }
		if i := slices.IndexFunc(policies.Items, isReported); i >= 0 {
			d.policy = &policies.Items[i]
			return
		}
	}
	var namespace corev1.Namespace
	if err := d.Client.Get(ctx, client.ObjectKey{Name: d.Namespace}, &namespace); err != nil {
		d.noPolicy = unreadable("the namespace "+d.Namespace, err)
		return
	}
	d.policy, _ = policy.Select(policies.Items, namespace.Labels)
	d.noPolicy = failed("Create a policy that selects it, or name another namespace with -n.",
		"No RayGuardPolicy selects the namespace %s.", d.Namespace)
}

func (d *Doctor) policyIsReady(context.Context) Result {
	if d.policy == nil {
		return d.noPolicy
	}
	switch ready := meta.FindStatusCondition(d.policy.Status.Conditions, v1alpha1.ConditionReady); {
	case ready == nil || ready.ObservedGeneration != d.policy.Generation:
		return failed(checkOperatorRemedy, "The operator has not reported on the policy %s as it is now.", d.policy.Name)
	case ready.Status != metav1.ConditionTrue:
		return failed(ready.Message, "The policy %s is not ready: %s.", d.policy.Name, ready.Reason)
	default:
		return passed("The policy %s is ready.", d.policy.Name)
	}
}

// policySettings goes by the cluster's report for a user who may not list policies.
func (d *Doctor) policySettings(context.Context) Result {
	var weaker []v1alpha1.WeakerSetting
	switch {
	case d.policy != nil:
		weaker = policy.Resolve(d.policy, platform.Facts{}).Weaker()
	case d.Access != nil && d.Access.Status.Policy != "":
		weaker = d.Access.Status.WeakerSettings
	default:
		return skipped("No policy was found.")
	}
	if len(weaker) == 0 {
		return passed("No value of the policy protects less than its default.")
	}
	var sentences []string
	for _, setting := range weaker {
		sentences = append(sentences, setting.Field+": "+setting.Message+".")
	}
	return noted("These protect less than their defaults. %s", strings.Join(sentences, " "))
}

// webhooks has the API server try, as a dry run, an object that only a webhook of ours refuses.
func (d *Doctor) webhooks(ctx context.Context) Result {
	const remedy = "Let the API server connect to the webhook port of the operator's pods, and check the webhooks' certificate. " + checkOperatorRemedy
	for _, trial := range []client.Object{d.invalidCluster(), d.trialKey(time.Now().Add(-time.Hour))} {
		err := d.Client.Create(ctx, trial, client.DryRunAll)
		switch {
		case strings.Contains(fmt.Sprint(err), `.rayguard.io" denied the request`):
			return passed("The API server reaches them.")
		case strings.Contains(fmt.Sprint(err), "failed calling webhook"):
			return failed(remedy, "%v", err)
		case err == nil:
			return failed("Install rayguard with its webhooks, and let their namespaceSelector cover this namespace.",
				"They are not called for the namespace %s, so its Ray pods get no TLS.", d.Namespace)
		}
	}
	return skipped("You may create neither a RayCluster nor a key in the namespace %s, which this tries as a dry run.", d.Namespace)
}

func (d *Doctor) invalidCluster() *rayv1.RayCluster {
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "ray", Image: "none"}}}}
	// The webhook refuses this name with or without a policy.
	cluster := &rayv1.RayCluster{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, GenerateName: "0-doctor-"}}
	cluster.Spec.HeadGroupSpec = rayv1.HeadGroupSpec{Template: template, RayStartParams: map[string]string{}}
	return cluster
}

func (d *Doctor) guards(ctx context.Context) Result {
	if d.policy == nil && d.noPolicy.Verdict == Fail {
		return skipped("There are none without a policy.")
	}
	var missing []string
	for _, name := range names.PermanentGuards {
		for _, part := range []client.Object{&admissionv1.ValidatingAdmissionPolicy{}, &admissionv1.ValidatingAdmissionPolicyBinding{}} {
			err := d.Client.Get(ctx, client.ObjectKey{Name: name}, part)
			if apierrors.IsNotFound(err) {
				missing = append(missing, name)
			} else if err != nil {
				return unreadable("ValidatingAdmissionPolicies and their bindings", err)
			}
		}
	}
	if missing != nil {
		return failed("The operator creates them, and the policy's condition Ready says if it cannot. "+checkOperatorRemedy,
			"These are missing: %s.", strings.Join(slices.Compact(missing), ", "))
	}
	return passed("They are in force.")
}

func (d *Doctor) networkPolicies(context.Context) Result {
	switch isolated := meta.FindStatusCondition(d.Access.Status.Conditions, v1alpha1.ConditionNetworkIsolated); {
	case isolated == nil:
		return failed(checkOperatorRemedy, "The operator has not reported on %s.", d.Access.Name)
	case isolated.Reason == v1alpha1.ReasonDisabled:
		return noted("%s", isolated.Message)
	case isolated.Status == metav1.ConditionFalse:
		return failed(isolated.Message, "%s is not isolated: %s.", d.Access.Name, isolated.Reason)
	case d.Access.Status.IsolationTest == v1alpha1.IsolationBlocked:
		return passed("They are enforced: the operator's test connection to the head of %s was blocked.", d.Access.Name)
	default:
		return skipped("The operator has made no test connection to the head of %s. It does that 20 seconds after a head is up, where it can.",
			d.Access.Name)
	}
}

func (d *Doctor) route(context.Context) Result {
	notAboutTheRoute := []string{
		v1alpha1.ReasonHeadNotReady, v1alpha1.ReasonHeadFailed, v1alpha1.ReasonSuspended, v1alpha1.ReasonManagedElsewhere, v1alpha1.ReasonDisabled,
	}
	switch available := meta.FindStatusCondition(d.Access.Status.Conditions, v1alpha1.ConditionDashboardAvailable); {
	case available == nil:
		return failed(checkOperatorRemedy, "The operator has not reported on %s.", d.Access.Name)
	case available.Status == metav1.ConditionTrue:
		return passed("The operator finds nothing wrong with the way to %s.", d.Access.Name)
	case slices.Contains(notAboutTheRoute, available.Reason):
		return noted("%s", available.Message)
	default:
		return failed(available.Message, "The dashboard of %s is not available: %s.", d.Access.Name, available.Reason)
	}
}

// routeGuard has OpenShift try, as a dry run, a Route that the guard of host names refuses.
func (d *Doctor) routeGuard(ctx context.Context) Result {
	if d.site == nil && (d.policy == nil || !slices.ContainsFunc(d.policy.Status.Conditions, saysRoutesAreUnguarded)) {
		return skipped("%s", d.noSite)
	}
	routes, err := routeclient.NewForConfig(d.Config)
	if err == nil {
		_, err = routes.Routes(d.Namespace).Create(ctx, platform.TestRoute(d.Namespace), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	}
	switch {
	case platform.IsGuardsRefusal(err):
		return passed("No tenant can make a Route for a cluster's host name.")
	case err == nil:
		return failed("Update OpenShift to a patch of 4.18 or later from February 2026 or newer.", "A reserved Route is admitted, so a tenant could take another's host name.")
	case apierrors.IsNotFound(err):
		return skipped("This is not OpenShift.")
	default:
		return skipped("A Route cannot be tried in the namespace %s: %v", d.Namespace, err)
	}
}

func saysRoutesAreUnguarded(condition metav1.Condition) bool {
	return condition.Message == policy.RoutesUnguarded
}
