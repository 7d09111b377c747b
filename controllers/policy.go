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
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/operator/status"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

const proxyInUseRecheck = time.Second

// policyReconciler reports on each RayGuardPolicy and runs its Shared proxy.
type policyReconciler struct{ *deps }

func (r *policyReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key := request.NamespacedName
	var stored v1alpha1.RayGuardPolicy
	getErr := r.view.Client.Get(ctx, key, &stored)
	if err := client.IgnoreNotFound(getErr); err != nil {
		return reconcile.Result{}, err
	}
	in := plan.PolicyInput{
		Operator: r.Operator,
		APIs:     r.view.APIs,
		Now:      time.Now(),
		Name:     names.Policy(key.Name),
		GuardErr: *r.guardErr.Load(),
	}
	in.WebhookProblem = r.webhookProblem(&stored)
	var err error
	if getErr == nil && stored.DeletionTimestamp == nil {
		in.Settings, err = r.view.Resolve(ctx, &stored)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	var graceEnd time.Time
	if in.Settings == nil {
		graceEnd = status.Earliest(r.view.GraceEnd(key.Name), r.unknownGraceEnd())
		in.Held = !graceEnd.IsZero()
	}
	lock := r.sharedProxyLock(key.Name)
	if in.NeedsProxy() {
		in.ProxyKeys, err = r.observeProxyKeys(ctx, in.Proxy(), "", in.Now)
		if err != nil {
			return reconcile.Result{}, err
		}
		in.SignInMissing, in.ReadErr = r.missingForSignIn(ctx, in.Settings)
		in = r.observeFrontDoor(ctx, in)
	} else if lock.TryLock() { // Waiting would take a worker from the other policies.
		defer lock.Unlock()
		in.ProxyInUse, in.ReadErr = r.proxyInUse(ctx, in.Name)
	} else {
		in.ProxyInUse = true // Another reconcile may be routing to it right now.
	}

	outcome := r.apply(ctx, key, stored.Status.AdmittedChanges, plan.Policy(in))

	var result status.PolicyStatus
	if in.Settings == nil {
		r.forget(key)
	} else if !apierrors.IsConflict(outcome.Err) {
		result = status.Policy(in, outcome)
		err = r.report(ctx, &stored, result)
	}
	retryAt, retryErr := r.retryServiceCA(ctx, key, outcome)
	if err := errors.Join(outcome.Err, err, retryErr); err != nil {
		return reconcile.Result{}, err
	}
	if in.ProxyInUse || in.WildcardInUse {
		return requeueAt(in.Now.Add(proxyInUseRecheck)), nil
	}
	return requeueAt(status.Earliest(result.RecheckAt, retryAt, graceEnd)), nil
}

func (r *policyReconciler) sources() []source.Source {
	sources := []source.Source{r.watch(&v1alpha1.RayGuardPolicy{}, &handler.EnqueueRequestForObject{}, skipRepeatedFailure)}
	sources = append(sources, source.Channel(r.policiesChanged, handler.EnqueueRequestsFromMapFunc(r.everyPolicy)))
	sources = append(sources, r.watchPlatform(handler.EnqueueRequestsFromMapFunc(r.everyPolicy))...)
	for _, kind := range r.inventory.Kinds() {
		sources = append(sources, r.watch(kind, handler.EnqueueRequestsFromMapFunc(r.policyOf)))
	}
	return sources
}

func (r *policyReconciler) everyPolicy(ctx context.Context, _ client.Object) []reconcile.Request {
	return r.requestsForAll(ctx, &v1alpha1.RayGuardPolicyList{}, "")
}

func (r *policyReconciler) report(ctx context.Context, stored *v1alpha1.RayGuardPolicy, result status.PolicyStatus) error {
	next := result.Status
	r.Metrics.Set(client.ObjectKeyFromObject(stored), next.Conditions, result.Expiry)
	next.Conditions = status.Merge(stored.Status.Conditions, next.Conditions, stored.Generation)
	if equality.Semantic.DeepEqual(stored.Status, next) {
		return nil
	}
	updated := stored.DeepCopy()
	updated.Status = next
	if err := r.view.UpdatePolicyStatus(ctx, updated); err != nil {
		return err
	}
	was := meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionReady)
	is := meta.FindStatusCondition(next.Conditions, v1alpha1.ConditionReady)
	if status.SeverityOf(*is) == status.Failing && (was == nil || was.Reason != is.Reason) {
		r.Events.Event(updated, corev1.EventTypeWarning, is.Reason, is.Message)
	}
	return nil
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

// proxyInUse asks the API server whether a route leads to the Shared proxy, since the cache may not have the newest route yet.
func (r *policyReconciler) proxyInUse(ctx context.Context, name names.Policy) (bool, error) {
	key := client.ObjectKey{Namespace: r.Operator.Namespace, Name: name.Proxy()}
	if err := r.applier.Get(ctx, key, &appsv1.Deployment{}); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	for _, kind := range r.inventory.SharedRouteKinds() {
		for _, label := range []string{names.LabelClusterName, names.LabelAddress} {
			routes, err := r.view.NewList(kind)
			if err == nil {
				err = r.view.Live.List(ctx, routes, client.InNamespace(r.Operator.Namespace), client.Limit(1),
					client.MatchingLabels{names.LabelProxy: name.Proxy()}, client.HasLabels{label})
			}
			if err != nil || meta.LenList(routes) > 0 {
				return err == nil, err
			}
		}
	}
	return false, nil
}
