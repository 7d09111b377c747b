package controllers

import (
	"cmp"
	"context"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	"github.com/rayguard/rayguard/internal/shared/syncmap"
)

// addressReconciler keeps the sites and routes of published ports, and of the dashboards of RayJobs and RayServices.
// These outlast a cluster, so no cluster's reconcile can own them. A request's name is RESOURCE/NAME.
// A request without a name decides which objects of its namespace get routes.
type addressReconciler struct {
	*deps
	// shares are by namespace.
	shares syncmap.Map[string, plan.Shares]
	queue  queue
}

func (r *addressReconciler) observe(ctx context.Context, request reconcile.Request) (in plan.AddressInput, coverage cache.Coverage, err error) {
	read := r.view.Reader(ctx)
	in = plan.AddressInput{Operator: r.Operator, Now: time.Now(), Target: names.TargetIn(request.Namespace, request.Name)}
	in.Stored = read.Addresses(r.Operator.Namespace, in.Target)
	in.Object = r.view.Target(ctx, in.Target)
	if in.Object == nil || !r.hasOwnAddresses(ctx, in.Object) {
		in.Object = nil
		return in, coverage, read.Err
	}
	in.Owned = r.view.OwnedClusters(ctx, in.Object)
	coverage, err = r.view.PolicyFor(ctx, request.Namespace)
	if coverage.Settings.HasSharedProxy() {
		in.Settings = coverage.Settings
	}
	return in, coverage, cmp.Or(err, read.Err)
}

// hasOwnAddresses is false for a cluster whose parent has them.
func (r *addressReconciler) hasOwnAddresses(ctx context.Context, obj client.Object) bool {
	cluster, isCluster := obj.(*rayv1.RayCluster)
	return !isCluster || r.view.ClaimedParent(ctx, cluster) == nil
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
	defer r.holdProxy(in.Settings)()
	if in.Settings != nil {
		read := r.view.Reader(ctx)
		in.Proxy = cache.Get[appsv1.Deployment](read, r.Operator.Namespace, in.Settings.ProxyNames().Proxy())
		claim := plan.ClaimOf(in.Object, in.Owned)
		mayHaveRoutes, decided := r.shares.Load(request.Namespace)[in.Target]
		if in.AwaitsProxy() || (!decided && claim.Routes > 0) { // The proxy's Deployment, or allocateRoutes, starts another reconcile.
			return reconcile.Result{}, read.Err
		}
		in.PastLimit = !mayHaveRoutes
		if in.PastLimit && claim.Routes > 0 && !claim.Ended {
			r.Events.Event(in.Object, corev1.EventTypeWarning, v1alpha1.FindingAddressUnavailable, status.TooManyRoutes(in.Settings))
		}
	}
	stages, recheckAt := plan.Addresses(in)
	err = r.applier.Run(ctx, stages...).Failure()
	if err != nil && in.Object != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
		r.Events.Event(in.Object, corev1.EventTypeWarning, v1alpha1.FindingAddressUnavailable, status.Failure(err).Message)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return requeueAt(recheckAt), nil
}

// allocateRoutes decides which of a namespace's objects get routes, and enqueues those whose result has changed.
func (r *addressReconciler) allocateRoutes(ctx context.Context, namespace string) error {
	coverage, err := r.view.PolicyFor(ctx, namespace)
	if err != nil {
		return err
	}
	if !coverage.Settings.HasSharedProxy() {
		r.shares.Delete(namespace)
		return nil
	}
	var claims []plan.Claim
	r.eachTarget(ctx, namespace, func(obj client.Object) {
		if r.hasOwnAddresses(ctx, obj) {
			claims = append(claims, plan.ClaimOf(obj, r.view.OwnedClusters(ctx, obj)))
		}
	})
	before := r.shares.Load(namespace)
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

func addressRequest(target names.Target) []reconcile.Request {
	wholeNamespace := reconcile.Request{NamespacedName: client.ObjectKey{Namespace: target.Namespace}}
	return append(requestFor(target.Namespace, target.Object()), wholeNamespace)
}

// addressesOf leaves out a cluster that publishes nothing. An update maps the old object too, so a removed annotation counts.
func addressesOf(_ context.Context, obj client.Object) (requests []reconcile.Request) {
	target := rayspec.TargetOf(obj)
	if target.Resource == names.RayClusters {
		if parent, hasParent := rayspec.ParentTarget(obj); hasParent {
			requests = addressRequest(parent)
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
	for _, kind := range r.view.APIs.RayKinds() {
		sources = append(sources, r.watch(kind, handler.EnqueueRequestsFromMapFunc(addressesOf), cachedFieldsChanged))
	}
	if r.view.APIs.RayServices {
		urgently := handler.Funcs{UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			enqueue(q, switchPriority, addressesOf(ctx, e.ObjectNew)...)
		}}
		sources = append(sources, r.watch(&rayv1.RayService{}, urgently, cachedFieldsChanged))
	}
	for _, kind := range r.inventory.HostKinds() {
		sources = append(sources, r.watch(kind, handler.EnqueueRequestsFromMapFunc(r.addressOfRoute)))
	}
	everyTarget := inEveryNamespace(r.enqueueAll)
	sources = append(sources, r.watchPlatform(everyTarget)...)
	return append(sources,
		r.watch(&v1alpha1.RayGuardPolicy{}, everyTarget, frontDoorChanged),
		r.watch(&appsv1.Deployment{}, r.namespacesOfProxy(r.enqueueAll), availabilityChanged),
		r.watchNamespaces(r.enqueueAll),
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
	for _, kind := range r.view.APIs.RayKinds() {
		r.eachCached(ctx, kind, namespace, visit)
	}
}
