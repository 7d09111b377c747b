package controllers

import (
	"context"
	"slices"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/status"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// sources lists what starts a reconcile.
func (r *clusterReconciler) sources() []source.Source {
	// The cluster itself, its pods, and the RayJobs and RayServices that use it.
	sources := []source.Source{r.watch(&corev1.Pod{}, onChange(r.podChanged), cachedFieldsChanged)}
	for _, kind := range r.view.APIs.RayKinds() {
		if _, isCluster := kind.(*rayv1.RayCluster); isCluster {
			sources = append(sources, r.watch(kind, &newClustersFirst{}, cachedFieldsChanged))
		} else {
			sources = append(sources, r.watch(kind, handler.EnqueueRequestsFromMapFunc(r.clustersOfParent), cachedFieldsChanged))
		}
	}

	// What applies to every cluster: the policies and OpenShift's configuration.
	everyCluster := inEveryNamespace(r.enqueueAll)
	sources = append(sources, r.watch(&v1alpha1.RayGuardPolicy{}, everyCluster, frontDoorChanged))
	sources = append(sources, r.watchPlatform(everyCluster)...)
	for _, informer := range []cache.LazyInformer{r.view.APIEndpoints, r.view.APIService, r.view.DNSEndpoints, r.view.ServiceCA} {
		sources = append(sources, r.watchInformer(informer, everyCluster, cachedFieldsChanged))
	}
	for _, informer := range r.view.AdminPolicies {
		sources = append(sources, r.watchInformer(informer, everyCluster, specChanged))
	}

	// The objects that we made for one cluster.
	skipEchoes := r.skipEchoes()
	for _, kind := range r.inventory.Kinds() {
		sources = append(sources, r.watch(kind, handler.EnqueueRequestsFromMapFunc(r.clustersOfOwned), skipRepeatedFailure, skipEchoes))
	}
	sources = append(sources, r.watchSharedProxies()...)

	// Any NetworkPolicy may open or restrict the cluster.
	selected := handler.EnqueueRequestsFromMapFunc(r.clustersSelectedBy)
	sources = append(sources, r.watch(&networkingv1.NetworkPolicy{}, selected, skipEchoes), r.watchInformer(r.view.UnlabelledPolicies, selected))

	// A binding or a role may give rights to the cluster's jobs.
	for _, informer := range r.view.Rights.Informers() {
		sources = append(sources, r.watchInformer(informer, onChange(r.rightsChanged), cachedFieldsChanged))
	}
	return append(sources, r.watchNamespaces(r.namespaceChanged), source.Func(r.watchBackgroundChecks))
}

// watchBackgroundChecks enqueues a cluster when KubeRay's rights change, or when a test connection has a result.
func (r *clusterReconciler) watchBackgroundChecks(_ context.Context, q queue) error {
	changed := func(cluster client.ObjectKey) { q.Add(reconcile.Request{NamespacedName: cluster}) }
	r.KubeRay.OnChange(changed)
	r.Isolation.OnResult(changed)
	r.TLS.OnResult(changed)
	r.Token.OnResult(changed)
	return nil
}

// skipEchoes drops the events of a reconcile's own writes. Those of an address pass, since another reconciler writes it.
func (r *clusterReconciler) skipEchoes() predicate.Predicate {
	isNews := func(obj client.Object) bool {
		_, isAddress := r.targetOf(obj)
		return isAddress || !r.applier.IsEcho(obj)
	}
	return predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return isNews(e.Object) },
		UpdateFunc: func(e event.UpdateEvent) bool { return isNews(e.ObjectNew) },
	}
}

// watchSharedProxies watches those objects of a Shared proxy that its clusters' plans and statuses depend on.
func (r *clusterReconciler) watchSharedProxies() []source.Source {
	itsClusters := r.namespacesOfProxy(r.enqueueAll)
	stateChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		availability := availabilityChanged.Update(e)
		return availability || status.ProxyState([]client.Object{e.ObjectOld}) != status.ProxyState([]client.Object{e.ObjectNew})
	}}
	sources := []source.Source{
		r.watch(&appsv1.Deployment{}, itsClusters, stateChanged),
		r.watch(&corev1.Service{}, itsClusters),
		r.watch(&corev1.Secret{}, itsClusters),
	}
	if r.view.APIs.BackendTLSPolicies {
		sources = append(sources, r.watch(&gatewayv1.BackendTLSPolicy{}, itsClusters))
	}
	return sources
}

