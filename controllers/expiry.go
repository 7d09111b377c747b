package controllers

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/status"
	"github.com/rayguard/rayguard/internal/protect/grant"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// grantReconciler deletes the RoleBinding and the Role of a grant that has expired.
type grantReconciler struct{ *deps }

func (r *grantReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var due time.Time
	var failures error
	for _, informer := range r.view.Rights.Local() {
		item, found, _ := informer.GetStore().GetByKey(request.String())
		if !found {
			continue
		}
		obj := item.(client.Object)
		switch expires, isGrant := grant.Expiry(obj); {
		case !isGrant:
		case expires.After(time.Now()):
			due = status.Earliest(due, expires)
		default:
			failures = errors.Join(failures, r.deleteUnchanged(ctx, obj))
		}
	}
	if failures != nil {
		return reconcile.Result{}, failures
	}
	return requeueAt(due), nil
}

func (r *grantReconciler) sources() (sources []source.Source) {
	isGrant := predicate.NewPredicateFuncs(func(obj client.Object) bool {
		_, isGrant := grant.Expiry(obj)
		return isGrant
	})
	for _, informer := range r.view.Rights.Local() {
		sources = append(sources, r.watchInformer(informer, &handler.EnqueueRequestForObject{}, isGrant))
	}
	return sources
}

// revocationReconciler deletes a RayAccessRevocation once every session that it could end has expired.
type revocationReconciler struct{ *deps }

func (r *revocationReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	revocation := &v1alpha1.RayAccessRevocation{}
	if err := r.view.Get(ctx, request.NamespacedName, revocation); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	keptUntil := revocation.CreationTimestamp.Add(proxyconfig.SessionLifetime + time.Minute)
	if !keptUntil.After(time.Now()) {
		return reconcile.Result{}, r.deleteUnchanged(ctx, revocation)
	}
	if revocation.Status.KeptUntil.IsZero() {
		updated := revocation.DeepCopy()
		updated.Status.KeptUntil = metav1.NewTime(keptUntil)
		return reconcile.Result{}, client.IgnoreNotFound(r.view.Client.Status().Update(ctx, updated))
	}
	return requeueAt(keptUntil), nil
}

func (r *revocationReconciler) sources() []source.Source {
	return []source.Source{r.watch(&v1alpha1.RayAccessRevocation{}, &handler.EnqueueRequestForObject{})}
}

// deleteUnchanged spares a cached object that has just been renewed.
func (d *deps) deleteUnchanged(ctx context.Context, cached client.Object) error {
	unchanged := client.Preconditions{ResourceVersion: new(cached.GetResourceVersion())}
	return client.IgnoreNotFound(d.view.Live.Delete(ctx, cached.DeepCopyObject().(client.Object), unchanged))
}
