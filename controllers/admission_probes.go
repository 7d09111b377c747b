package controllers

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/shared/names"
)

const (
	webhookTestEvery = time.Minute
	webhookTestRetry = 3 * time.Second
	// One failure is not reported, since a webhook may be missed once while the operator's pods are replaced.
	webhookFailuresToReport = 3
)

const webhooksUnreachable = "The API server does not reach rayguard's webhooks, " +
	"so it refuses new Ray objects and Ray pods, or admits them unchecked. " +
	"Let it connect to the webhook port of the operator's pods, and check the webhooks' certificate. " +
	"A private GKE cluster needs the chart's webhooks.port 10250, and EKS with an overlay network needs its hostNetwork."

// repeatTest calls test until ctx ends: seldom while it has a result, and soon again while it has none.
func repeatTest(ctx context.Context, test func() (hasResult bool)) {
	for delay := webhookTestRetry; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		delay = webhookTestRetry
		if test() {
			delay = webhookTestEvery
		}
	}
}

// testWebhooks finds out, until ctx ends, whether the API server reaches the webhooks. Only a request to the API server can show that.
func (d *deps) testWebhooks(ctx context.Context) {
	failures := 0
	repeatTest(ctx, func() bool {
		if len(d.requestsForAll(ctx, &v1alpha1.RayGuardPolicy{}, "")) == 0 { // There is nothing to report on.
			return false
		}
		err := d.view.Live.Create(ctx, faultyPolicy(), client.DryRunAll)
		if apierrors.IsInvalid(err) { // Any other refusal shows nothing.
			failures = 0
			report(d, &d.lastWebhookTest, "")
		} else if err == nil { // The webhook would have refused it.
			failures++
		}
		if failures >= webhookFailuresToReport {
			report(d, &d.lastWebhookTest, webhooksUnreachable)
		}
		return err != nil
	})
}

// faultyPolicy passes the schema, and only the webhook refuses it. It selects no namespace.
func faultyPolicy() *v1alpha1.RayGuardPolicy {
	faulty := &v1alpha1.RayGuardPolicy{ObjectMeta: metav1.ObjectMeta{GenerateName: "webhook-test-"}}
	faulty.Spec.NamespaceSelector.MatchLabels = map[string]string{corev1.LabelMetadataName: "no.such.namespace"}
	faulty.Spec.Dashboard.PriorityClassName = "Not a name"
	return faulty
}

// report stores the result of a test, and has the policies show it.
func report[T comparable](d *deps, last *atomic.Pointer[T], result T) {
	if before := last.Swap(&result); before == nil || *before != result {
		d.reconcilePolicies()
	}
}

// webhookProblem keeps what was reported until the first test, so that a restart writes nothing.
func (d *deps) webhookProblem(stored *v1alpha1.RayGuardPolicy) string {
	if tested := d.lastWebhookTest.Load(); tested != nil {
		return *tested
	}
	ready := meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionReady)
	if d.ServesWebhooks && ready != nil && ready.Reason == v1alpha1.ReasonWebhooksUnreachable {
		return ready.Message
	}
	return ""
}

// routeFailuresToReport leaves every API server time to load a new guard.
const routeFailuresToReport = 6

// testRouteGuard finds out, until ctx ends, whether guards apply to Routes. OpenShift serves those from a server of its own.
func (d *deps) testRouteGuard(ctx context.Context) {
	failures := 0
	var tested types.UID
	repeatTest(ctx, func() bool {
		if guard := d.hostsGuardInForce(ctx); guard != tested {
			failures = 0
			tested = guard
		}
		if tested == "" {
			return false
		}
		err := d.view.Live.Create(ctx, platform.TestRoute(d.Operator.Namespace), client.DryRunAll)
		failures++
		if err != nil {
			failures = 0
		}
		if failures >= routeFailuresToReport || platform.IsGuardsRefusal(err) { // Any other refusal shows nothing.
			report(d, &d.view.RoutesUnguarded, err == nil)
		}
		return err != nil || failures >= routeFailuresToReport
	})
}

// hostsGuardInForce returns the UID of the guard's binding. It is empty unless the guard is stored as we write it.
func (d *deps) hostsGuardInForce(ctx context.Context) types.UID {
	read := d.view.Reader(ctx)
	guard := cache.Get[admissionv1.ValidatingAdmissionPolicy](read, "", names.HostsGuard)
	binding := cache.Get[admissionv1.ValidatingAdmissionPolicyBinding](read, "", names.HostsGuard)
	hasTest := func(rule admissionv1.Validation) bool { return strings.Contains(rule.Expression, names.TestRoute) }
	if guard == nil || binding == nil || !slices.ContainsFunc(guard.Spec.Validations, hasTest) {
		return ""
	}
	return binding.UID
}