func (r *clusterReconciler) enqueueAll(ctx context.Context, namespace string, q queue) {
	enqueue(q, handler.LowPriority, r.requestsForAll(ctx, &rayv1.RayCluster{}, namespace)...)
	// The NetworkPolicies of a deleted cluster have no controller.
	r.eachCached(ctx, &networkingv1.NetworkPolicy{}, namespace, func(obj client.Object) {
		if metav1.GetControllerOfNoCopy(obj) == nil {
			enqueue(q, handler.LowPriority, r.clustersOfOwned(ctx, obj)...)
		}
	})
}

// namespaceChanged gives high priority to a namespace that is being deleted, since Kubernetes starts to empty it after five seconds.
func (r *clusterReconciler) namespaceChanged(ctx context.Context, namespace string, q queue) {
	if coverage, _ := r.view.PolicyFor(ctx, namespace); !coverage.Terminating {
		r.enqueueAll(ctx, namespace, q)
		return
	}
	r.eachCached(ctx, &networkingv1.NetworkPolicy{}, namespace, func(obj client.Object) {
		enqueue(q, newClusterPriority, r.clustersOfOwned(ctx, obj)...)
	})
}

func (r *clusterReconciler) clustersSelectedBy(ctx context.Context, obj client.Object) []reconcile.Request {
	clusters, all := r.view.ClustersSelectedBy(ctx, obj.(*networkingv1.NetworkPolicy))
	if all {
		return r.requestsForAll(ctx, &rayv1.RayCluster{}, obj.GetNamespace())
	}
	return requestFor(obj.GetNamespace(), clusters...)
}

func (r *clusterReconciler) rightsChanged(ctx context.Context, obj client.Object, q queue) {
	for _, namespace := range cache.NamespacesWithRights(obj) {
		enqueue(q, handler.LowPriority, r.requestsForAll(ctx, &rayv1.RayCluster{}, namespace)...)
	}
}

// clustersOfOwned uses labels, because objects outside the cluster's namespace cannot
// name it as their owner. At start-up this also finds the objects whose cluster is gone.
func (r *clusterReconciler) clustersOfOwned(ctx context.Context, obj client.Object) []reconcile.Request {
	if cluster, ok := names.FromLabels(obj); ok {
		if namespace := obj.GetNamespace(); namespace != "" && namespace != r.Operator.Namespace {
			cluster.Namespace = namespace // A tenant can write any label, and a restore keeps the old ones.
		}
		return requestFor(cluster.Namespace, cluster.Name)
	}
	if target, isAddress := r.targetOf(obj); isAddress {
		return r.clustersOfTarget(ctx, target)
	}
	if _, isAccount := obj.(*corev1.ServiceAccount); isAccount && obj.GetLabels()[names.LabelComponent] == names.ComponentAutoscaler {
		return r.requestsForAll(ctx, &rayv1.RayCluster{}, obj.GetNamespace())
	}
	return nil
}

func (r *clusterReconciler) clustersOfTarget(ctx context.Context, target names.Target) []reconcile.Request {
	if target.Resource == names.RayClusters {
		return requestFor(target.Namespace, target.Name)
	}
	return requestFor(target.Namespace, rayspec.ClustersOf(r.view.Target(ctx, target))...)
}

// A reconcile reads all of a cluster's pods. Worker events are therefore batched for longer
// in a larger cluster, which keeps the cost for each pod of a scale-up constant.
const (
	delayPerPod = 2 * time.Millisecond
	maxPodDelay = 5 * time.Second
)

func (r *clusterReconciler) podChanged(_ context.Context, pod client.Object, q queue) {
	var delay time.Duration
	if !rayspec.IsHead(pod.(*corev1.Pod)) {
		delay = min(time.Duration(r.view.Siblings(pod))*delayPerPod, maxPodDelay)
	}
	for _, request := range requestFor(pod.GetNamespace(), pod.GetLabels()[names.LabelRayCluster]) {
		q.AddAfter(request, delay)
	}
}

func (r *clusterReconciler) clustersOfParent(ctx context.Context, parent client.Object) []reconcile.Request {
	clusters := slices.Concat(rayspec.ClustersOf(parent), r.view.ClustersThatTrust(ctx, parent))
	if job, ok := parent.(*rayv1.RayJob); ok {
		clusters = append(clusters, rayspec.ClusterInUse(job))
	}
	return requestFor(parent.GetNamespace(), clusters...)
}
