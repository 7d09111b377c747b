package controllers

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/operator/status"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/shared/syncmap"
)

// clusterReconciler secures each RayCluster.
type clusterReconciler struct {
	*deps
	// graceEnds holds the time until which a cluster without a policy stays protected.
	graceEnds syncmap.Map[client.ObjectKey, time.Time]
	// unreported holds the UIDs of the clusters whose RayAccess cannot be written.
	unreported syncmap.Map[client.ObjectKey, types.UID]
}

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
	defer r.holdProxy(coverage.Settings)()

	in, heldUntil, err := r.observe(ctx, rayspec.NewCluster(ray, pods, r.view.Options(ctx, ray)), coverage)
	if err != nil {
		return reconcile.Result{}, err
	}
	planned := plan.Cluster(in)
	outcome := r.applier.Run(ctx, planned.Stages...)
	if apierrors.IsConflict(outcome.Failure()) || ctx.Err() != nil {
		return reconcile.Result{}, outcome.Failure() // A conflict or a shutdown is not reported in the status.
	}
	network := plan.Network(in, planned, outcome) // The analysis comes only after the protection is written.
	r.startProbes(key, plan.ProbesOf(in, planned, outcome, network))
	retryAt, retryErr := r.retryServiceCA(ctx, key, outcome)

	result := status.Cluster(in, planned, outcome, network)
	if err := errors.Join(outcome.Failure(), retryErr, r.report(ctx, in, result)); err != nil {
		return reconcile.Result{}, err
	}
	return requeueAt(status.Earliest(result.RecheckAt, retryAt, heldUntil)), nil
}

// startProbes makes test connections in the background. A result starts another reconcile.
func (r *clusterReconciler) startProbes(key client.ObjectKey, due plan.Probes) {
	r.Isolation.Want(key, due.Isolation)
	r.TLS.Want(key, due.TLS)
	r.Token.Want(key, due.Token)
}

// forget drops all that is remembered of a cluster, apart from the end of its grace period.
func (r *clusterReconciler) forget(key client.ObjectKey) {
	r.Metrics.Forget(key)
	r.KubeRay.Forget(key)
	r.startProbes(key, plan.Probes{})
	r.unreported.Delete(key)
	r.serviceCARetries.Delete(key)
}
