package plan

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/operator/owned"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// PolicyInput is all that was observed of one RayGuardPolicy.
type PolicyInput struct {
	Operator render.Operator
	APIs     platform.APIs
	// Started is when the reconcilers did.
	Now, Started time.Time

	Name names.Policy
	// Settings is nil for a policy that is deleted.
	Settings *policy.Settings
	// Held is set during the grace period after its deletion.
	Held bool
	// GuardErr is why the guards, which all policies share, are not as they should be.
	GuardErr error

	// WebhookProblem says why the API server cannot call the webhooks, or is empty.
	WebhookProblem string

	// The rest concerns the Shared proxy. ProxyInUse is set while it is unwanted and a site still leads to it.
	ProxyInUse bool
	Proxy      StoredProxy
	// Hosts are the sites and routes that lead to it. They are read only during an upgrade, and while a wildcard route is left over.
	Hosts []client.Object
	// HasWildcard is set if such a route exists.
	HasWildcard bool
	// OtherPolicies are the NetworkPolicies of others that may select its pods.
	OtherPolicies []*networkingv1.NetworkPolicy
	// SignInMissing names what dashboard.oidc refers to and does not exist.
	SignInMissing string
	// PublicCertificate is the load balancer's Secret, or nil.
	PublicCertificate *corev1.Secret
	// RouterGivesAddresses is set if the controller has given one to an Ingress that a wildcard is to replace.
	RouterGivesAddresses bool
	// ReadErr is why one of these is not known.
	ReadErr error
}

// PolicyPlan is what to do for one policy.
type PolicyPlan struct {
	Stages    []Stage
	ProxyKeys Keys
	// Waits is set while something stays for the sake of clusters that have not been reconciled yet.
	Waits bool
}

// Policy plans a policy's Shared proxy, or its removal.
func Policy(in PolicyInput) PolicyPlan {
	inventory := owned.Inventory{APIs: in.APIs, OperatorNamespace: in.Operator.Namespace}
	all := inventory.SharedProxy(in.Name)
	if in.ProxyInUse || in.Held {
		return PolicyPlan{Waits: in.ProxyInUse}
	}
	if !in.Settings.RunsSharedProxy() {
		return PolicyPlan{Stages: []Stage{{Step: StepCleanup, Err: in.ReadErr, Delete: all}}}
	}
	shared := render.SharedProxy(in.Operator, in.Settings)
	result := PolicyPlan{ProxyKeys: proxyKeys(shared.Proxy(), in.Proxy.Keys, "", in.Now)}
	var network []client.Object
	if in.Settings.Network {
		network = listOf(shared.Proxy().NetworkPolicy())
	}
	proxy := proxyObjects(shared.Proxy(), result.ProxyKeys.Next)
	routes := shared.OwnRoutes()
	for _, obj := range slices.Concat(network, proxy, routes) {
		obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{names.AnnotationPolicy: string(in.Name)}))
	}

	stale := except(all, network, proxy, routes)
	backendTLS := owned.Named(in.Operator.Namespace, in.Name.Proxy(), &gatewayv1.BackendTLSPolicy{}, &corev1.ConfigMap{})
	if in.Settings.AwaitsFrontDoor() { // The old routes stay until the new way in is ready.
		stale = except(stale, inventory.PolicyRoutes(in.Name), backendTLS)
	} else if in.awaitsRoutes() {
		stale = except(stale, inventory.WildcardRoutes(in.Name), backendTLS)
		result.Waits = true
	}
	if in.awaitsSites() {
		proxy = slices.DeleteFunc(proxy, isA[*appsv1.Deployment])
		result.Waits = true
	}
	result.Stages = []Stage{
		{Step: StepNetwork, Ensure: network},
		{Step: StepProxy, Err: result.ProxyKeys.Err, Ensure: proxy},
		{Step: StepDashboardRoute, Ensure: routes},
		{Step: StepCleanup, Err: in.ReadErr, Delete: stale},
	}
	return result
}

// awaitsRoutes reports whether some host still needs a wildcard route that is no longer wanted.
func (in PolicyInput) awaitsRoutes() bool {
	sites := namesOf(in.Hosts, isA[*v1alpha1.RayGuardSite])
	routed := namesOf(in.Hosts, func(obj client.Object) bool { return !isA[*v1alpha1.RayGuardSite](obj) })
	return in.HasWildcard && in.Settings.Exposed() && !in.Settings.HasFrontDoor() && !routed.IsSuperset(sites)
}

// Guards plans the guards for all policies, and for the departed ones that still count.
// One that is refused does not keep the others from being written.
func Guards(policies, departed []*policy.Settings) []Stage {
	var stages []Stage
	guards := render.Guards(policies, departed)
	for _, guard := range guards {
		stages = append(stages, Stage{Step: StepNetwork, Optional: true, Ensure: listOf(guard)})
	}
	return append(stages, Stage{Step: StepCleanup, Delete: except(render.AllGuards(), guards)})
}
