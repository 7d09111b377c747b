package controllers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/owned"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/operator/status"
	"github.com/rayguard/rayguard/internal/protect/policy"
)

// guardsKey is the only request of the guardReconciler. No policy can have this name.
const guardsKey = "(guards)"

// guardReconciler keeps the guards, which all policies share. It has one key, and one worker.
type guardReconciler struct{ *deps }

func (r *guardReconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	policies, err := r.view.Policies(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	gone, graceEnds := r.view.Departed(policies)
	isDeleted := func(stored v1alpha1.RayGuardPolicy) bool { return stored.DeletionTimestamp != nil }
	inForce, inForceErr := r.resolveAll(ctx, slices.DeleteFunc(policies, isDeleted))
	departed, departedErr := r.resolveAll(ctx, gone)
	if err := errors.Join(inForceErr, departedErr); err != nil {
		return reconcile.Result{}, err
	}
	if end := r.unknownGraceEnd(); len(inForce)+len(departed) == 0 && !end.IsZero() {
		return requeueAt(end), nil
	}
	err = r.applier.Run(ctx, plan.Guards(inForce, departed)...).Failure()
	if !apierrors.IsConflict(err) && fmt.Sprint(err) != fmt.Sprint(*r.guardErr.Load()) {
		r.guardErr.Store(&err)
		r.reconcilePolicies()
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return requeueAt(status.Earliest(slices.Collect(maps.Values(graceEnds))...)), nil
}

func (r *guardReconciler) resolveAll(ctx context.Context, policies []v1alpha1.RayGuardPolicy) (resolved []*policy.Settings, err error) {
	for i := range policies {
		settings, err := r.view.Resolve(ctx, &policies[i])
		if err != nil {
			return nil, err
		}
		resolved = append(resolved, settings)
	}
	return resolved, nil
}

func (r *guardReconciler) sources() []source.Source {
	all := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return requestFor("", guardsKey)
	})
	sources := r.watchPlatform(all)
	for _, kind := range owned.GuardKinds() {
		sources = append(sources, r.watch(kind, all))
	}
	return append(sources, r.watch(&v1alpha1.RayGuardPolicy{}, all, specChanged))
}
