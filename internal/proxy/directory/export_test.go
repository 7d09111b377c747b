package directory

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/proxy/charged"
)

// Holding returns a directory with these sites and pods, as its informers would keep them.
func Holding(sites []*v1alpha1.RayGuardSite, pods ...*corev1.Pod) Shared {
	d := Shared{sites: charged.Holding(siteIndexers), pods: charged.Holding(podIndexers)}
	for _, site := range sites {
		_ = d.sites.Add(site)
	}
	for _, pod := range pods {
		_ = d.pods.Add(trimPod(trimPod(pod)))
	}
	return d
}
