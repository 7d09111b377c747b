package plan

import (
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/operator/owned"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
)

// ClusterPlan is what to do for one RayCluster, with the decisions that its status reports.
type ClusterPlan struct {
	Stages []Stage

	// Rules are made from Isolation. Both are empty without a policy.
	Isolation isolation.Input
	Rules     isolation.Rules
	// These are empty for what is not served.
	DashboardURL, InternalURL, ClientURL string
	// Relayed is whether ClientURL leads to the proxy, and not to the head.
	Relayed bool
	// CreatedAccount names the autoscaler's account if rayguard creates it.
	CreatedAccount string
	// MissingAccount names it if it is absent, and the policy forbids creating it.
	MissingAccount string
}

// wanted holds the objects that a cluster should have.
type wanted struct {
	network, ca, proxy          []client.Object
	dashboardRoute, clientRoute []client.Object
	identityErr                 error
}

// Cluster plans one RayCluster. The inventory names every object that rayguard
// could create for it. Those that no stage ensures are stale, and are deleted.
func Cluster(in ClusterInput) ClusterPlan {
	var result ClusterPlan
	var want wanted
	if in.NeedsCA() {
		want.ca = listOf(in.CA.Next.Secret)
	}
	if in.Settings != nil {
		renderer := in.Renderer()
		result.Isolation = renderer.Isolation(in.NetworkPolicies, in.System)
		result.Isolation.Steps = isolation.OperatorSteps
		result.Rules = isolation.RulesFor(result.Isolation)
		want.network = renderer.NetworkPolicies(result.Rules)
	}
	inventory := owned.Inventory{APIs: in.APIs, OperatorNamespace: in.Operator.Namespace}
	name := in.Names()
	// The client port's NetworkPolicy opens a port, so it is deleted early. When all NetworkPolicies go, they go last.
	var stalePolicies []client.Object
	if want.network != nil {
		stalePolicies = except(inventory.Network(name), want.network)
	}
	protection := []Stage{
		{Step: StepNetwork, Ensure: want.network, Delete: stalePolicies},
		in.SharedToken.stage(),
		{Step: StepCA, Ensure: want.ca}, // Pods mount it, so none starts before it is isolated.
	}
	if in.Held { // The policy may be back in a moment, so nothing is withdrawn and nothing is exposed.
		result.Stages = protection
		return result
	}
	if in.Settings != nil && !in.TooManyRoutes {
		result.planWaysIn(in, &want)
	}

	kept := previousWayIn(in, inventory, want)
	replaced := replacedRoutes(in, inventory, want)
	allRoutes := slices.Concat(inventory.DashboardRoutes(name), inventory.ClientRoutes(name))
	staleRoutes := except(allRoutes, want.dashboardRoute, want.clientRoute, kept, replaced)
	if in.Handover.Pending || (in.Settings != nil && in.Settings.AwaitsFrontDoor()) {
		replaced = nil
	}
	if in.Handover.Pending || (want.proxy == nil && len(in.SharedProxy) == 0) { // They wait for their proxy.
		want.dashboardRoute = nil
		want.clientRoute = nil
	}
	var accounts []client.Object
	accounts, result.CreatedAccount, result.MissingAccount = planAccounts(in)
	ownRights := render.OwnRights(in.Ray, in.Rights.OfAutoscaler)
	mountedCAs, staleRestored := planLeftovers(in)
	caSecret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.CASecret(in.Ray.UID)}}
	allOthers := slices.Concat(inventory.Proxy(name), inventory.Network(name), listOf(caSecret))
	staleRest := except(allOthers, want.network, stalePolicies, want.ca, want.proxy, kept)

	withdrawal := []Stage{{Step: StepNetwork, Delete: staleRoutes}}
	result.Stages = slices.Concat(withdrawal, protection, []Stage{
		{Step: StepAccounts, Optional: true, Err: in.Accounts.Err, Write: accounts},
		{Step: StepAccounts, Optional: true, Ensure: ownRights, Delete: except(inventory.OwnRights(name), ownRights)},
		{Step: StepProxy, Ensure: want.proxy, RoutesToService: slices.Concat(want.dashboardRoute, want.clientRoute)},
		{Step: StepDashboardRoute, Err: in.RayToken.Err, Ensure: want.dashboardRoute},
		{Step: StepClientRoute, Err: want.identityErr, Ensure: want.clientRoute},
		{Step: StepCleanup, Write: mountedCAs, Delete: slices.Concat(replaced, staleRest, staleRestored)},
	})
	return result
}

