package view

import (
	"time"

	routev1 "github.com/openshift/api/route/v1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/intern"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/paged"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// Any tenant can put our label on a megabyte of data. Our own Secrets take 4 KiB.
const maxCachedSize = 16 << 10

// newInformer pages the kinds of which trim keeps little.
func newInformer(source cache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers cache.Indexers) cache.SharedIndexInformer {
	switch kind.(type) {
	case *corev1.Pod, *rayv1.RayCluster, *rayv1.RayJob, *rayv1.RayService:
		source = paged.Trimmed(source, trim)
	}
	return cache.NewSharedIndexInformer(source, kind, resync, indexers)
}

// shrinker returns what every object passes on its way into the cache.
func shrinker() cache.TransformFunc {
	table := intern.NewTable()
	return func(item any) (any, error) {
		obj, ok := item.(client.Object)
		if !ok {
			return item, nil
		}
		obj = trim(obj)
		table.Share(obj)
		return obj, nil
	}
}

// trim drops what nothing reads. Owned objects keep their spec, to be compared.
func trim(item client.Object) client.Object {
	switch obj := item.(type) {
	case *rayv1.RayCluster:
		return rayspec.TrimCluster(obj)
	case *corev1.Pod:
		return rayspec.TrimPod(obj)
	case *rayv1.RayJob:
		return &rayv1.RayJob{ObjectMeta: identity(obj), Status: rayv1.RayJobStatus{RayClusterName: obj.Status.RayClusterName}}
	case *rayv1.RayService:
		return &rayv1.RayService{ObjectMeta: identity(obj), Status: rayv1.RayServiceStatuses{
			ActiveServiceStatus:  rayv1.RayServiceStatus{RayClusterName: obj.Status.ActiveServiceStatus.RayClusterName},
			PendingServiceStatus: rayv1.RayServiceStatus{RayClusterName: obj.Status.PendingServiceStatus.RayClusterName},
		}}
	case *corev1.Secret:
		if obj.Size() > maxCachedSize {
			return &corev1.Secret{ObjectMeta: oversized(obj)}
		}
	case *corev1.ConfigMap:
		if obj.Size() > maxCachedSize {
			return &corev1.ConfigMap{ObjectMeta: oversized(obj)}
		}
	case *metav1.PartialObjectMetadata:
		obj.Annotations = nil
	case *routev1.Route:
		if obj.Spec.TLS != nil {
			obj.Spec.TLS.Key = ""
		}
	}
	item.SetManagedFields(nil)
	return item
}

func oversized(obj metav1.Object) metav1.ObjectMeta {
	meta := identity(obj)
	if cluster, ok := names.FromLabels(obj); ok {
		meta.Labels = cluster.Labels()
	}
	if owner := metav1.GetControllerOf(obj); owner != nil {
		meta.OwnerReferences = []metav1.OwnerReference{*owner}
	}
	meta.Annotations = map[string]string{names.AnnotationOversized: "true"}
	return meta
}

func identity(obj metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: obj.GetName(), Namespace: obj.GetNamespace(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion()}
}
