package controllers

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/owned"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/shared/policy"
)

// guardsKey is the only request of the guardReconciler. No policy can have this name.
const guardsKey = "(guards)"

// guardReconciler keeps the guards, which all policies share. It has one key, and one worker.
type guardReconciler struct{ *deps }

func (r *guardReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var policies v1alpha1.RayGuardPolicyList
	if err := r.view.Cache.List(ctx, &policies); err != nil {
		return reconcile.Result{}, err
	}
	var inForce []*policy.Settings
	for i := range policies.Items {
		settings, err := r.view.Resolve(ctx, &policies.Items[i])
		if err != nil {
			return reconcile.Result{}, err
		}
		if settings.DeletionTimestamp == nil {
			inForce = append(inForce, settings)
		}
	}
	err := r.apply(ctx, request.NamespacedName, nil, plan.Guards(inForce)).Failure()
	if !apierrors.IsConflict(err) && fmt.Sprint(err) != fmt.Sprint(*r.guardErr.Load()) {
		r.guardErr.Store(&err)
		r.reconcilePolicies()
	}
	return reconcile.Result{}, err
}

func (r *guardReconciler) sources() []source.Source {
	all := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return requestFor("", guardsKey)
	})
	sources := r.watchRouters(all)
	for _, kind := range slices.Concat(owned.GuardKinds(), r.view.APIs.ConfigKinds()) {
		sources = append(sources, r.watch(kind, all))
	}
	return append(sources, r.watch(&v1alpha1.RayGuardPolicy{}, all, predicate.GenerationChangedPredicate{}))
}
