package controllers

import (
	"context"
	"maps"
	"reflect"
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/rayspec"
	"github.com/rayguard/rayguard/internal/render"
	"github.com/rayguard/rayguard/internal/view"
)

// A new cluster's pods wait for us, so it goes ahead of the upkeep of all others.
const newClusterPriority = 100

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// trimmedChange passes an update only if the part that the cache keeps has changed.
var trimmedChange = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old := e.ObjectOld.DeepCopyObject().(client.Object)
	old.SetResourceVersion(e.ObjectNew.GetResourceVersion())
	return !reflect.DeepEqual(old, e.ObjectNew)
}}

// notARetry drops the status that a retry writes. An error whose text varies would else start the next one at once, with no back-off.
var notARetry = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration() || !reportsFailedWrite(e.ObjectOld) || !reportsFailedWrite(e.ObjectNew)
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

func (b *base) watch(kind client.Object, h handler.EventHandler, predicates ...predicate.Predicate) source.Source {
	return source.Kind(b.view.Cache, kind, h, predicates...)
}

func (r *clusterReconciler) sources() []source.Source {
	everyCluster := onChange(func(ctx context.Context, _ client.Object, q queue) { r.enqueueAll(ctx, metav1.NamespaceAll, q) })
	sources := []source.Source{
		r.watch(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(clusterOfPod), trimmedChange),
		r.watch(&v1alpha1.RayGuardPolicy{}, everyCluster, predicate.GenerationChangedPredicate{}),
		r.watch(view.Namespace(), handler.Funcs{UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			if !maps.Equal(e.ObjectOld.GetLabels(), e.ObjectNew.GetLabels()) || names.IsOversized(e.ObjectNew) {
				r.enqueueAll(ctx, e.ObjectNew.GetName(), q)
			}
		}}),
		source.Func(r.followKubeRay),
	}
	for _, kind := range r.view.APIs.ConfigKinds() {
		sources = append(sources, r.watch(kind, everyCluster, predicate.GenerationChangedPredicate{}))
	}
	ofSharedProxy := predicate.NewPredicateFuncs(func(obj client.Object) bool { return len(r.policyOf(context.Background(), obj)) > 0 })
	for _, kind := range r.inventory.Kinds() {
		sources = append(sources, r.watch(kind, handler.EnqueueRequestsFromMapFunc(r.clustersOfOwned), notARetry), r.watch(kind, everyCluster, ofSharedProxy))
	}
	if r.view.APIs.RayClusters {
		sources = append(sources, r.watch(&rayv1.RayCluster{}, &newClustersFirst{}, trimmedChange))
	}
	if r.view.APIs.RayJobs {
		sources = append(sources, r.watch(&rayv1.RayJob{}, handler.EnqueueRequestsFromMapFunc(clustersOfOwner), trimmedChange))
	}
	if r.view.APIs.RayServices {
		sources = append(sources, r.watch(&rayv1.RayService{}, handler.EnqueueRequestsFromMapFunc(clustersOfOwner), trimmedChange))
	}
	return sources
}

func (r *policyReconciler) sources() []source.Source {
	sources := []source.Source{r.watch(&v1alpha1.RayGuardPolicy{}, &handler.EnqueueRequestForObject{}, notARetry)}
	sources = append(sources, source.Channel(r.guards.changed, handler.EnqueueRequestsFromMapFunc(r.everyPolicy)))
	for _, kind := range r.view.APIs.ConfigKinds() {
		sources = append(sources, r.watch(kind, handler.EnqueueRequestsFromMapFunc(r.everyPolicy), predicate.GenerationChangedPredicate{}))
	}
	for _, kind := range r.inventory.Kinds() {
		sources = append(sources, r.watch(kind, handler.EnqueueRequestsFromMapFunc(r.policyOf)))
	}
	return sources
}

