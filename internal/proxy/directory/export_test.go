package directory

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

// Holding returns a directory with these sites and pods, as its informers would keep them.
func Holding(sites []*v1alpha1.RayGuardSite, pods ...*corev1.Pod) Shared {
	d := Shared{sites: cache.NewIndexer(cache.MetaNamespaceKeyFunc, siteIndexers), pods: cache.NewIndexer(cache.MetaNamespaceKeyFunc, podIndexers)}
	for _, site := range sites {
		_ = d.sites.Add(site)
	}
	for _, pod := range pods {
		_ = d.pods.Add(trimPod(trimPod(pod)))
	}
	return d
}
