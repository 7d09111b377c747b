package controllers

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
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

// testWebhooks finds out, until ctx ends, whether the API server reaches the webhooks. Only a request to the API server can show that.
func (d *deps) testWebhooks(ctx context.Context) {
	failures := 0
	delay := webhookTestRetry
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		delay = webhookTestRetry
		if len(d.requestsForAll(ctx, &v1alpha1.RayGuardPolicy{}, "")) == 0 { // There is nothing to report on.
			continue
		}
		err := d.view.Live.Create(ctx, faultyPolicy(), client.DryRunAll)
		switch {
		case err == nil: // The webhook would have refused it.
			failures++
		case apierrors.IsInvalid(err):
			failures = 0
			delay = webhookTestEvery
			d.setWebhookProblem("")
		default: // Something else has refused it, which shows nothing.
			delay = webhookTestEvery
		}
		if failures >= webhookFailuresToReport {
			d.setWebhookProblem(webhooksUnreachable)
		}
	}
}

// faultyPolicy passes the schema, and only the webhook refuses it. It selects no namespace.
func faultyPolicy() *v1alpha1.RayGuardPolicy {
	faulty := &v1alpha1.RayGuardPolicy{ObjectMeta: metav1.ObjectMeta{GenerateName: "webhook-test-"}}
	faulty.Spec.NamespaceSelector.MatchLabels = map[string]string{corev1.LabelMetadataName: "no.such.namespace"}
	faulty.Spec.Dashboard.PriorityClassName = "Not a name"
	return faulty
}

func (d *deps) setWebhookProblem(problem string) {
	before := d.lastWebhookTest.Swap(&problem)
	if before == nil || *before != problem {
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
