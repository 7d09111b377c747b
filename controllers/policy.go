package controllers

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/operator/status"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/shared/syncmap"
)

const waitingRecheck = time.Second

// policyReconciler reports on each RayGuardPolicy and runs its Shared proxy.
type policyReconciler struct {
	*deps
	hasOrphans syncmap.Map[names.Policy, bool]
}

func (r *policyReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key := request.NamespacedName
	in := plan.PolicyInput{
		Operator: r.Operator,
		APIs:     r.view.APIs,
		Now:      time.Now(),
		Started:  r.started,
		Name:     names.Policy(key.Name),
		GuardErr: *r.guardErr.Load(),
	}
	read := r.view.Reader(ctx)
	stored := cache.Get[v1alpha1.RayGuardPolicy](read, "", key.Name)
	in.Proxy = storedProxy(read, r.Operator.Namespace, in.Name.Proxy())
	var graceEnd time.Time
	var err error
	if stored != nil && stored.DeletionTimestamp == nil {
		if provider := stored.Spec.ProxyFrom; provider != "" && cache.Get[v1alpha1.RayGuardPolicy](read, "", provider) == nil {
			graceEnd = r.view.GraceEnd(provider) // No watch shows that.
		}
		in.Settings, err = r.view.Resolve(ctx, stored)
		in.WebhookProblem = r.webhookProblem(stored)
	} else {
		graceEnd = status.Earliest(r.view.GraceEnd(key.Name), r.unknownGraceEnd())
		in.Held = !graceEnd.IsZero()
	}
	if err := cmp.Or(err, read.Err); err != nil {
		return reconcile.Result{}, err
	}
	switch lock := r.proxyLock(in.Name); {
	case in.Settings.RunsSharedProxy():
		r.observeFrontDoor(read, &in)
	case lock.TryLock(): // Waiting would take a worker from the other policies.
		defer lock.Unlock()
		in.ProxyInUse = in.Proxy.Deployment != nil && read.HasSites(client.ObjectKeyFromObject(in.Proxy.Deployment))
	default:
		in.ProxyInUse = true // Another reconcile may be giving it a site right now.
	}
	in.ReadErr = read.Err

	planned := plan.Policy(in)
	outcome := r.applier.Run(ctx, planned.Stages...)
	retryAt, retryErr := r.retryServiceCA(ctx, key, outcome)

	var result status.PolicyStatus
	if in.Settings == nil {
		r.Metrics.Forget(key)
		r.serviceCARetries.Delete(key)
	} else if !apierrors.IsConflict(outcome.Err) {
		result = status.Policy(in, planned, outcome)
		err = r.report(ctx, stored, result)
	}
	if err := errors.Join(outcome.Err, err, retryErr, r.endOrphanedRecords(ctx, in, outcome.Deleted)); err != nil {
		return reconcile.Result{}, err
	}
	if planned.Waits {
		return requeueAt(in.Now.Add(waitingRecheck)), nil
	}
	return requeueAt(status.Earliest(result.RecheckAt, retryAt, graceEnd)), nil
}

func (r *policyReconciler) sources() []source.Source {
	everyPolicy := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []reconcile.Request {
		return r.requestsForAll(ctx, &v1alpha1.RayGuardPolicy{}, "")
	})
	isBesideProxies := predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetNamespace() == r.Operator.Namespace })
	sources := append(r.watchPlatform(everyPolicy),
		r.watch(&v1alpha1.RayGuardPolicy{}, &handler.EnqueueRequestForObject{}, skipRepeatedFailure),
		r.watch(&v1alpha1.RayGuardPolicy{}, handler.EnqueueRequestsFromMapFunc(r.usersOfProxy)),
		r.watchInformer(r.view.UnlabelledPolicies, everyPolicy, isBesideProxies),
		source.Channel(r.policiesChanged, everyPolicy),
	)
	for _, kind := range r.inventory.Kinds() {
		sources = append(sources, r.watch(kind, handler.EnqueueRequestsFromMapFunc(r.policyOf)))
	}
	return sources
}

// usersOfProxy maps a policy to those that name it in proxyFrom.
func (r *policyReconciler) usersOfProxy(ctx context.Context, provider client.Object) (requests []reconcile.Request) {
	r.eachCached(ctx, &v1alpha1.RayGuardPolicy{}, "", func(other client.Object) {
		if other.(*v1alpha1.RayGuardPolicy).Spec.ProxyFrom == provider.GetName() {
			requests = append(requests, requestFor("", other.GetName())...)
		}
	})
	return requests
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
