package controllers

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/operator/status"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// addressReconciler keeps the routes of published ports, and the dashboard routes of RayJobs and RayServices.
// These outlast a cluster, so no cluster's reconcile can own them. A request's name is RESOURCE/NAME.
// A request without a name decides which objects of its namespace get routes.
type addressReconciler struct {
	*deps
	// shares holds a plan.Shares for each namespace.
	shares sync.Map
	queue  queue
}

// observe leaves the coverage empty for a target that has no address of its own.
func (r *addressReconciler) observe(ctx context.Context, request reconcile.Request) (in plan.AddressInput, coverage cache.Coverage, err error) {
	in = plan.AddressInput{Operator: r.Operator, Now: time.Now(), Target: names.Target{Namespace: request.Namespace}}
	in.Target.Resource, in.Target.Name, _ = strings.Cut(request.Name, "/")
	if in.Routes, err = r.view.Addresses(ctx, r.Operator.Namespace, in.Target); err != nil {
		return in, coverage, fmt.Errorf("reading the routes: %w", err)
	}
	if in.Object, err = r.view.Target(ctx, in.Target); err != nil {
		return in, coverage, fmt.Errorf("reading the target: %w", err)
	}
	if cluster, isCluster := in.Object.(*rayv1.RayCluster); isCluster && r.view.HasParent(ctx, cluster) {
		in.Object = nil
	}
	if in.Object == nil {
		return in, coverage, nil
	}
	in.Owned = r.view.OwnedClusters(ctx, in.Object)
	coverage, err = r.view.PolicyFor(ctx, request.Namespace)
	return in, coverage, err
}