// planWaysIn adds the proxy and the routes to want, and their addresses to the plan.
func (p *ClusterPlan) planWaysIn(in ClusterInput, want *wanted) {
	renderer := in.Renderer()
	var identity pki.Identity
	identity, want.identityErr = renderer.Identity(in.CA.Next.CA, in.IdentityKey)
	want.clientRoute = listOf(renderer.ClientRoute())
	p.Relayed = renderer.WantsRelay()
	if renderer.WantsClient() {
		p.ClientURL = renderer.ClientURL()
	}
	if renderer.WantsDashboard() {
		backend := renderer.Backend()
		backend.RayToken = in.RayToken.Sealed
		backend.TokenFor = in.RayToken.Head
		backend.Client.Identity = identity
		want.dashboardRoute = listOf(renderer.DashboardRoute(backend))
		p.DashboardURL = renderer.DashboardURL()
		p.InternalURL = renderer.InternalURL()
	}
	if renderer.WantsProxy() && !renderer.UsesSharedProxy() {
		keys := in.ProxyKeys.Next.WithIdentity(identity)
		want.proxy = append(proxyObjects(renderer.Proxy(), keys), listOf(renderer.ClientService())...)

	}
}

// replacedRoutes names the routes that give way to a front door, or the alias that gives way to a route.
// They go last, so that the cluster stays reachable.
func replacedRoutes(in ClusterInput, inventory owned.Inventory, want wanted) []client.Object {
	if want.dashboardRoute == nil || len(in.SharedProxy) == 0 || !in.Settings.Exposed() {
		return nil
	}
	others := except(inventory.SharedDashboardRoutes(in.Names()), want.dashboardRoute)
	if !in.Settings.HasFrontDoor() {
		return slices.DeleteFunc(others, func(route client.Object) bool { return !IsAlias(route) })
	}
	if in.Renderer().WantsRelay() {
		others = append(others, inventory.SharedClientRoutes(in.Names())...)
	}
	return others
}

// IsAlias reports whether a host is recorded on a Service, which no router serves.
func IsAlias(route client.Object) bool {
	_, isService := route.(*corev1.Service)
	return isService
}

// previousWayIn names what stays until the wanted proxy is available. A route stays only if the policy still exposes that port.
func previousWayIn(in ClusterInput, inventory owned.Inventory, want wanted) []client.Object {
	if !in.Handover.Pending {
		return nil
	}
	kept := inventory.Proxy(in.Names())
	for _, route := range inventory.DashboardRoutes(in.Names()) {
		if IsAlias(route) || (in.Settings.Exposed() && want.dashboardRoute != nil) {
			kept = append(kept, route)
		}
	}
	if in.Renderer().WantsRelay() {
		kept = append(kept, inventory.ClientRoutes(in.Names())...)
	}
	return kept
}

// planAccounts creates the account that an autoscaling head waits for. Each
// cluster that uses an account of ours is one of its owners, so it goes with the last cluster.
func planAccounts(in ClusterInput) (write []client.Object, created, missing string) {
	name := rayspec.AutoscalerAccount(&in.Ray.Spec)
	for _, account := range in.Accounts.Ours {
		write = append(write, withOwner(account, in.Ray)...)
		if account.Name == name {
			created = name
		}
	}
	switch {
	case in.Accounts.AutoscalerMissing && in.Settings.CreateAccount:
		return append(write, render.AutoscalerAccount(in.Ray, name)), name, ""
	case in.Accounts.AutoscalerMissing:
		return write, "", name
	case in.Settings == nil && in.Reported.CreatedServiceAccount == name:
		return write, name, "" // It is created again when a policy returns.
	default:
		return write, created, ""
	}
}

// planLeftovers removes what a restore brought under names that the cluster no longer has.
// A CA that a pod still mounts stays until that pod goes, or until the cluster does.
func planLeftovers(in ClusterInput) (write, remove []client.Object) {
	for _, obj := range in.Ownerless {
		switch {
		case !owned.IsLeftOver(obj, in.Names(), in.Ray.UID):
		case in.isMountedCA(obj):
			write = append(write, withOwner(obj, in.Ray)...)
		default:
			remove = append(remove, obj)
		}
	}
	return write, remove
}

// withOwner returns a copy of obj with cluster among its owners, or nothing if it is there already.
func withOwner(obj client.Object, cluster *rayv1.RayCluster) []client.Object {
	if slices.ContainsFunc(obj.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.UID == cluster.UID }) {
		return nil
	}
	obj = obj.DeepCopyObject().(client.Object)
	obj.SetOwnerReferences(append(obj.GetOwnerReferences(), render.ClusterOwner(cluster)))
	return listOf(obj)
}
