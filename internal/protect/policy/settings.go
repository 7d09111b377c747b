package policy

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// DefaultValidity is the life of a CA unless the policy says otherwise.
const DefaultValidity = 87600 * time.Hour

const defaultRoutesPerNamespace = 500

const defaultKeyLifetime = 2160 * time.Hour

// The record's defaults, which also hold where no policy applies any more.
const (
	defaultKeepFor = 720 * time.Hour
	defaultRuns    = 1000
)

// Settings is a policy without its faulty parts, with its defaults filled in and Auto resolved.
type Settings struct {
	*v1alpha1.RayGuardPolicy
	Faults Faults
	APIs   platform.APIs

	Entrance

	Dashboard, Shared, HideSecrets, Client, TLS, Network, CreateAccount bool

	RoutesPerNamespace int
	// SignOutURL is OpenShift's own sign-out, or is empty.
	SignOutURL string

	// KeyLifetime is the longest that a key may last. It is zero where keys are off.
	KeyLifetime time.Duration

	// Admission has every rule set.
	Admission v1alpha1.Admission

	TLSProfile pki.TLSProfile
	HTTPProxy  platform.HTTPProxy
	// Installation is nil where it is not known.
	Installation *metav1.OwnerReference
}

// Resolve works out what a policy means on a platform. For a policy with proxyFrom, UseProxyOf must follow.
func Resolve(policy *v1alpha1.RayGuardPolicy, facts platform.Facts) *Settings {
	policy, faults := Check(policy)
	spec := &policy.Spec
	s := &Settings{
		RayGuardPolicy:     policy,
		Faults:             faults,
		APIs:               facts.APIs,
		Dashboard:          ptr.Deref(spec.Dashboard.Enabled, true),
		Client:             ptr.Deref(spec.Client.Expose, false),
		HideSecrets:        ptr.Deref(spec.Dashboard.HideSecrets, true),
		TLS:                ptr.Deref(spec.TLS.Enabled, true),
		Network:            ptr.Deref(spec.Network.Enabled, true),
		CreateAccount:      ptr.Deref(spec.Autoscaler.CreateServiceAccount, true),
		RoutesPerNamespace: int(ptr.Deref(spec.Dashboard.RoutesPerNamespace, defaultRoutesPerNamespace)),
		TLSProfile:         facts.TLS,
		HTTPProxy:          facts.HTTPProxy,
		SignOutURL:         facts.SignOutURL,
		Installation:       facts.Installation,
		Admission: v1alpha1.Admission{
			EnableIngress: cmp.Or(spec.Admission.EnableIngress, v1alpha1.AdmissionRefuse),
			TLSOff:        cmp.Or(spec.Admission.TLSOff, v1alpha1.AdmissionRefuse),
			OwnTLS:        cmp.Or(spec.Admission.OwnTLS, v1alpha1.AdmissionAllow),
			HostNetwork:   cmp.Or(spec.Admission.HostNetwork, v1alpha1.AdmissionWarn),
			OpenPorts:     cmp.Or(spec.Admission.OpenPorts, v1alpha1.AdmissionAllow),
			NoRayToken:    cmp.Or(spec.Admission.NoRayToken, v1alpha1.AdmissionAuto),
		},
	}
	s.Shared = s.Dashboard && spec.Dashboard.Proxy != v1alpha1.ProxyDedicated
	s.OutageGrace = ptr.Deref(spec.Dashboard.APIOutageGrace, metav1.Duration{}).Duration
	if s.Dashboard {
		s.KeyLifetime = ptr.Deref(spec.Keys.MaxLifetime, metav1.Duration{Duration: defaultKeyLifetime}).Duration
	}
	s.Drain = proxyconfig.DefaultShutdownTimeout
	if seconds := spec.Dashboard.DrainSeconds; seconds != nil {
		s.Drain = time.Duration(*seconds) * time.Second
	}
	s.ProxyPolicy = policy
	s.resolveExposure(facts)
	// An unexposed Shared proxy needs a wildcard name, which service-ca does not give.
	s.ServiceCA = facts.Routes && (s.Exposure == v1alpha1.ExposureRoute || (!s.Exposed() && !s.Shared))
	s.resolveSignIn(facts)
	return s
}

// Exposed reports whether clusters get routes and host names.
func (s *Settings) Exposed() bool { return s.Exposure != v1alpha1.ExposureNone }

// OffersTLS reports whether a policy asks for certificates. s is nil where no policy applies.
func (s *Settings) OffersTLS() bool { return s != nil && s.TLS }

