package controllers

import (
	"context"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/owned"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/operator/status"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// guardWarmUp is how long every API server may take to enforce a new guard. Each looks for changes once a second.
const guardWarmUp = 5 * time.Second

// keyReconciler tells the proxies which keys to accept, by their status, and deletes the keys that have expired.
type keyReconciler struct {
	*deps
	creators *creators
}

func (r *keyReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key := &v1alpha1.RayAccessKey{}
	if err := r.view.Get(ctx, request.NamespacedName, key); err != nil || key.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	now := time.Now()
	if !now.Before(accesskey.KeptUntil(key)) {
		return reconcile.Result{}, r.deleteUnchanged(ctx, key)
	}
	coverage, err := r.view.PolicyFor(ctx, key.Namespace)
	if err != nil {
		return reconcile.Result{}, err
	}
	verified, err := r.verify(ctx, key)
	if err != nil {
		return reconcile.Result{}, fmt.Errorf("reading the guard %s: %w", names.KeysGuard, err)
	}
	in := status.KeyInput{Key: key, Settings: coverage.Settings, Verified: verified, Now: now}
	dependsOnCreator := verified && !key.Spec.Service && !key.Spec.Revoked && !status.HasEnded(key) && key.Spec.Creator != nil
	if dependsOnCreator {
		in.Creator, err = r.creators.standing(ctx, key, now)
		if err != nil {
			return reconcile.Result{}, fmt.Errorf("looking for the key's creator: %w", err)
		}
	}

	updated := key.DeepCopy()
	updated.Status = status.Key(in)
	if !equality.Semantic.DeepEqual(key.Status, updated.Status) {
		if err := r.view.Client.Status().Update(ctx, updated); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}
	due := status.Earliest(accesskey.KeptUntil(key), coverage.GraceEnd)
	for _, end := range []time.Time{key.Spec.Expires.Time, updated.Status.NotAfter.Time} {
		if end.After(now) {
			due = status.Earliest(due, end)
		}
	}
	if dependsOnCreator {
		due = status.Earliest(due, now.Add(lookForCreatorEvery))
	}
	return requeueAt(due), nil
}

// verify decides once for each key, and once for each rotation.
func (r *keyReconciler) verify(ctx context.Context, key *v1alpha1.RayAccessKey) (bool, error) {
	switch {
	case len(key.Status.Conditions) == 0:
		return r.wasGuardedAt(ctx, key.CreationTimestamp.Time)
	case !key.Status.CreatorVerified || key.Spec.Service != key.Status.Service:
		return false, nil
	case status.IsRotating(key):
		return r.wasGuardedAt(ctx, time.Now())
	default:
		return true, nil
	}
}

// wasGuardedAt asks the API server, since a cached guard may just have been deleted.
func (r *keyReconciler) wasGuardedAt(ctx context.Context, moment time.Time) (bool, error) {
	for _, guard := range owned.GuardKinds() {
		if err := r.view.Live.Get(ctx, client.ObjectKey{Name: names.KeysGuard}, guard); err != nil {
			return false, client.IgnoreNotFound(err)
		}
		rules, hasRules := guard.(*admissionv1.ValidatingAdmissionPolicy)
		isOutdated := hasRules && !render.HasKeyRules(rules)
		wasEdited := guard.GetGeneration() > 1
		inForceSince := guard.GetCreationTimestamp().Add(guardWarmUp)
		if isOutdated || wasEdited || moment.Before(inForceSince) {
			return false, nil
		}
	}
	return true, nil
}

func (r *keyReconciler) sources() []source.Source {
	enqueueAll := func(ctx context.Context, namespace string, q queue) {
		enqueue(q, handler.LowPriority, r.requestsForAll(ctx, &v1alpha1.RayAccessKey{}, namespace)...)
	}
	return []source.Source{
		r.watch(&v1alpha1.RayAccessKey{}, &handler.EnqueueRequestForObject{}),
		r.watch(&v1alpha1.RayGuardPolicy{}, inEveryNamespace(enqueueAll), specChanged),
		r.watchNamespaces(enqueueAll),
	}
}
