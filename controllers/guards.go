package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/policy"
)

// guardsKey is the name of no policy.
const guardsKey = "(guards)"

// guardReconciler keeps the guards, which all policies share. It has one key, and one worker.
type guardReconciler struct{ *deps }

func (r *guardReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var policies v1alpha1.RayGuardPolicyList
	facts, err := r.view.Facts(ctx)
	if err := errors.Join(err, r.view.Cache.List(ctx, &policies)); err != nil {
		return reconcile.Result{}, err
	}
	var inForce []*policy.Settings
	for i := range policies.Items {
		if policies.Items[i].DeletionTimestamp == nil {
			inForce = append(inForce, policy.Resolve(&policies.Items[i], facts))
		}
	}
	err = r.apply(ctx, request.NamespacedName, nil, plan.Guards(inForce)).Failure()
	if !apierrors.IsConflict(err) && fmt.Sprint(err) != fmt.Sprint(*r.guardErr.Load()) {
		r.guardErr.Store(&err)
		select {
		case r.guardErrChanged <- event.GenericEvent{Object: &v1alpha1.RayGuardPolicy{}}:
		default: // One is on its way.
		}
	}
	return reconcile.Result{}, err
}

func (r *guardReconciler) sources() []source.Source {
	all := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return requestFor("", guardsKey) })
	var sources []source.Source
	for _, kind := range slices.Concat(render.GuardKinds(), r.view.APIs.ConfigKinds()) {
		sources = append(sources, r.watch(kind, all))
	}
	return append(sources, r.watch(&v1alpha1.RayGuardPolicy{}, all, predicate.GenerationChangedPredicate{}))
}
