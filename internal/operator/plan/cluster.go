package plan

import (
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/pki"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// ClusterPlan is what to do for one RayCluster, with the decisions that its status reports.
type ClusterPlan struct {
	Stages []Stage

	TLS policy.TLS
	// Encrypted is whether every head demands a certificate, so that the client port may open.
	Encrypted bool
	// These are empty for what is not served.
	DashboardURL, InternalURL, ClientURL string
	// Relayed is whether ClientURL leads to the proxy, and not to the head.
	Relayed bool
	// These name the autoscaler's account: the first if rayguard creates it, the second if it is absent and the policy forbids that.
	CreatedAccount, MissingAccount string
}

// Cluster plans one RayCluster. The inventory names every object that rayguard
// could create for it. Those that no stage ensures are stale, and are deleted.
func Cluster(in ClusterInput) ClusterPlan {
	result := ClusterPlan{TLS: in.decideTLS()}
	var network, ca, proxy, dashboardRoute, clientRoute []client.Object
	var identity pki.Identity
	var identityErr error
	if in.NeedsCA() {
		ca = listOf(in.CA.Next.Secret)
	}
	if in.Settings != nil {
		renderer := in.Renderer()
		identity, identityErr = renderer.Identity(in.CA.Next.CA, in.IdentityKey)
		network, clientRoute = renderer.NetworkPolicies(), listOf(renderer.ClientRoute())
		result.Encrypted, result.Relayed = renderer.Encrypted, renderer.WantsRelay()
		if renderer.WantsClient() {
			result.ClientURL = renderer.ClientURL()
		}
		if renderer.WantsDashboard() {
			backend := renderer.Backend()
			backend.RayToken, backend.TokenFor, backend.Client.Identity = in.RayToken.Sealed, in.RayToken.Head, identity
			dashboardRoute = listOf(renderer.DashboardRoute(backend))
			result.DashboardURL, result.InternalURL = renderer.DashboardURL(), renderer.InternalURL()
		}
		if renderer.WantsProxy() && !renderer.UsesSharedProxy() {
			proxy = append(proxyObjects(renderer.Proxy(), in.ProxyKeys.Next.WithIdentity(identity)), listOf(renderer.ClientService())...)
		}
	}

	inventory, name := render.Inventory{APIs: in.APIs, OperatorNamespace: in.Operator.Namespace}, in.Names()
	staleRoutes := except(inventory.Routes(name), dashboardRoute, clientRoute)
	if proxy == nil && len(in.SharedProxy) == 0 {
		dashboardRoute, clientRoute = nil, nil // They wait for the Shared proxy.
	}
	// The client port's NetworkPolicy opens a port, so it is deleted early. When all NetworkPolicies go, they go last.
	var stalePolicies []client.Object
	if network != nil {
		stalePolicies = except(inventory.Network(name), network)
	}
	var accounts []client.Object
	accounts, result.CreatedAccount, result.MissingAccount = planAccounts(in)
	mountedCAs, staleRestored := planLeftovers(in)
	caSecret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.CASecret(in.Ray.UID)}}
	staleRest := except(slices.Concat(inventory.Proxy(name), inventory.Network(name), listOf(caSecret)), network, stalePolicies, ca, proxy)

	result.Stages = []Stage{
		{Step: StepNetwork, Delete: staleRoutes},
		{Step: StepNetwork, Ensure: network, Delete: stalePolicies},
		{Step: StepCA, Ensure: ca}, // Pods mount it, so none starts before it is isolated.
		{Step: StepAccounts, Optional: true, Err: in.Accounts.Err, Write: accounts},
		{Step: StepProxy, Ensure: proxy, RoutesToService: slices.Concat(dashboardRoute, clientRoute)},
		{Step: StepDashboardRoute, Err: in.RayToken.Err, Ensure: dashboardRoute},
		{Step: StepClientRoute, Err: identityErr, Ensure: clientRoute},
		{Step: StepCleanup, Write: mountedCAs, Delete: append(staleRest, staleRestored...)},
	}
	return result
}

// DeletedCluster deletes the objects outside the cluster's namespace. Garbage collection takes the rest, unless the user orphans them.
func DeletedCluster(inventory render.Inventory, cluster names.Cluster) []Stage {
	return []Stage{{Step: StepCleanup, Delete: inventory.OutsideNamespace(cluster)}}
}

// planAccounts creates the account that an autoscaling head waits for. Each
// cluster that uses an account of ours is one of its owners, so it goes with the last cluster.
func planAccounts(in ClusterInput) (write []client.Object, created, missing string) {
	name := rayspec.AutoscalerAccount(&in.Ray.Spec)
	for _, account := range in.Accounts.Ours {
		if write = append(write, withOwner(account, in.Ray)...); account.Name == name {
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
		case !render.IsLeftOver(obj, in.Names(), in.Ray.UID):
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
