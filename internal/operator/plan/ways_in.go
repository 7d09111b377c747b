package plan

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/owned"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// WaysIn is a cluster's proxy, and what leads to it.
type WaysIn struct {
	// These are empty for what is not served.
	DashboardURL, InternalURL, ClientURL string
	// Relayed is whether ClientURL leads to the proxy, and not to the head.
	Relayed bool
	// ProxyKeys are a Dedicated proxy's.
	ProxyKeys Keys
	// ProxyCA verifies the proxy's serving certificate.
	ProxyCA string

	proxy, dashboard, client []client.Object
	identityErr, tokenErr    error
}

func planWaysIn(in ClusterInput, c render.Cluster, ca *pki.Authority, tokenChanges bool) WaysIn {
	ways := WaysIn{Relayed: c.WantsRelay()}
	if c.WantsClient() {
		ways.ClientURL = c.ClientURL()
	}
	if !c.WantsProxy() {
		return ways
	}
	keys := dataOf(in.Shared.Keys)
	if !c.UsesSharedProxy() {
		ways.ProxyKeys = proxyKeys(c.Proxy(), in.Dedicated.Keys, in.Ray.UID, in.Now)
		keys = dataOf(ways.ProxyKeys.Next.Secret)
	}
	ways.ProxyCA = string(keys[pki.CACertFile])
	if in.Settings.ServiceCA {
		ways.ProxyCA = in.ServiceCA
	}
	identity, err := c.Identity(ca, keys[proxyconfig.IdentityKeyFile])
	ways.identityErr = err
	if c.UsesSharedProxy() {
		site := render.SharedProxy(in.Operator, in.Settings).ClusterSite(c, identity)
		if !tokenChanges {
			ways.tokenErr = addRayToken(in, site.Spec.Cluster)
		}
		ways.dashboard = listOf(site)
	} else if ways.ProxyKeys.Err == nil {
		ways.proxy = proxyObjects(c.Proxy(), ways.ProxyKeys.Next.WithIdentity(identity))
	}
	ways.client = listOf(c.ClientRoute())
	if c.WantsDashboard() {
		ways.dashboard = append(ways.dashboard, listOf(c.DashboardRoute())...)
		ways.DashboardURL = in.Settings.URLOf(c.DashboardHost())
		ways.InternalURL = c.InternalURL()
	}
	return ways
}

// Handover is the change from one proxy to another.
type Handover struct {
	// From is the Deployment of a proxy that still serves the cluster and is no longer wanted, or nil.
	From *appsv1.Deployment
	// Pending is set while the wanted proxy or its front door is not available, so that the other must stay.
	Pending bool
}

func planHandover(in ClusterInput, c render.Cluster) Handover {
	next := in.Dedicated.Deployment
	if c.UsesSharedProxy() {
		next = in.Shared.Deployment
	}
	for _, previous := range []*appsv1.Deployment{in.Dedicated.Deployment, in.HostProxy} {
		if previous != nil && c.WantsProxy() && client.ObjectKeyFromObject(previous) != c.Proxy().Key() {
			isReady := IsAvailable(next) && !in.Settings.AwaitsFrontDoor()
			mayComeUp := in.Settings.ProxyProblem == ""
			return Handover{From: previous, Pending: !isReady && mayComeUp && !c.Idle()} // An idle cluster has no callers.
		}
	}
	return Handover{}
}

// stillServing names the old proxy and routes, which stay until the new ones are ready. A route stays only if the policy still exposes its port.
func stillServing(in ClusterInput, c render.Cluster, inventory owned.Inventory, handover Handover) (kept []client.Object) {
	awaitsFrontDoor := in.UsesSharedProxy() && in.Settings.AwaitsFrontDoor()
	if !handover.Pending && !awaitsFrontDoor {
		return nil
	}
	if handover.Pending {
		kept = inventory.Proxy(in.Names())
	}
	for _, obj := range inventory.DashboardRoutes(in.Names()) {
		isInternal := isA[*v1alpha1.RayGuardSite](obj) || isA[*corev1.Service](obj)
		if isInternal || (in.Settings.Exposed() && c.WantsDashboard()) {
			kept = append(kept, obj)
		}
	}
	if c.WantsRelay() {
		kept = append(kept, inventory.ClientRoutes(in.Names())...)
	}
	return kept
}
