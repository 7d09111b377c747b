package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// endedJobRetention bounds the routes that finished RayJobs leave to the router.
const endedJobRetention = 30 * 24 * time.Hour

// AddressInput is all that was observed for the addresses of one RayCluster, RayJob or RayService.
type AddressInput struct {
	Operator render.Operator
	Now      time.Time
	Target   names.Target
	// Object is nil if it is gone, or is a cluster whose parent has the addresses.
	Object client.Object
	// Settings is nil unless the namespace has a Shared proxy.
	Settings *policy.Settings
	// Owned names the clusters that the object's status names, and that name it as their parent.
	Owned []string
	// Routes are those that the target has now.
	Routes []client.Object
	// PastLimit is set if the namespace's other objects have used up its routes.
	PastLimit bool
}

// Addresses plans a target's routes, and says when they expire, or zero.
func Addresses(in AddressInput) (stages []Stage, expiry time.Time) {
	var routes []client.Object
	if job, isJob := in.Object.(*rayv1.RayJob); isJob && job.Status.EndTime != nil && len(in.Owned) == 0 {
		expiry = job.Status.EndTime.Add(endedJobRetention)
	}
	if in.Object == nil || in.Settings == nil || in.PastLimit || (!expiry.IsZero() && !in.Now.Before(expiry)) {
		return []Stage{{Step: StepCleanup, Delete: in.Routes}}, time.Time{}
	}
	record := in.record()
	apps := rayspec.PublishedNames(in.Object)
	if in.Target.Resource != names.RayClusters {
		apps = slices.Insert(apps, 0, "") // The empty name is the dashboard.
	}
	for _, app := range apps {
		record.App = app
		routes = append(routes, render.SharedProxy(in.Operator, in.Settings).AddressRoute(in.Target, record))
	}
	// Between an alias and a route for one address, the old one goes last.
	var stale, replaced []client.Object
	for _, route := range except(slices.Clone(in.Routes), routes) {
		i := slices.IndexFunc(routes, func(wanted client.Object) bool { return wanted.GetName() == route.GetName() })
		if i >= 0 && in.Settings.Exposed() && IsAlias(route) != IsAlias(routes[i]) {
			replaced = append(replaced, route)
		} else {
			stale = append(stale, route)
		}
	}
	stages = []Stage{{Step: StepCleanup, Delete: stale}}
	for _, route := range routes {
		stages = append(stages, Stage{Step: StepDashboardRoute, Optional: true, Ensure: listOf(route)})
	}
	if replaced != nil && !in.Settings.AwaitsFrontDoor() {
		stages = append(stages, Stage{Step: StepCleanup, Delete: replaced})
	}
	return stages, expiry
}

func (in AddressInput) record() proxyconfig.AddressSpec {
	record := proxyconfig.AddressSpec{UID: in.Object.GetUID(), Cluster: cmp.Or(rayspec.ClustersOf(in.Object)...)}
	switch obj := in.Object.(type) {
	case *rayv1.RayCluster:
		record.Cluster = obj.Name
	case *rayv1.RayService:
		next := obj.Status.PendingServiceStatus
		percent := ptr.Deref(next.TrafficRoutedPercent, 0)
		if next.RayClusterName != record.Cluster && slices.Contains(in.Owned, next.RayClusterName) && percent > 0 {
			record.Next = next.RayClusterName
			record.NextPercent = percent
		}
	}
	record.Owned = slices.Contains(in.Owned, record.Cluster)
	return record.WithStateOf(in.Object)
}

// AddressTarget returns the object that has the addresses of the cluster's published ports.
func (in ClusterInput) AddressTarget() names.Target {
	target := names.Target{Namespace: in.Ray.Namespace, Resource: names.RayClusters, Name: in.Ray.Name}
	if in.Parent != "" {
		target.Resource, target.Name, _ = strings.Cut(in.Parent, "/")
	}
	return target
}
