package controllers

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/operator/status"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// clusterReconciler secures each RayCluster.
type clusterReconciler struct{ *deps }

// Reconcile observes a cluster, plans its objects, applies that plan and reports the status.
func (r *clusterReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key := request.NamespacedName
	ray, err := r.view.Cluster(ctx, key)
	switch {
	case apierrors.IsNotFound(err):
		ray = nil
	case err != nil:
		return reconcile.Result{}, err
	}
	coverage, err := r.view.PolicyFor(ctx, key.Namespace)
	if err != nil {
		return reconcile.Result{}, err
	}
	pods, err := r.view.Pods(ctx, key)
	if err != nil {
		return reconcile.Result{}, err
	}
	if coverage.Terminating || isEnding(ray, pods) {
		return r.reconcileEnding(ctx, names.Cluster(key), ray, pods, coverage)
	}
	if coverage.Settings != nil && coverage.Settings.Shared {
		lock := r.sharedProxyLock(coverage.Settings.Name)
		lock.RLock()
		defer lock.RUnlock()
	}

	in, heldUntil, err := r.observe(ctx, rayspec.NewCluster(ray, pods, r.view.Options(ctx, ray)), coverage)
	if err != nil {
		return reconcile.Result{}, err
	}
	if in.Held {
		return r.hold(ctx, in, heldUntil)
	}
	return r.secure(ctx, in)
}

func (r *clusterReconciler) secure(ctx context.Context, in plan.ClusterInput) (reconcile.Result, error) {
	key := in.Names().Key()
	planned := plan.Cluster(in)
	outcome := r.apply(ctx, key, in.Reported.AdmittedChanges, planned.Stages) // This calls apply.Applier.Run.
	if apierrors.IsConflict(outcome.Failure()) || ctx.Err() != nil {
		return reconcile.Result{}, outcome.Failure() // A conflict or a shutdown is not reported in the status.
	}

	// The analysis comes only after the protection is written.
	var network isolation.Model
	if in.Settings != nil {
		network = plan.Network(planned, outcome)
	}
	in.IsolationTest = r.observeIsolation(in, outcome, network)
	result := status.Cluster(in, planned, outcome, network)
	retryAt, retryErr := r.retryServiceCA(ctx, key, outcome)
	reportErr := r.report(ctx, in, result)
	if err := errors.Join(outcome.Failure(), retryErr, reportErr); err != nil {
		return reconcile.Result{}, err
	}
	return requeueAt(status.Earliest(result.RecheckAt, retryAt)), nil
}

// hold keeps up the protection of a cluster whose policy has just gone.
func (r *clusterReconciler) hold(ctx context.Context, in plan.ClusterInput, until time.Time) (reconcile.Result, error) {
	outcome := r.applier.Run(ctx, plan.Cluster(in).Stages, in.Reported.AdmittedChanges)
	reportErr := r.report(ctx, in, status.Held(in))
	if err := errors.Join(outcome.Failure(), reportErr); err != nil {
		return reconcile.Result{}, err
	}
	return requeueAt(until), nil
}