func (r *addressReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if request.Name == "" {
		return reconcile.Result{}, r.allocateRoutes(ctx, request.Namespace)
	}
	in, coverage, err := r.observe(ctx, request)
	if err != nil {
		return reconcile.Result{}, err
	}
	if !coverage.GraceEnd.IsZero() {
		return requeueAt(coverage.GraceEnd), nil
	}
	if settings := coverage.Settings; settings != nil && settings.Shared {
		lock := r.sharedProxyLock(settings.Name)
		lock.RLock()
		defer lock.RUnlock()
		proxy := client.ObjectKey{Namespace: r.Operator.Namespace, Name: names.Policy(settings.Name).Proxy()}
		var deployment appsv1.Deployment
		err := r.applier.Get(ctx, proxy, &deployment)
		if err != nil {
			// The Deployment's creation starts another reconcile.
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		usesOtherProxy := func(route client.Object) bool { return route.GetLabels()[names.LabelProxy] != proxy.Name }
		if !isAvailable(&deployment) && slices.ContainsFunc(in.Routes, usesOtherProxy) {
			// Another policy's proxy keeps serving until this one is available.
			return reconcile.Result{}, nil
		}
		in.Settings = settings
		mayHaveRoutes, decided := r.sharesOf(request.Namespace)[in.Target]
		if !decided && plan.ClaimOf(in.Object, in.Owned).Routes > 0 {
			// allocateRoutes enqueues this target again once it has decided.
			return reconcile.Result{}, nil
		}
		in.PastLimit = !mayHaveRoutes
	}
	if claim := plan.ClaimOf(in.Object, in.Owned); in.PastLimit && claim.Routes > 0 && !claim.Ended {
		r.Events.Event(in.Object, corev1.EventTypeWarning, v1alpha1.FindingAddressUnavailable, status.TooManyRoutes(in.Settings))
	}
	stages, expiry := plan.Addresses(in)
	err = r.applier.RunRecording(ctx, stages)
	if err != nil && in.Object != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
		r.Events.Event(in.Object, corev1.EventTypeWarning, v1alpha1.FindingAddressUnavailable, status.Failure(err).Message)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return requeueAt(expiry), nil
}

// allocateRoutes decides which of a namespace's objects get routes, and enqueues those whose result has changed.
func (r *addressReconciler) allocateRoutes(ctx context.Context, namespace string) error {
	coverage, err := r.view.PolicyFor(ctx, namespace)
	if err != nil {
		return err
	}
	if coverage.Settings == nil || !coverage.Settings.Shared {
		r.shares.Delete(namespace)
		return nil
	}
	var claims []plan.Claim
	r.eachTarget(ctx, namespace, func(obj client.Object) {
		if cluster, isCluster := obj.(*rayv1.RayCluster); !isCluster || !r.view.HasParent(ctx, cluster) {
			claims = append(claims, plan.ClaimOf(obj, r.view.OwnedClusters(ctx, obj)))
		}
	})
	before := r.sharesOf(namespace)
	shares := plan.ShareOut(claims, coverage.Settings.RoutesPerNamespace)
	r.shares.Store(namespace, shares)
	if len(shares) == 0 {
		r.shares.Delete(namespace)
	}
	for target, granted := range shares {
		if earlier, decided := before[target]; !decided || earlier != granted {
			enqueue(r.queue, 0, requestFor(namespace, target.Object())...)
		}
	}
	return nil
}

func (r *addressReconciler) sharesOf(namespace string) plan.Shares {
	stored, _ := r.shares.Load(namespace)
	shares, _ := stored.(plan.Shares)
	return shares
}

func addressRequest(target names.Target) []reconcile.Request {
	wholeNamespace := reconcile.Request{NamespacedName: client.ObjectKey{Namespace: target.Namespace}}
	return append(requestFor(target.Namespace, target.Object()), wholeNamespace)
}

// addressesOf leaves out a cluster that publishes nothing. An update maps the old object too, so a removed annotation counts.
func addressesOf(_ context.Context, obj client.Object) (requests []reconcile.Request) {
	target := plan.TargetOf(obj)
	if target.Resource == names.RayClusters {
		if parent := rayspec.Parent(obj); parent != nil {
			requests = addressRequest(names.Target{Namespace: target.Namespace, Resource: names.ResourceOf(parent.Kind), Name: parent.Name})
		}
		if obj.GetAnnotations()[rayspec.AnnotationPublish] == "" {
			return requests
		}
	}
	return append(requests, addressRequest(target)...)
}

// targetOf is false for a tenant's copy of a route.
func (d *deps) targetOf(route client.Object) (names.Target, bool) {
	target, isAddress := names.AddressOf(route)
	return target, isAddress && route.GetNamespace() == d.Operator.Namespace
}

// switchPriority is for a RayService's updates. KubeRay soon deletes the cluster that it has switched from,
// so they must not wait behind many new RayJobs.
const switchPriority = 100

func (r *addressReconciler) sources() []source.Source {
	sources := []source.Source{source.Func(func(_ context.Context, q queue) error {
		r.queue = q
		return nil
	})}
	for _, kind := range r.view.RayKinds() {
		sources = append(sources, r.watch(kind, handler.EnqueueRequestsFromMapFunc(addressesOf), cachedFieldsChanged))
	}
	if r.view.APIs.RayServices {
		urgently := handler.Funcs{UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			enqueue(q, switchPriority, addressesOf(ctx, e.ObjectNew)...)
		}}
		sources = append(sources, r.watch(&rayv1.RayService{}, urgently, cachedFieldsChanged))
	}
	for _, kind := range r.inventory.SharedRouteKinds() {
		sources = append(sources, r.watch(kind, handler.EnqueueRequestsFromMapFunc(r.addressOfRoute)))
	}
	everyTarget := afterInitialList(func(ctx context.Context, q queue) { r.enqueueAll(ctx, metav1.NamespaceAll, q) })
	sources = append(sources, r.watchPlatform(everyTarget)...)
	return append(sources,
		r.watch(&v1alpha1.RayGuardPolicy{}, everyTarget, frontDoorChanged),
		r.watch(&appsv1.Deployment{}, r.namespacesOfProxy(r.enqueueAll), availabilityChanged),
		r.watchNamespaces(func(ctx context.Context, namespace client.Object, q queue) {
			r.enqueueAll(ctx, namespace.GetName(), q)
		}),
	)
}

func (r *addressReconciler) addressOfRoute(_ context.Context, route client.Object) []reconcile.Request {
	if target, isAddress := r.targetOf(route); isAddress {
		return addressRequest(target)
	}
	return nil
}

func (r *addressReconciler) enqueueAll(ctx context.Context, namespace string, q queue) {
	r.eachTarget(ctx, namespace, func(obj client.Object) { enqueue(q, handler.LowPriority, addressesOf(ctx, obj)...) })
}

func (r *addressReconciler) eachTarget(ctx context.Context, namespace string, visit func(client.Object)) {
	for _, list := range []client.ObjectList{&rayv1.RayClusterList{}, &rayv1.RayJobList{}, &rayv1.RayServiceList{}} {
		r.eachCached(ctx, list, namespace, visit)
	}
}
