package directory

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// Holding returns a directory with these routes and pods, as its informers would keep them.
func Holding(logsURL string, routes []metav1.Object, pods ...*corev1.Pod) Shared {
	d := Shared{logsURL: logsURL, routes: cache.NewIndexer(cache.MetaNamespaceKeyFunc, routeIndexers), pods: cache.NewIndexer(cache.MetaNamespaceKeyFunc, podIndexers)}
	for _, route := range routes {
		_ = d.routes.Add(readRoute(route))
	}
	for _, pod := range pods {
		_ = d.pods.Add(trimPod(trimPod(pod)))
	}
	return d
}