func (r *guardReconciler) sources() []source.Source {
	all := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return requestFor("", "guards") })
	var sources []source.Source
	for _, kind := range slices.Concat(render.GuardKinds(), r.view.APIs.ConfigKinds()) {
		sources = append(sources, r.watch(kind, all))
	}
	return append(sources, r.watch(&v1alpha1.RayGuardPolicy{}, all, predicate.GenerationChangedPredicate{}))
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

// onChange skips the first listing, after which every cluster is reconciled anyway.
func onChange(react func(context.Context, client.Object, queue)) handler.EventHandler {
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) {
			if !e.IsInInitialList {
				react(ctx, e.Object, q)
			}
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) { react(ctx, e.ObjectNew, q) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { react(ctx, e.Object, q) },
	}
}

func (r *clusterReconciler) followKubeRay(_ context.Context, q queue) error {
	r.KubeRay.OnChange(func(cluster client.ObjectKey) { q.Add(reconcile.Request{NamespacedName: cluster}) })
	return nil
}

func (r *clusterReconciler) enqueueAll(ctx context.Context, namespace string, q queue) {
	enqueue(q, handler.LowPriority, r.clustersIn(ctx, namespace)...)
}

func (r *clusterReconciler) clustersIn(ctx context.Context, namespace string) []reconcile.Request {
	clusters, err := r.view.Clusters(ctx, namespace)
	if err != nil {
		log.FromContext(ctx).Error(err, "cannot list the cached clusters")
	}
	requests := make([]reconcile.Request, 0, len(clusters))
	for i := range clusters {
		requests = append(requests, requestFor(clusters[i].Namespace, clusters[i].Name)...)
	}
	return requests
}

func enqueue(q queue, priority int, requests ...reconcile.Request) {
	q.(priorityqueue.PriorityQueue[reconcile.Request]).AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, requests...)
}

// clustersOfOwned goes by labels, which also objects outside the cluster's
// namespace have. At start it so finds those whose cluster is gone.
func (r *clusterReconciler) clustersOfOwned(ctx context.Context, obj client.Object) []reconcile.Request {
	if cluster, ok := names.FromLabels(obj); ok {
		if namespace := obj.GetNamespace(); namespace != "" && namespace != r.Operator.Namespace {
			cluster.Namespace = namespace // A tenant can write any label, and a restore keeps the old ones.
		}
		return requestFor(cluster.Namespace, cluster.Name)
	}
	if _, isAccount := obj.(*corev1.ServiceAccount); isAccount && obj.GetLabels()[names.LabelComponent] == names.ComponentAutoscaler {
		return r.clustersIn(ctx, obj.GetNamespace())
	}
	return nil
}

func clusterOfPod(_ context.Context, pod client.Object) []reconcile.Request {
	return requestFor(pod.GetNamespace(), pod.GetLabels()[names.LabelRayCluster])
}

func clustersOfOwner(_ context.Context, owner client.Object) []reconcile.Request {
	clusters := rayspec.ClustersOf(owner)
	if job, ok := owner.(*rayv1.RayJob); ok {
		clusters = append(clusters, rayspec.ClusterInUse(job))
	}
	return requestFor(owner.GetNamespace(), clusters...)
}

// policyOf maps the objects of a Shared proxy to their policy. What a tenant labels so in its own namespace is none.
func (b *base) policyOf(_ context.Context, obj client.Object) []reconcile.Request {
	owner := metav1.GetControllerOfNoCopy(obj)
	if owner == nil || owner.Kind != "RayGuardPolicy" || obj.GetLabels()[names.LabelClusterName] != "" ||
		(obj.GetNamespace() != "" && obj.GetNamespace() != b.Operator.Namespace) {
		return nil
	}
	return requestFor("", owner.Name)
}

func (r *policyReconciler) everyPolicy(ctx context.Context, _ client.Object) []reconcile.Request {
	var policies v1alpha1.RayGuardPolicyList
	if err := r.view.Cache.List(ctx, &policies); err != nil {
		log.FromContext(ctx).Error(err, "cannot list the cached policies")
	}
	var requests []reconcile.Request
	for i := range policies.Items {
		requests = append(requests, requestFor("", policies.Items[i].Name)...)
	}
	return requests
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
