package controllers

import (
	"context"
	"errors"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/findings"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/operator/status"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// clusterReconciler secures each RayCluster.
type clusterReconciler struct{ *deps }

// Reconcile observes a cluster, plans its objects, applies that plan and reports the status.
func (r *clusterReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key := request.NamespacedName
	cluster, err := r.view.Cluster(ctx, key, false /* wait */)
	if errors.Is(err, cache.ErrBusy) { // Only for an oversized cluster.
		return requeueAt(time.Now()), nil
	}
	if apierrors.IsNotFound(err) || (err == nil && cluster.DeletionTimestamp != nil) {
		r.forget(key)
		return reconcile.Result{}, r.applier.Run(ctx, plan.DeletedCluster(r.inventory, names.Cluster(key)), nil).Err
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	coverage, err := r.view.PolicyFor(ctx, key.Namespace)
	if err != nil || coverage.Terminating {
		return reconcile.Result{}, err
	}
	if coverage.Settings != nil && coverage.Settings.Shared {
		lock := r.sharedProxyLock(coverage.Settings.Name)
		lock.RLock()
		defer lock.RUnlock()
	}

	in, err := r.observe(ctx, cluster, coverage)
	if err != nil {
		return reconcile.Result{}, err
	}
	planned := plan.Cluster(in)
	outcome := r.apply(ctx, key, in.Reported.AdmittedChanges, planned.Stages) // This calls apply.Applier.Run.
	if apierrors.IsConflict(outcome.Failure()) || ctx.Err() != nil {
		return reconcile.Result{}, outcome.Failure() // A conflict or a shutdown is not reported in the status.
	}
	result := status.Cluster(in, planned, outcome)
	retryAt, err := r.retryServiceCA(ctx, key, outcome)
	if err := errors.Join(outcome.Failure(), err, r.report(ctx, in, result)); err != nil {
		return reconcile.Result{}, err
	}
	return requeueAt(status.Earliest(result.RecheckAt, retryAt)), nil
}

// sources lists what starts a reconcile.
func (r *clusterReconciler) sources() []source.Source {
	var sources []source.Source
	// The cluster itself, its pods, and the RayJobs and RayServices that use it.
	if r.view.APIs.RayClusters {
		sources = append(sources, r.watch(&rayv1.RayCluster{}, &newClustersFirst{}, cachedFieldsChanged))
	}
	sources = append(sources, r.watch(&corev1.Pod{}, r.clusterOfPod(), cachedFieldsChanged))
	for kind, served := range map[client.Object]bool{&rayv1.RayJob{}: r.view.APIs.RayJobs, &rayv1.RayService{}: r.view.APIs.RayServices} {
		if served {
			sources = append(sources, r.watch(kind, handler.EnqueueRequestsFromMapFunc(clustersOfOwner), cachedFieldsChanged))
		}
	}
	// What applies to every cluster: the policies, OpenShift's configuration and the Shared proxies.
	everyCluster := afterInitialList(func(ctx context.Context, q queue) { r.enqueueAll(ctx, metav1.NamespaceAll, q) })
	sources = append(sources, r.watch(&v1alpha1.RayGuardPolicy{}, everyCluster, predicate.GenerationChangedPredicate{}))
	sources = append(sources, r.watchPlatform(everyCluster)...)
	for _, endpoints := range []cache.LazyInformer{r.view.APIEndpoints, r.view.DNSEndpoints} {
		sources = append(sources, &source.Informer{Informer: termInformer{endpoints, r.term}, Handler: everyCluster, Predicates: []predicate.Predicate{cachedFieldsChanged}})
	}
	if r.serviceCA != nil {
		sources = append(sources, &source.Informer{Informer: r.serviceCA, Handler: everyCluster})
	}
	for _, kind := range r.inventory.Kinds() { // And the objects that we made for one cluster.
		sources = append(sources, r.watch(kind, everyCluster, r.ofSharedProxy()), r.watch(kind, handler.EnqueueRequestsFromMapFunc(r.clustersOfOwned), skipRepeatedFailure))
	}
	// Other NetworkPolicies may open the cluster.
	inNamespace := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []reconcile.Request {
		if findings.IsOwnPolicy(obj.(*networkingv1.NetworkPolicy)) {
			return nil
		}
		return r.requestsForAll(ctx, &rayv1.RayClusterList{}, obj.GetNamespace())
	})
	sources = append(sources, r.watch(&networkingv1.NetworkPolicy{}, inNamespace), &source.Informer{Informer: termInformer{r.view.UnlabelledPolicies, r.term}, Handler: inNamespace})
	// KubeRay's rights decide whether it is admitted.
	return append(sources, r.watchNamespaces(r.enqueueAll), source.Func(func(_ context.Context, q queue) error {
		changed := func(cluster client.ObjectKey) { q.Add(reconcile.Request{NamespacedName: cluster}) }
		r.KubeRay.OnChange(changed)
		r.Isolation.onResult(changed)
		return nil
	}))
}

func (r *clusterReconciler) enqueueAll(ctx context.Context, namespace string, q queue) {
	enqueue(q, handler.LowPriority, r.requestsForAll(ctx, &rayv1.RayClusterList{}, namespace)...)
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
		owner, _ := r.view.Target(ctx, target)
		if target.Resource == names.RayClusters {
			return requestFor(target.Namespace, target.Name)
		}
		return requestFor(target.Namespace, rayspec.ClustersOf(owner)...)
	}
	if _, isAccount := obj.(*corev1.ServiceAccount); isAccount && obj.GetLabels()[names.LabelComponent] == names.ComponentAutoscaler {
		return r.requestsForAll(ctx, &rayv1.RayClusterList{}, obj.GetNamespace())
	}
	return nil
}

// A reconcile reads all of a cluster's pods. So that a scale-up costs the same for each, the changes of a larger cluster's workers are gathered for longer.
const delayPerPod, maxPodDelay = 2 * time.Millisecond, 5 * time.Second

func (r *clusterReconciler) clusterOfPod() handler.EventHandler {
	add := func(pod client.Object, q queue) {
		var delay time.Duration
		if !rayspec.IsHead(pod) {
			delay = min(time.Duration(r.view.Siblings(pod))*delayPerPod, maxPodDelay)
		}
		for _, request := range requestFor(pod.GetNamespace(), pod.GetLabels()[names.LabelRayCluster]) {
			q.AddAfter(request, delay)
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) {
			if !e.IsInInitialList { // Its cluster is in the initial list too.
				add(e.Object, q)
			}
		},
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { add(e.ObjectOld, q); add(e.ObjectNew, q) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { add(e.Object, q) },
	}
}

func clustersOfOwner(_ context.Context, owner client.Object) []reconcile.Request {
	clusters := rayspec.ClustersOf(owner)
	if job, ok := owner.(*rayv1.RayJob); ok {
		clusters = append(clusters, rayspec.ClusterInUse(job))
	}
	return requestFor(owner.GetNamespace(), clusters...)
}
