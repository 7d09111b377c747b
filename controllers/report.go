package controllers

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/apply"
	"github.com/rayguard/rayguard/internal/render"
	"github.com/rayguard/rayguard/internal/status"
)

// report writes the RayAccess if it changed. Events follow from the change of
// the stored status, so a later pass or a new leader repeats none.
func (p *pass) report(ctx context.Context, next v1alpha1.RayAccessStatus) error {
	p.Metrics.Set(p.names.Key(), next.Conditions, p.seen.EarliestExpiry(), p.proxy.keys.Expiry)
	stored, err := p.applier.Ensure(ctx, render.Access(p.seen.Ray))
	if err != nil {
		if ctx.Err() == nil && !apierrors.IsConflict(err) {
			p.announceUnreported(err)
		}
		return err
	}
	p.unreported.Delete(p.names.Key())
	next.AdmittedChanges = p.acceptedChanges(p.names.Key(), p.seen.Err != nil)
	access := stored.(*v1alpha1.RayAccess)
	previous := access.Status.Conditions
	next.Conditions = status.Merge(previous, next.Conditions, access.Generation)
	if equality.Semantic.DeepEqual(access.Status, next) {
		return nil
	}
	access = access.DeepCopy()
	access.Status = next
	if err := p.view.Client.Status().Update(ctx, access); err != nil {
		return apply.Failure(access, err)
	}
	p.announce(previous, next.Conditions)
	return nil
}

// announceUnreported has no stored status to go by, so it remembers whom it told.
func (p *pass) announceUnreported(err error) {
	if told, _ := p.unreported.Swap(p.names.Key(), p.seen.Ray.UID); told != p.seen.Ray.UID {
		failure := status.Failure(err)
		p.event(corev1.EventTypeWarning, failure.Reason, "There is no report on this cluster. "+failure.Message)
	}
}

// announce tells the owner of each new problem, and of the start of a wait.
func (p *pass) announce(previous, current []metav1.Condition) {
	for _, problem := range status.NewProblems(previous, current) {
		p.event(corev1.EventTypeWarning, problem.Reason, problem.Message)
	}
	was, is := meta.FindStatusCondition(previous, v1alpha1.ConditionReady), meta.FindStatusCondition(current, v1alpha1.ConditionReady)
	wasWaiting := was != nil && status.SeverityOf(*was) == status.Waiting
	switch {
	case is == nil:
	case !wasWaiting && status.SeverityOf(*is) == status.Waiting:
		p.event(corev1.EventTypeNormal, is.Reason, is.Message)
	case wasWaiting && is.Status == metav1.ConditionTrue:
		p.Metrics.TimeToReady.Observe(time.Since(p.waitingSince(*was)).Seconds())
	}
}

// waitingSince leaves out the time that a cluster spent suspended, which ended when its head was created.
func (p *pass) waitingSince(notReady metav1.Condition) time.Time {
	if head := p.seen.Pods.Head(); head != nil && head.CreationTimestamp.After(notReady.LastTransitionTime.Time) {
		return head.CreationTimestamp.Time
	}
	return notReady.LastTransitionTime.Time
}

// withdraw removes the report on a cluster of which nothing of ours is left.
func (p *pass) withdraw(ctx context.Context) error {
	p.forget(p.names.Key())
	access := &v1alpha1.RayAccess{}
	if err := p.applier.Get(ctx, p.names.Key(), access); err != nil || access.DeletionTimestamp != nil {
		return client.IgnoreNotFound(err)
	}
	previous := access.Status.Conditions
	if err := p.applier.Prune(ctx, []client.Object{access}, nil); err != nil {
		return err
	}
	p.announce(previous, p.seen.Access().Conditions)
	return nil
}

func (b *base) forget(cluster client.ObjectKey) {
	b.Metrics.Forget(cluster)
	b.unreported.Delete(cluster)
	b.accepted.Delete(cluster)
	b.KubeRay.Forget(cluster)
}

func (p *pass) event(eventType, reason, message string) {
	p.Events.Event(p.seen.Ray, eventType, reason, message)
}
