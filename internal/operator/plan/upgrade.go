package plan

import (
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

// A Shared proxy of release 0.3 has no sites. It reads a record in an annotation on each route, or on a Service that stands in for one.
// So that an upgrade drops no request, its pods stay until every record has its site, and the records stay until its pods have gone.

var recordAnnotations = []string{"rayguard.io/cluster", "rayguard.io/destination"}

const (
	// recordsOutlastRollout is well above the 5 seconds for which a stopping proxy takes requests.
	recordsOutlastRollout = 30 * time.Second
	// sitesPatience keeps a cluster whose site cannot be written from holding up the upgrade.
	sitesPatience = 5 * time.Minute
)

func recordOn(route client.Object) map[string]string {
	record := maps.Clone(route.GetAnnotations())
	maps.DeleteFunc(record, func(key, _ string) bool { return !slices.Contains(recordAnnotations, key) })
	return record
}

// ReadsRecords reports whether a Shared proxy, which may be nil, is still that of release 0.3.
func ReadsRecords(proxy *appsv1.Deployment) bool {
	return proxy != nil && slices.ContainsFunc(proxy.Spec.Template.Spec.Containers, func(container corev1.Container) bool {
		return slices.ContainsFunc(container.Args, func(arg string) bool { return strings.HasPrefix(arg, "--routes=") })
	})
}

func (in PolicyInput) awaitsSites() bool {
	sites := namesOf(in.Hosts, isA[*v1alpha1.RayGuardSite])
	records := namesOf(in.Hosts, func(route client.Object) bool { return len(recordOn(route)) > 0 })
	return ReadsRecords(in.Proxy.Deployment) && !sites.IsSuperset(records) && in.Now.Before(in.Started.Add(sitesPatience))
}

func mayHaveOldPods(proxy *appsv1.Deployment, now time.Time) bool {
	if proxy == nil {
		return false
	}
	isRolling := proxy.Status.ObservedGeneration != proxy.Generation || proxy.Status.Replicas != proxy.Status.UpdatedReplicas
	return ReadsRecords(proxy) || isRolling || slices.ContainsFunc(proxy.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return now.Before(c.LastUpdateTime.Add(recordsOutlastRollout))
	})
}

// keepRecords changes stages so that each host which is still served keeps its record. It returns when to plan again, or zero.
func keepRecords(stages []Stage, stored []client.Object, proxy *appsv1.Deployment, now time.Time) (recheckAt time.Time) {
	var wanted []client.Object
	for _, stage := range stages {
		wanted = append(wanted, stage.Ensure...)
	}
	for _, route := range stored {
		record := recordOn(route)
		if len(record) == 0 || !mayHaveOldPods(proxy, now) {
			continue
		}
		recheckAt = now.Add(recordsOutlastRollout)
		if i := slices.IndexFunc(wanted, sameAs(route)); i >= 0 {
			wanted[i].SetAnnotations(labels.Merge(wanted[i].GetAnnotations(), record))
		}
		if isA[*corev1.Service](route) && namesOf(wanted, isA[*v1alpha1.RayGuardSite]).Has(route.GetName()) {
			for i := range stages {
				stages[i].Delete = except(stages[i].Delete, listOf(route))
			}
		}
	}
	return recheckAt
}
