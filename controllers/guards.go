package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/render"
)

// guardState tells the policies' reconciler why the guards could not be written.
type guardState struct {
	failure atomic.Pointer[error]
	changed chan event.GenericEvent
}

func (g *guardState) err() error {
	if failure := g.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// guardReconciler keeps the guards, which all policies share. It has one key, and one worker.
type guardReconciler struct {
	base
	accepted []string
}

func (r *guardReconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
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
	applier, wanted := r.applier.Accepting(r.accepted), render.Guards(inForce)
	for _, obj := range wanted { // One that fails must not keep the others from being written.
		_, failure := applier.Ensure(ctx, obj)
		err = cmp.Or(err, failure)
	}
	err = cmp.Or(err, applier.Prune(ctx, render.AllGuards(), wanted))
	r.accepted = applier.Accepted(err != nil)
	if !apierrors.IsConflict(err) && fmt.Sprint(err) != fmt.Sprint(r.guards.err()) {
		r.guards.failure.Store(&err)
		select {
		case r.guards.changed <- event.GenericEvent{Object: &v1alpha1.RayGuardPolicy{}}:
		default: // One is on its way.
		}
	}
	return reconcile.Result{}, err
}
