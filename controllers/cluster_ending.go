package controllers

import (
	"context"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// isEnding reports whether only a cluster's pods are left to look after. ray is nil if it is gone.
// One that an owner's finalizer holds keeps running, and is reconciled like any other.
func isEnding(ray *rayv1.RayCluster, pods []corev1.Pod) bool {
	if ray == nil || rayspec.CollectsDependents(ray) {
		return true
	}
	return ray.DeletionTimestamp != nil && len(rayspec.LivePods(ray, pods)) == 0
}

// reconcileEnding is for a cluster that is gone, or whose namespace is being deleted.
func (r *clusterReconciler) reconcileEnding(
	ctx context.Context, name names.Cluster, ray *rayv1.RayCluster, pods []corev1.Pod, coverage cache.Coverage,
) (reconcile.Result, error) {
	r.forget(name.Key())
	in := plan.EndingInput{Inventory: r.inventory, Name: name, Settings: coverage.Settings, NamespaceEnds: coverage.Terminating}
	in.Lingers = ray != nil && ray.DeletionTimestamp != nil && !rayspec.CollectsDependents(ray)
	for i := range pods {
		if !rayspec.IsFinished(&pods[i]) {
			in.Pods = append(in.Pods, &pods[i])
		}
	}
	read := r.view.Reader(ctx)
	for _, policyName := range []string{name.HeadPolicy(), name.WorkersPolicy()} {
		if stored := cache.Get[networkingv1.NetworkPolicy](read, name.Namespace, policyName); stored != nil {
			in.Isolating = append(in.Isolating, stored)
		}
	}
	if read.Err != nil {
		return reconcile.Result{}, read.Err
	}
	heldUntil := r.heldUntil(name.Key(), coverage, len(in.Isolating) > 0 && len(in.Pods) > 0)
	in.Held = !heldUntil.IsZero()
	if err := r.applier.Run(ctx, plan.Ending(in)...).Failure(); err != nil {
		return reconcile.Result{}, err
	}
	return requeueAt(heldUntil), nil
}

// heldUntil returns the time until which a cluster that has lost its policy keeps its protection, or zero.
func (r *clusterReconciler) heldUntil(key client.ObjectKey, coverage cache.Coverage, protected bool) time.Time {
	if !coverage.GraceEnd.IsZero() {
		r.graceEnds.Store(key, coverage.GraceEnd)
		return coverage.GraceEnd
	}
	if coverage.Settings != nil || !protected {
		r.graceEnds.Delete(key)
		return time.Time{}
	}
	// The namespace has lost a label, or the policy went before this process started.
	if end := r.graceEnds.LoadOrStore(key, time.Now().Add(r.PolicyGrace)); time.Now().Before(end) {
		return end
	}
	return time.Time{}
}
