package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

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
	Now      time.Time

	Name names.Policy
	// Settings is nil for a policy that is deleted.
	Settings *policy.Settings
	// Held is set during the grace period after its deletion.
	Held bool
	// GuardErr is why the guards, which all policies share, are not as they should be.
	GuardErr error

	// WebhookProblem says why the API server cannot call the webhooks, or is empty.
	WebhookProblem string

	// The rest concerns the Shared proxy. ProxyInUse is set while it is unwanted and a cluster's route still leads to it.
	ProxyInUse bool
	ProxyKeys  Keys
	// SignInMissing names what dashboard.oidc refers to and does not exist.
	SignInMissing string
	// PublicCertificate holds the data of the load balancer's Secret. It is nil if there is none.
	PublicCertificate map[string][]byte
	// WildcardInUse is set while a wildcard route is unwanted, and some host has no route of its own yet.
	WildcardInUse bool
	// RouterGivesAddresses is set if the controller has given one to an Ingress that a wildcard is to replace.
	RouterGivesAddresses bool
	// ReadErr is why one of these is not known.
	ReadErr error
}

// NeedsProxy reports whether the policy has a Shared proxy.
func (in PolicyInput) NeedsProxy() bool { return in.Settings != nil && in.Settings.Shared }

// Proxy returns what builds the Shared proxy's objects.
func (in PolicyInput) Proxy() render.Proxy { return render.SharedProxy(in.Operator, in.Settings) }

// Policy plans a policy's Shared proxy, or its removal.
func Policy(in PolicyInput) []Stage {
	inventory := owned.Inventory{APIs: in.APIs, OperatorNamespace: in.Operator.Namespace}
	all := inventory.SharedProxy(in.Name)
	if in.ProxyInUse || in.Held {
		return nil
	}
	if !in.NeedsProxy() {
		return []Stage{{Step: StepCleanup, Err: in.ReadErr, Delete: all}}
	}
	var network []client.Object
	if in.Settings.Network {
		network = listOf(in.Proxy().NetworkPolicy())
	}
	proxy := proxyObjects(in.Proxy(), in.ProxyKeys.Next)
	routes := slices.Concat(
		listOf(in.Proxy().SignInRoute()),
		listOf(in.Proxy().HomeRoute()),
		in.Proxy().WildcardRoutes(),
		listOf(in.Proxy().LoadBalancer()),
	)
	for _, obj := range slices.Concat(network, proxy, routes) {
		obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{names.AnnotationPolicy: string(in.Name)}))
	}
	return []Stage{
		{Step: StepNetwork, Ensure: network},
		{Step: StepProxy, Ensure: proxy},
		{Step: StepDashboardRoute, Ensure: routes},
		{Step: StepCleanup, Err: in.ReadErr, Delete: except(all, network, proxy, routes, stillServing(in, inventory))},
	}
}

// stillServing names what the earlier way in needs, for as long as the wanted one does not serve.
func stillServing(in PolicyInput, inventory owned.Inventory) []client.Object {
	named := metav1.ObjectMeta{Namespace: in.Operator.Namespace, Name: in.Name.Proxy()}
	backendTLS := []client.Object{&gatewayv1.BackendTLSPolicy{ObjectMeta: named}, &corev1.ConfigMap{ObjectMeta: named}}
	switch {
	case in.Settings.AwaitsFrontDoor():
		return append(inventory.PolicyRoutes(in.Name), backendTLS...)
	case in.WildcardInUse:
		return append(inventory.WildcardRoutes(in.Name), backendTLS...)
	default:
		return nil
	}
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
