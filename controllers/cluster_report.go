package controllers

import (
	"context"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/apply"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/operator/status"
)

// report writes the RayAccess if it changed. Events follow from the change to
// the stored status, so a later reconcile or a new leader repeats none.
func (r *clusterReconciler) report(ctx context.Context, in plan.ClusterInput, result status.ClusterStatus) error {
	key := in.Names().Key()
	next := result.Access
	if result.Unmanaged {
		return r.deleteRayAccess(ctx, in, next)
	}
	r.Metrics.Set(key, next.Conditions, result.Expiry)
	stored, err := r.applier.Ensure(ctx, render.Access(in.Ray))
	if err != nil {
		if ctx.Err() == nil && !apierrors.IsConflict(err) {
			r.emitUnreported(in.Ray, err)
		}
		return err
	}
	r.unreported.Delete(key)
	access := stored.(*v1alpha1.RayAccess)
	previous := access.Status.Conditions
	known := access.Status.Findings
	next.Conditions = status.Merge(previous, next.Conditions, access.Generation)
	if equality.Semantic.DeepEqual(access.Status, next) {
		return nil
	}
	access = access.DeepCopy()
	access.Status = next
	if err := r.applier.UpdateStatus(ctx, access); err != nil {
		return apply.ErrorFor(access, err)
	}
	r.emitEvents(in, previous, next.Conditions)
	if message := status.NewFindings(known, next.Findings); message != "" {
		r.Events.Event(in.Ray, corev1.EventTypeWarning, "Findings", message)
	}
	return nil
}

// deleteRayAccess is for a cluster that has nothing else of rayguard's left.
func (r *clusterReconciler) deleteRayAccess(ctx context.Context, in plan.ClusterInput, last v1alpha1.RayAccessStatus) error {
	r.forget(in.Names().Key())
	access := &v1alpha1.RayAccess{}
	if err := r.view.Get(ctx, in.Names().Key(), access); err != nil || access.DeletionTimestamp != nil {
		return client.IgnoreNotFound(err)
	}
	err := r.applier.Run(ctx, plan.Stage{Delete: []client.Object{access}}).Err
	if err == nil {
		r.emitEvents(in, access.Status.Conditions, last.Conditions)
	}
	return err
}

// emitUnreported has no stored status to compare with, so it remembers which clusters got the event.
func (r *clusterReconciler) emitUnreported(cluster *rayv1.RayCluster, err error) {
	if key := client.ObjectKeyFromObject(cluster); r.unreported.Load(key) != cluster.UID {
		r.unreported.Store(key, cluster.UID)
		failure := status.Failure(err)
		r.Events.Event(cluster, corev1.EventTypeWarning, failure.Reason, "There is no report on this cluster. "+failure.Message)
	}
}

// emitEvents tells the owner of each new problem, and of the start of a wait.
func (r *clusterReconciler) emitEvents(in plan.ClusterInput, previous, current []metav1.Condition) {
	for _, problem := range status.NewProblems(previous, current) {
		r.Events.Event(in.Ray, corev1.EventTypeWarning, problem.Reason, problem.Message)
	}
	was := meta.FindStatusCondition(previous, v1alpha1.ConditionReady)
	is := meta.FindStatusCondition(current, v1alpha1.ConditionReady)
	wasWaiting := was != nil && status.SeverityOf(*was) == status.Waiting
	switch {
	case !wasWaiting && status.SeverityOf(*is) == status.Waiting:
		r.Events.Event(in.Ray, corev1.EventTypeNormal, is.Reason, is.Message)
	case wasWaiting && is.Status == metav1.ConditionTrue:
		since := was.LastTransitionTime.Time
		if head := in.Pods.Head(); head != nil && head.CreationTimestamp.After(since) {
			since = head.CreationTimestamp.Time // The time that it spent suspended does not count.
		}
		r.Metrics.TimeToReady.Observe(time.Since(since).Seconds())
	}
}
