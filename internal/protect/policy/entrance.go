package policy

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// Entrance is how callers reach the proxy. Under proxyFrom, all of it is another policy's.
type Entrance struct {
	// ProxyPolicy is the policy that runs the proxy.
	ProxyPolicy *v1alpha1.RayGuardPolicy
	// ProxyProblem says why the policy that proxyFrom names has no proxy to share.
	ProxyProblem string

	// Exposure is None also while the wanted type cannot work; ExposureProblem then says why.
	Exposure        v1alpha1.ExposureType
	ExposureProblem string
	// ClientProblem says why only the client port cannot be routed.
	ClientProblem string
	Domain        string
	// GuardedDomain is Domain, also while RoutesUnguarded keeps it from being used.
	GuardedDomain string
	// Wildcard is whether one route serves all hosts. LoadBalancer is whether that Service runs, also beside routes.
	Wildcard, LoadBalancer bool
	// NoRelay says why a wildcard route leaves callers with a certificate without a way in. That is no fault.
	NoRelay string
	// IngressClass is the one in use. ClassProblem says why nothing may serve it.
	IngressClass, ClassProblem string
	GatewayClass               platform.GatewayClass

	// ServiceCA is whether OpenShift issues the proxy's serving certificate.
	ServiceCA bool
	// SignIn is how browsers sign in, or empty; SignInProblem then says what to set.
	SignIn, SignInProblem string
	// Drain and OutageGrace are the proxy's.
	Drain, OutageGrace time.Duration
}

// ProxyNames names the objects of the Shared proxy.
func (e Entrance) ProxyNames() names.Policy { return names.Policy(e.ProxyPolicy.Name) }

// HasSharedProxy reports whether the clusters are served by a Shared proxy, of this policy or another. s may be nil.
func (s *Settings) HasSharedProxy() bool { return s != nil && s.Shared && s.ProxyProblem == "" }

// RunsSharedProxy reports whether that proxy is this policy's own.
func (s *Settings) RunsSharedProxy() bool { return s.HasSharedProxy() && s.Spec.ProxyFrom == "" }

// URLOf returns the address of an exposed host.
func (s *Settings) URLOf(host string) string { return proxyconfig.Origin(host, s.PublicPort()) }

// RelayURL is a cluster's address for ray.init with a certificate, from outside.
func (s *Settings) RelayURL(cluster names.Cluster) string {
	_, port := PublicPorts(s.Spec.Exposure)
	return fmt.Sprintf("ray://%s:%d", cluster.ClientHost(s.Domain), port)
}

// PublicPort is the port in the URLs that browsers use, or is empty for 443.
func (s *Settings) PublicPort() string {
	if port, _ := PublicPorts(s.Spec.Exposure); s.Exposed() && port != defaultPublicPort {
		return strconv.Itoa(int(port))
	}
	return ""
}

// UseProxyOf takes the entrance of the policy that proxyFrom names. provider is nil if there is none.
func (s *Settings) UseProxyOf(provider *Settings) {
	if problem := whyNoProxy(provider); problem != "" {
		problem = fmt.Sprintf("The policy %s, which proxyFrom names, %s. "+
			"Nothing is served until an admin names a policy with a Shared proxy of its own.", s.Spec.ProxyFrom, problem)
		s.Entrance = Entrance{ProxyPolicy: s.RayGuardPolicy, ProxyProblem: problem, SignInProblem: problem, Exposure: v1alpha1.ExposureNone}
		return
	}
	s.Entrance = provider.Entrance
	s.Spec.Exposure = provider.Spec.Exposure
	// The relay's port is the provider's, so a narrower list of peers would not hold there.
	peers := s.Spec.Network.Peers.Client
	peersDiffer := peers != nil && !reflect.DeepEqual(peers, provider.Spec.Network.Peers.Client)
	switch {
	case !s.Client:
		s.ClientProblem = ""
	case !provider.Client || peersDiffer:
		s.NoRelay = "ray:// with a client certificate works from outside only if the policy " + provider.Name +
			", whose proxy this one uses, has client.expose and the same network.peers.client."
	}
}

func whyNoProxy(provider *Settings) string {
	switch {
	case provider == nil:
		return "does not exist"
	case provider.Spec.ProxyFrom != "":
		return "has a proxyFrom itself"
	case !provider.Shared:
		return "has no Shared proxy"
	default:
		return ""
	}
}

// checkProxyFrom finds the fields that only the policy which runs a proxy can set. They have no effect.
func checkProxyFrom(spec *v1alpha1.RayGuardPolicySpec, root *field.Path) (found field.ErrorList) {
	if spec.ProxyFrom == "" {
		return nil
	}
	exposure := spec.Exposure
	dashboard := spec.Dashboard
	dashboardPort, clientPort := PublicPorts(exposure)
	hasOwnType := cmp.Or(exposure.Type, v1alpha1.ExposureAuto) != v1alpha1.ExposureAuto
	hasOwnPorts := dashboardPort != defaultPublicPort || clientPort != defaultPublicPort
	schemaDefaults := v1alpha1.Exposure{Type: exposure.Type, DashboardPort: exposure.DashboardPort, ClientPort: exposure.ClientPort}
	for path, isSet := range map[string]bool{
		"exposure":                    hasOwnType || hasOwnPorts || !equality.Semantic.DeepEqual(exposure, schemaDefaults),
		"dashboard.proxy":             dashboard.Proxy == v1alpha1.ProxyDedicated,
		"dashboard.oidc":              dashboard.OIDC != nil,
		"dashboard.drainSeconds":      dashboard.DrainSeconds != nil,
		"dashboard.apiOutageGrace":    dashboard.APIOutageGrace != nil,
		"dashboard.resources":         dashboard.Resources != nil,
		"dashboard.labels":            len(dashboard.Labels) > 0,
		"dashboard.annotations":       len(dashboard.Annotations) > 0,
		"dashboard.priorityClassName": dashboard.PriorityClassName != "",
		"dashboard.nodeSelector":      len(dashboard.NodeSelector) > 0,
		"dashboard.tolerations":       len(dashboard.Tolerations) > 0,
		"history.archive":             spec.History.Archive != v1alpha1.Archive{},
		"network.peers.proxy":         spec.Network.Peers.Proxy != nil,
	} {
		if isSet {
			found = append(found, field.Forbidden(root.Child(path), path+" comes from the policy that proxyFrom names; remove one of the two"))
		}
	}
	spec.Exposure = v1alpha1.Exposure{}
	spec.Dashboard.Proxy = v1alpha1.ProxyShared
	return found
}
