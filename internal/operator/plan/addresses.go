package plan

import (
	"cmp"
	"slices"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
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
	// Stored are the sites and routes that the target has now.
	Stored []client.Object
	// Proxy is the Shared proxy's Deployment.
	Proxy *appsv1.Deployment
	// PastLimit is set if the namespace's other objects have used up its routes.
	PastLimit bool
}

// AwaitsProxy reports whether there is none yet, or whether another policy's proxy must keep serving until this one is available.
func (in AddressInput) AwaitsProxy() bool {
	usesOtherProxy := func(obj client.Object) bool { return obj.GetLabels()[names.LabelProxy] != in.Proxy.Name }
	return in.Proxy == nil || (!IsAvailable(in.Proxy) && slices.ContainsFunc(in.Stored, usesOtherProxy))
}

// Addresses plans a target's sites and routes, and says when to plan again, or zero.
func Addresses(in AddressInput) (stages []Stage, recheckAt time.Time) {
	var expiry time.Time
	if job, isJob := in.Object.(*rayv1.RayJob); isJob && job.Status.EndTime != nil && len(in.Owned) == 0 {
		expiry = job.Status.EndTime.Add(endedJobRetention)
	}
	if in.Object == nil || in.Settings == nil || in.PastLimit || (!expiry.IsZero() && !in.Now.Before(expiry)) {
		return []Stage{{Step: StepCleanup, Delete: in.Stored}}, time.Time{}
	}
	apps := rayspec.PublishedNames(in.Object)
	if in.Target.Resource != names.RayClusters {
		apps = slices.Insert(apps, 0, "") // The empty name is the dashboard.
	}
	stages = []Stage{{Step: StepCleanup}}
	stale := in.Stored
	for _, app := range apps {
		wanted := render.SharedProxy(in.Operator, in.Settings).Address(in.Target, in.Object.GetUID(), app, in.destination())
		stages = append(stages, Stage{Step: StepDashboardRoute, Optional: true, Ensure: wanted})
		stale = except(stale, wanted)
		if in.Settings.AwaitsFrontDoor() { // The old route stays until then.
			stale = slices.DeleteFunc(stale, func(route client.Object) bool { return route.GetName() == wanted[0].GetName() })
		}
	}
	stages[0].Delete = stale
	return stages, cmp.Or(keepRecords(stages, in.Stored, in.Proxy, in.Now), expiry)
}

func (in AddressInput) destination() v1alpha1.SiteDestination {
	destination := proxyconfig.StateOf(in.Object)
	switch obj := in.Object.(type) {
	case *rayv1.RayCluster:
		destination.Cluster = obj.Name
	case *rayv1.RayJob:
		destination.LogsURL = in.Settings.Spec.Dashboard.LogsURL
	case *rayv1.RayService:
		next := obj.Status.PendingServiceStatus
		percent := ptr.Deref(next.TrafficRoutedPercent, 0)
		if next.RayClusterName != destination.Cluster && slices.Contains(in.Owned, next.RayClusterName) && percent > 0 {
			destination.Next = next.RayClusterName
			destination.NextPercent = percent
		}
	}
	destination.Origins = rayspec.CORSOriginsOf(in.Object)
	destination.Owned = slices.Contains(in.Owned, destination.Cluster)
	return destination
}

// AddressTarget returns the object that has the addresses of the cluster's published ports.
func (in ClusterInput) AddressTarget() names.Target {
	return names.TargetIn(in.Ray.Namespace, cmp.Or(in.Parent, in.Names().Target().Object()))
}
