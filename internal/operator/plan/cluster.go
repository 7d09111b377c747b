package plan

import (
	"slices"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/operator/owned"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// ClusterPlan is what to do for one RayCluster, with the decisions that its status reports.
type ClusterPlan struct {
	Stages []Stage
	// RecheckAt is when the plan changes by itself, or zero.
	RecheckAt time.Time

	Encryption encryption.State
	CA         Keys
	// Rules are made from Isolation. Both are empty without a policy.
	Isolation isolation.Input
	Rules     isolation.Rules
	Handover  Handover
	WaysIn
	// CreatedAccount names the autoscaler's account if rayguard creates it.
	CreatedAccount string
	// MissingAccount names it if it is absent, and the policy forbids creating it.
	MissingAccount string
}

// Cluster plans one RayCluster. The inventory names every object that rayguard
// could create for it. Those that no stage ensures are stale, and are deleted.
func Cluster(in ClusterInput) ClusterPlan {
	renderer := in.renderer()
	result := ClusterPlan{Encryption: renderer.Encryption, CA: planCA(in, renderer.Encryption)}
	var network, ca []client.Object
	if secret := result.CA.Next.Secret; secret != nil {
		ca = listOf(secret)
	}
	if in.Settings != nil {
		result.Handover = planHandover(in, renderer)
		renderer.PreviousProxy = result.Handover.From
		result.Isolation = renderer.Isolation(in.NetworkPolicies, in.System)
		result.Isolation.Steps = isolation.OperatorSteps
		result.Rules = isolation.RulesFor(result.Isolation)
		network = renderer.NetworkPolicies(result.Rules)
	}
	inventory := owned.Inventory{APIs: in.APIs, OperatorNamespace: in.Operator.Namespace}
	name := in.Names()
	// The client port's NetworkPolicy opens a port, so it is deleted early. When all NetworkPolicies go, they go last.
	var stalePolicies []client.Object
	if network != nil {
		stalePolicies = except(inventory.Network(name), network)
	}
	token := shareToken(in, result.Encryption)
	protection := []Stage{
		{Step: StepNetwork, Ensure: network, Delete: stalePolicies},
		token,
		{Step: StepCA, Err: result.CA.Err, Ensure: ca}, // Pods mount it, so none starts before it is isolated.
	}
	if in.Held { // The policy may be back in a moment, so nothing is withdrawn and nothing is exposed.
		result.Stages = protection
		return result
	}
	if in.Settings != nil && !in.TooManyRoutes {
		result.WaysIn = planWaysIn(in, renderer, result.CA.Next.CA, token.Write != nil)
	}

	ways := result.WaysIn
	kept := stillServing(in, renderer, inventory, result.Handover)
	allRoutes := slices.Concat(inventory.DashboardRoutes(name), inventory.ClientRoutes(name))
	staleRoutes := except(allRoutes, ways.dashboard, ways.client, kept)
	if result.Handover.Pending || (ways.proxy == nil && in.Shared.Deployment == nil) { // They wait for their proxy.
		ways.dashboard = nil
		ways.client = nil
	}
	var accounts []client.Object
	accounts, result.CreatedAccount, result.MissingAccount = planAccounts(in)
	ownRights := render.OwnRights(in.Ray, in.Rights.OfAutoscaler)
	mountedCAs, staleRestored := planLeftovers(in)
	allOthers := slices.Concat(inventory.Proxy(name), inventory.Network(name), owned.Named(name.Namespace, name.CASecret(in.Ray.UID), &corev1.Secret{}))
	staleRest := except(allOthers, network, stalePolicies, ca, ways.proxy, kept)

	withdrawal := []Stage{{Step: StepNetwork, Delete: staleRoutes}}
	result.Stages = slices.Concat(withdrawal, protection, []Stage{
		{Step: StepAccounts, Optional: true, Err: in.Accounts.Err, Write: accounts},
		{Step: StepAccounts, Optional: true, Ensure: ownRights, Delete: except(inventory.OwnRights(name), ownRights)},
		{Step: StepProxy, Err: ways.ProxyKeys.Err, Ensure: ways.proxy, RoutesToService: slices.Concat(ways.dashboard, ways.client)},
		{Step: StepDashboardRoute, Err: ways.tokenErr, Ensure: ways.dashboard},
		{Step: StepClientRoute, Err: ways.identityErr, Ensure: ways.client},
		{Step: StepCleanup, Write: mountedCAs, Delete: slices.Concat(staleRest, staleRestored)},
	})
	result.RecheckAt = keepRecords(result.Stages, in.Host, in.HostProxy, in.Now)
	return result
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

// Network returns who reaches the cluster now that its plan has been applied. It is empty without a policy in force.
func Network(in ClusterInput, planned ClusterPlan, outcome Outcome) isolation.Model {
	if in.Settings == nil || in.Held {
		return isolation.Model{}
	}
	changed := sets.New[string]()
	var stored []*networkingv1.NetworkPolicy
	for _, obj := range outcome.Stored[StepNetwork] {
		changed.Insert(obj.GetName())
		stored = append(stored, obj.(*networkingv1.NetworkPolicy))
	}
	for _, obj := range outcome.Deleted {
		if _, isPolicy := obj.(*networkingv1.NetworkPolicy); isPolicy {
			changed.Insert(obj.GetName())
		}
	}
	for _, observed := range planned.Isolation.Stored {
		if !changed.Has(observed.Name) {
			stored = append(stored, observed)
		}
	}
	return isolation.Verify(planned.Isolation, planned.Rules, stored)
}
