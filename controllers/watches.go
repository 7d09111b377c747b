package controllers

import (
	"context"
	"reflect"

	configv1 "github.com/openshift/api/config/v1"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	runtimecache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// A new cluster's pods wait for us, so it goes ahead of the upkeep of all others.
const newClusterPriority = 100

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

var specChanged = predicate.GenerationChangedPredicate{}

// cachedFieldsChanged passes an update only if the part that the cache keeps has changed.
var cachedFieldsChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old := e.ObjectOld.DeepCopyObject().(client.Object)
	old.SetResourceVersion(e.ObjectNew.GetResourceVersion())
	return !reflect.DeepEqual(old, e.ObjectNew)
}}

// skipRepeatedFailure drops the status that a retry writes.
// An error whose text varies would otherwise start the next one at once, with no back-off.
var skipRepeatedFailure = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return specChanged.Update(e) || !reportsFailedWrite(e.ObjectOld) || !reportsFailedWrite(e.ObjectNew)
}}

func reportsFailedWrite(obj client.Object) bool {
	var ready *metav1.Condition
	switch obj := obj.(type) {
	case *v1alpha1.RayAccess:
		ready = meta.FindStatusCondition(obj.Status.Conditions, v1alpha1.ConditionReady)
	case *v1alpha1.RayGuardPolicy:
		ready = meta.FindStatusCondition(obj.Status.Conditions, v1alpha1.ConditionReady)
	}
	return ready != nil && ready.Reason == v1alpha1.ReasonWriteFailed
}

func (d *deps) watch(kind client.Object, h handler.EventHandler, predicates ...predicate.Predicate) source.Source {
	return source.Kind(termCache{Cache: d.view.Cache, term: d.term}, kind, h, predicates...)
}

func (d *deps) watchInformer(informer toolscache.SharedIndexInformer, h handler.EventHandler, predicates ...predicate.Predicate) source.Source {
	return &source.Informer{Informer: termInformer{Informer: informer, term: d.term}, Handler: h, Predicates: predicates}
}

// watchPlatform watches OpenShift's configuration, the routers, and the role that stands for the installation.
func (d *deps) watchPlatform(h handler.EventHandler) []source.Source {
	sources := append(d.watchRouters(h), d.watch(&rbacv1.ClusterRole{}, h, cachedFieldsChanged))
	for _, kind := range d.view.APIs.ConfigKinds() {
		if _, readsStatus := kind.(*configv1.Proxy); readsStatus {
			sources = append(sources, d.watch(kind, h), d.watchInformer(d.view.TrustedCAs, h))
		} else {
			sources = append(sources, d.watch(kind, h, specChanged))
		}
	}
	return sources
}

type newClustersFirst struct {
	handler.EnqueueRequestForObject
}

func (h *newClustersFirst) Create(ctx context.Context, e event.CreateEvent, q queue) {
	if e.IsInInitialList {
		h.EnqueueRequestForObject.Create(ctx, e, q)
		return
	}
	enqueue(q, newClusterPriority, requestFor(e.Object.GetNamespace(), e.Object.GetName())...)
}

// onChange reacts to each version of an object that an event brings.
// It skips what is merely listed at the start, when everything is reconciled anyway.
func onChange(react func(context.Context, client.Object, queue)) handler.EventHandler {
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) {
			if !e.IsInInitialList || e.Object.GetDeletionTimestamp() != nil {
				react(ctx, e.Object, q)
			}
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			react(ctx, e.ObjectOld, q)
			react(ctx, e.ObjectNew, q)
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { react(ctx, e.Object, q) },
	}
}

// enqueuer adds all that a reconciler looks after in one namespace, or in all.
type enqueuer func(ctx context.Context, namespace string, q queue)

func inEveryNamespace(enqueueAll enqueuer) handler.EventHandler {
	return onChange(func(ctx context.Context, _ client.Object, q queue) { enqueueAll(ctx, metav1.NamespaceAll, q) })
}

func enqueue(q queue, priority int, requests ...reconcile.Request) {
	q.(priorityqueue.PriorityQueue[reconcile.Request]).AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, requests...)
}

// policyOf maps the objects of a Shared proxy to their policy. It ignores a tenant's copies in other namespaces.
func (d *deps) policyOf(_ context.Context, obj client.Object) []reconcile.Request {
	isForRayObject := obj.GetLabels()[names.LabelClusterName]+obj.GetLabels()[names.LabelAddress] != ""
	inOtherNamespace := obj.GetNamespace() != "" && obj.GetNamespace() != d.Operator.Namespace
	if isForRayObject || inOtherNamespace {
		return nil
	}
	return requestFor("", obj.GetAnnotations()[names.AnnotationPolicy])
}

func requestFor(namespace string, objectNames ...string) []reconcile.Request {
	var requests []reconcile.Request
	for _, name := range objectNames {
		if name != "" {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}})
		}
	}
	return requests
}

// eachCached visits nothing of a kind that is not served, which is the only way for a synced cache to fail.
func (d *deps) eachCached(ctx context.Context, kind client.Object, namespace string, visit func(client.Object)) {
	_ = d.view.Each(ctx, kind, visit, client.InNamespace(namespace))
}

func (d *deps) requestsForAll(ctx context.Context, kind client.Object, namespace string) (requests []reconcile.Request) {
	d.eachCached(ctx, kind, namespace, func(obj client.Object) {
		requests = append(requests, requestFor(obj.GetNamespace(), obj.GetName())...)
	})
	return requests
}

// namespacesOfProxy reacts to an object of a Shared proxy, in each namespace that it serves.
func (d *deps) namespacesOfProxy(enqueueAll enqueuer) handler.EventHandler {
	return onChange(func(ctx context.Context, obj client.Object, q queue) {
		for _, policy := range d.policyOf(ctx, obj) {
			for _, namespace := range d.view.NamespacesUnder(ctx, policy.Name) {
				enqueueAll(ctx, namespace, q)
			}
		}
	})
}

// watchNamespaces reacts to a namespace's labels, which decide which policy applies, and to its deletion.
func (d *deps) watchNamespaces(enqueueAll enqueuer) source.Source {
	return d.watch(cache.Namespace(), handler.Funcs{UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
		enqueueAll(ctx, e.ObjectNew.GetName(), q)
	}}, predicate.Or[client.Object](predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{}, deletionBegan))
}

var deletionBegan = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return e.ObjectOld.GetDeletionTimestamp() == nil && e.ObjectNew.GetDeletionTimestamp() != nil
}}

// availabilityChanged passes an update of a Deployment only if it has got its first available pod, or lost its last.
var availabilityChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return plan.IsAvailable(e.ObjectOld.(*appsv1.Deployment)) != plan.IsAvailable(e.ObjectNew.(*appsv1.Deployment))
}}

// The caches outlive a term as leader, and controller-runtime never removes a handler. These two remove theirs when the term ends.

type termCache struct {
	runtimecache.Cache
	term context.Context
}

func (c termCache) GetInformer(ctx context.Context, obj client.Object, options ...runtimecache.InformerGetOption) (runtimecache.Informer, error) {
	informer, err := c.Cache.GetInformer(ctx, obj, options...)
	return termInformer{Informer: informer, term: c.term}, err
}

type termInformer struct {
	runtimecache.Informer
	term context.Context
}

func (i termInformer) AddEventHandlerWithOptions(
	handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions,
) (toolscache.ResourceEventHandlerRegistration, error) {
	registration, err := i.Informer.AddEventHandlerWithOptions(handler, options)
	if err == nil {
		context.AfterFunc(i.term, func() { _ = i.RemoveEventHandler(registration) })
	}
	return registration, err
}