// CAValidity is the life of a cluster's CA. s may be nil.
func (s *Settings) CAValidity() time.Duration {
	if s == nil || s.Spec.TLS.Validity == nil {
		return DefaultValidity
	}
	return s.Spec.TLS.Validity.Duration
}

// Retention says for how long a namespace keeps how many RayRuns. s may be nil.
func (s *Settings) Retention() (keepFor time.Duration, count int) {
	if s == nil {
		return defaultKeepFor, defaultRuns
	}
	return ptr.Deref(s.Spec.History.KeepFor, metav1.Duration{Duration: defaultKeepFor}).Duration, int(ptr.Deref(s.Spec.History.MaxPerNamespace, defaultRuns))
}

// Records reports whether new runs get a RayRun. s may be nil.
func (s *Settings) Records() bool {
	keepFor, _ := s.Retention()
	return s != nil && keepFor > 0
}

// Archives reports whether the Shared proxy writes to a bucket.
func (s *Settings) Archives() bool {
	return s.HasSharedProxy() && s.ProxyPolicy.Spec.History.Archive.Bucket != ""
}

// DashboardTLS reports whether a new head with a certificate gets the sidecar for its dashboard.
func (s *Settings) DashboardTLS() bool {
	return s.TLS && s.Dashboard && ptr.Deref(s.Spec.TLS.Dashboard, true)
}

// TokenTurnedOffBy names the field for which new clusters get no token of Ray's, or is empty.
func (s *Settings) TokenTurnedOffBy() string {
	switch {
	case !ptr.Deref(s.Spec.RayToken.Enabled, true):
		return "rayToken.enabled"
	case s.Spec.Network.TrustNamespace:
		return "network.trustNamespace"
	case len(s.Spec.Network.Peers.Dashboard) > 0:
		return "network.peers.dashboard"
	default:
		return ""
	}
}

// AddsRayToken reports whether new clusters get Ray's token mode, where they can have it.
func (s *Settings) AddsRayToken() bool { return s.TokenTurnedOffBy() == "" }

// KubeRayNeedsToken reports whether KubeRay may call only heads that demand Ray's token.
func (s *Settings) KubeRayNeedsToken() bool {
	return s.Admission.NoRayToken == v1alpha1.AdmissionAuto || s.Admission.NoRayToken == v1alpha1.AdmissionRefuse
}

// LimitsEgress reports whether Ray's pods may reach only what the policy lists.
func (s *Settings) LimitsEgress() bool { return s.Network && s.Spec.Network.Egress != nil }

// WithoutRefusedPorts returns what the policy lets a cluster's owner have.
func (s *Settings) WithoutRefusedPorts(asked rayspec.OwnerOptions) rayspec.OwnerOptions {
	if s.Admission.OpenPorts == v1alpha1.AdmissionRefuse {
		asked.NamespacePorts = nil
		asked.MetricsPorts = nil
		asked.PublicPorts = nil
		asked.Trusted = nil
	}
	return asked
}

var monitoringNamespaces = []string{
	"gke-gmp-system",
	"gmp-system",
	"kube-prometheus-stack",
	"monitoring",
	"openshift-monitoring",
	"openshift-user-workload-monitoring",
	"prometheus-system",
}

// MetricsPeers returns who may reach the metrics ports.
func (s *Settings) MetricsPeers() v1alpha1.PeerList {
	if chosen := s.Spec.Network.Peers.Metrics; chosen != nil {
		return chosen
	}
	return v1alpha1.PeerList{{NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: monitoringNamespaces},
	}}}}
}

func (s *Settings) resolveSignIn(facts platform.Facts) {
	switch {
	case !s.Dashboard || !s.Exposed():
		s.SignInProblem = "No dashboard is exposed. Set exposure.domain and keep dashboard.enabled; until then, use kubectl rayguard dashboard."
	case len(s.Faults.SignIn) > 0:
		s.SignInProblem = "Correct dashboard.oidc, as the condition Ready says. Tokens work already."
	case s.Shared && s.Spec.Dashboard.OIDC != nil:
		s.SignIn = proxyconfig.SignInOIDC
	case s.Exposure == v1alpha1.ExposureRoute && facts.OAuth:
		s.SignIn = proxyconfig.SignInOpenShift
	default:
		s.SignInProblem = "Without OpenShift's OAuth server and Routes, browsers need OpenID Connect: " +
			"fill in dashboard.oidc, which needs the Shared proxy. Tokens work already."
	}
}
