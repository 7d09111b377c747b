package controllers

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/pki"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/render"
	"github.com/rayguard/rayguard/internal/status"
)

const (
	// The admin's own Secret and ConfigMap lack our label, so no watch shows them.
	missingSignInRecheck = 30 * time.Second
	routesLeftRecheck    = time.Second
)

type policyReconciler struct{ base }

func (r *policyReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var stored v1alpha1.RayGuardPolicy
	err := r.view.Client.Get(ctx, request.NamespacedName, &stored)
	if apierrors.IsNotFound(err) || (err == nil && stored.DeletionTimestamp != nil) {
		r.forget(request.NamespacedName)
		due, err := r.removeSharedProxy(ctx, names.Policy(request.Name))
		return wakeAt(due), err
	}
	facts, factsErr := r.view.Facts(ctx)
	if err := errors.Join(err, factsErr); err != nil {
		return reconcile.Result{}, err
	}

	r = &policyReconciler{*r.accepting(request.NamespacedName, stored.Status.AdmittedChanges)}
	settings := policy.Resolve(&stored, facts)
	seen := status.ObservedPolicy{Settings: settings, KubeRay: facts.RayClusters, GuardErr: r.guards.err(), Proxy: render.SharedProxy(r.Operator, settings)}
	var due time.Time
	var keys render.Keys
	if settings.Shared {
		keys, seen.Err = r.ensureSharedProxy(ctx, &seen)
		if due = keys.RenewAt; seen.SignInMissing != "" {
			due = time.Now().Add(missingSignInRecheck)
		}
	} else {
		due, seen.Err = r.removeSharedProxy(ctx, names.Policy(stored.Name))
	}
	admitted := r.acceptedChanges(request.NamespacedName, seen.Err != nil)
	if apierrors.IsConflict(seen.Err) {
		return reconcile.Result{}, seen.Err
	}
	if seen.Err != nil {
		keys = r.storedKeys(ctx, client.ObjectKey{Namespace: seen.Proxy.Namespace, Name: seen.Proxy.Name})
	}
	next := seen.Status()
	next.AdmittedChanges = admitted
	r.Metrics.Set(request.NamespacedName, next.Conditions, keys.Expiry)
	if err := errors.Join(seen.Err, r.report(ctx, &stored, next)); err != nil {
		return reconcile.Result{}, err
	}
	return wakeAt(due), nil
}

func (r *policyReconciler) report(ctx context.Context, stored *v1alpha1.RayGuardPolicy, next v1alpha1.RayGuardPolicyStatus) error {
	next.Conditions = status.Merge(stored.Status.Conditions, next.Conditions, stored.Generation)
	if equality.Semantic.DeepEqual(stored.Status, next) {
		return nil
	}
	updated := stored.DeepCopy()
	updated.Status = next
	if err := r.view.UpdatePolicyStatus(ctx, updated); err != nil {
		return err
	}
	was, is := meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionReady), meta.FindStatusCondition(next.Conditions, v1alpha1.ConditionReady)
	if status.SeverityOf(*is) == status.Failing && (was == nil || was.Reason != is.Reason) {
		r.Events.Event(updated, corev1.EventTypeWarning, is.Reason, is.Message)
	}
	return nil
}

func (r *policyReconciler) ensureSharedProxy(ctx context.Context, seen *status.ObservedPolicy) (render.Keys, error) {
	var wanted []client.Object
	if seen.Settings.Network {
		wanted = append(wanted, seen.Proxy.NetworkPolicy())
	}
	if _, err := r.ensureAll(ctx, wanted); err != nil {
		return render.Keys{}, err
	}
	running, err := r.ensureProxy(ctx, seen.Proxy, time.Now())
	if err != nil {
		return render.Keys{}, err
	}
	seen.ProxyDeployment = running.deployment
	if route := seen.Proxy.SignInRoute(); route != nil {
		if seen.SignInWay, err = r.ensureAll(ctx, []client.Object{route}); err != nil {
			return running.keys, err
		}
	}
	wanted = append(append(wanted, running.objects...), seen.SignInWay...)
	if err := r.applier.Prune(ctx, r.inventory.SharedProxy(names.Policy(seen.Settings.Name)), wanted); err != nil {
		return running.keys, err
	}
	seen.SignInMissing, err = r.missingForSignIn(ctx, seen.Settings)
	return running.keys, err
}

func (r *policyReconciler) missingForSignIn(ctx context.Context, settings *policy.Settings) (string, error) {
	if settings.SignIn != proxyconfig.SignInOIDC {
		return "", nil
	}
	oidc := settings.Spec.Dashboard.OIDC
	var secret corev1.Secret
	err := r.view.Live.Get(ctx, client.ObjectKey{Namespace: r.Operator.Namespace, Name: oidc.SecretName}, &secret)
	if len(secret.Data[render.OIDCSecretKey]) == 0 {
		return fmt.Sprintf("Secret %s with the key %s", oidc.SecretName, render.OIDCSecretKey), client.IgnoreNotFound(err)
	}
	if oidc.CAConfigMapName == "" {
		return "", nil
	}
	var bundle corev1.ConfigMap
	err = r.view.Live.Get(ctx, client.ObjectKey{Namespace: r.Operator.Namespace, Name: oidc.CAConfigMapName}, &bundle)
	if bundle.Data[pki.CACertFile] == "" {
		return fmt.Sprintf("ConfigMap %s with the key %s", oidc.CAConfigMapName, pki.CACertFile), client.IgnoreNotFound(err)
	}
	return "", nil
}

// removeSharedProxy waits until no cluster's route leads to the proxy, and says when to look again.
func (r *policyReconciler) removeSharedProxy(ctx context.Context, name names.Policy) (time.Time, error) {
	lock := r.sharedProxyLock(string(name))
	if !lock.TryLock() { // Waiting would take a worker from the other policies.
		return time.Now().Add(routesLeftRecheck), nil
	}
	defer lock.Unlock()
	err := r.applier.Get(ctx, client.ObjectKey{Namespace: r.Operator.Namespace, Name: name.Proxy()}, &appsv1.Deployment{})
	if err == nil {
		var inUse bool
		if inUse, err = r.hasRoutes(ctx, name); inUse {
			return time.Now().Add(routesLeftRecheck), nil
		}
	}
	if client.IgnoreNotFound(err) != nil {
		return time.Time{}, err
	}
	return time.Time{}, r.applier.Prune(ctx, r.inventory.SharedProxy(name), nil)
}

// hasRoutes asks the API server, since the cache may not have the newest route yet.
func (r *policyReconciler) hasRoutes(ctx context.Context, name names.Policy) (bool, error) {
	for _, kind := range r.inventory.SharedRouteKinds() {
		routes, err := r.view.NewList(kind)
		if err == nil {
			err = r.view.Live.List(ctx, routes, client.InNamespace(r.Operator.Namespace), client.Limit(1),
				client.MatchingLabels{names.LabelProxy: name.Proxy()}, client.HasLabels{names.LabelClusterName})
		}
		if err != nil || meta.LenList(routes) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}
