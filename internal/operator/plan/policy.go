package plan

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/platform"
	"github.com/rayguard/rayguard/internal/policy"
)

// PolicyInput is all that was observed of one RayGuardPolicy.
type PolicyInput struct {
	Operator render.Operator
	APIs     platform.APIs
	Now      time.Time

	Name names.Policy
	// Settings is nil for a policy that is deleted.
	Settings *policy.Settings
	// GuardErr is why the guards, which all policies share, are not as they should be.
	GuardErr error

	// The rest concerns the Shared proxy. ProxyInUse is set while it is unwanted and a cluster's route still leads to it.
	ProxyInUse bool
	ProxyKeys  Keys
	// SignInMissing names what dashboard.oidc refers to and does not exist.
	SignInMissing string
	// ReadErr is why ProxyInUse or SignInMissing is not known.
	ReadErr error
}

// NeedsProxy reports whether the policy has a Shared proxy.
func (in PolicyInput) NeedsProxy() bool { return in.Settings != nil && in.Settings.Shared }

// Proxy returns what builds the Shared proxy's objects.
func (in PolicyInput) Proxy() render.Proxy { return render.SharedProxy(in.Operator, in.Settings) }

// Policy plans a policy's Shared proxy, or its removal.
func Policy(in PolicyInput) []Stage {
	all := render.Inventory{APIs: in.APIs, OperatorNamespace: in.Operator.Namespace}.SharedProxy(in.Name)
	if in.ProxyInUse {
		return nil
	}
	if !in.NeedsProxy() {
		return []Stage{{Step: StepCleanup, Err: in.ReadErr, Delete: all}}
	}
	var network []client.Object
	if in.Settings.Network {
		network = listOf(in.Proxy().NetworkPolicy())
	}
	proxy, route := proxyObjects(in.Proxy(), in.ProxyKeys.Next), append(listOf(in.Proxy().SignInRoute()), listOf(in.Proxy().HomeRoute())...)
	return []Stage{
		{Step: StepNetwork, Ensure: network},
		{Step: StepProxy, Ensure: proxy},
		{Step: StepDashboardRoute, Ensure: route},
		{Step: StepCleanup, Err: in.ReadErr, Delete: except(all, network, proxy, route)},
	}
}

// Guards plans the guards for all policies. One that is refused does not keep the others from being written.
func Guards(policies []*policy.Settings) []Stage {
	var stages []Stage
	guards := render.Guards(policies)
	for _, guard := range guards {
		stages = append(stages, Stage{Step: StepNetwork, Optional: true, Ensure: listOf(guard)})
	}
	return append(stages, Stage{Step: StepCleanup, Delete: except(render.AllGuards(), guards)})
}
