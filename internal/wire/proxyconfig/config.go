// Package proxyconfig is the contract between the operator and `rayguard
// proxy`: its command line, and how a Shared proxy's sites are written and read.
package proxyconfig

import (
	"encoding/json"
	"errors"
	"flag"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/secrets/pki"
)

// Ports and files of a proxy pod.
//
//nolint:gosec // Names of files, not their content.
const (
	Port      = 8443
	AdminPort = 9443
	RelayPort = 10001
	// PublicPort takes the connections of a load balancer.
	PublicPort = 8444

	CookieKeyFile    = "cookie.key"
	RayTokenFile     = "ray-token"
	ClientSecretFile = "oidc-client-secret"
	OIDCCAFile       = "oidc-ca.crt"
	HTTPProxyCAFile  = "http-proxy-ca.crt"
	// These are from the Secret of history.archive.
	ArchiveKeyIDFile = "AWS_ACCESS_KEY_ID"
	ArchiveKeyFile   = "AWS_SECRET_ACCESS_KEY"
	ArchiveCAFile    = "archive-ca.crt"
	// These are the admin's certificate for PublicPort.
	PublicCertFile = "public.crt"
	PublicKeyFile  = "public.key"
	// These are a proxy's key for all heads, and a Dedicated proxy's pki.Identity.
	IdentityKeyFile  = "identity.key"
	IdentityCertFile = "identity.crt"
	ClusterCAFile    = "cluster-ca.crt"
)

// What callers know of a proxy.
const (
	SignInPath   = "/.rayguard/sign-in"
	CallbackPath = "/.rayguard/callback"
	// HealthPath answers anyone under any host name, for load balancers.
	HealthPath = "/.rayguard/healthz"
	// TunnelPath takes ray:// as a WebSocket.
	TunnelPath = "/.rayguard/client"
	// RenewPath takes a fresh credential for its user's open streams.
	RenewPath = "/.rayguard/renew"
	// InternalPrefix, followed by NAMESPACE/NAME, leads to a cluster under a Shared proxy's own Service name.
	InternalPrefix = "/clusters/"
	// ParentPrefix, followed by NAMESPACE/RESOURCE/NAME, does the same for the active cluster of a RayJob or RayService.
	ParentPrefix = "/owners/"
	// AppsPrefix, followed by a name, leads from a dashboard's address to a published port. By itself it lists the names.
	AppsPrefix = "/.rayguard/apps/"
	// HeaderResult holds the proxy's decision, and so tells its answers from a router's.
	HeaderResult = "Rayguard-Result"
)

// DefaultShutdownTimeout is the default of the policy's dashboard.drainSeconds.
const DefaultShutdownTimeout = 30 * time.Second

// SessionLifetime is the longest that a browser's session lasts, and so how long a revocation must be kept.
const SessionLifetime = 8 * time.Hour

// Ways for a browser to sign in.
const (
	SignInOpenShift = "openshift"
	SignInOIDC      = "oidc"
)

// Config is what a proxy is told on its command line.
type Config struct {
	Listen, AdminListen string `json:",omitzero"`
	// RelayListen is empty where no passthrough route leads to the proxy.
	RelayListen string `json:",omitzero"`
	// PublicListen is empty where no load balancer does. With PublicRelay, it also takes the relay's callers.
	PublicListen string `json:",omitzero"`
	PublicRelay  bool   `json:",omitzero"`
	// SecretsDir holds tls.crt, tls.key and the files named above.
	SecretsDir string `json:",omitzero"`
	// After SIGTERM, connections are accepted for Drain. Open answers then have ShutdownTimeout to end.
	Drain, ShutdownTimeout time.Duration `json:",omitzero"`
	// SignOutURL is the platform's own sign-out, or is empty.
	SignOutURL string `json:",omitzero"`
	// OutageGrace mirrors the policy's dashboard.apiOutageGrace.
	OutageGrace time.Duration  `json:",omitzero"`
	TLS         pki.TLSProfile `json:",omitzero"`
	// MemoryLimit is the container's, in bytes, or 0 for none. The limits on connections and requests follow from it.
	MemoryLimit int64 `json:",omitzero"`

	// Hosts are those of a Dedicated proxy's dashboard, or the names of a Shared proxy's Service.
	Hosts []string `json:",omitzero"`

	// A Dedicated proxy serves one cluster. An upstream is empty for a port that is not served.
	Cluster, Parent, Upstream           string `json:",omitzero"`
	ClientUpstream, RelayHost           string `json:",omitzero"`
	UpstreamTLS, ClientTLS, HideSecrets bool   `json:",omitzero"`

	// A Shared proxy serves the RayGuardSites in Namespace that carry its Name.
	Name, Namespace string `json:",omitzero"`
	// HomeHost is empty for a proxy without a home page.
	HomeHost string `json:",omitzero"`
	// LogsURL is for the RayJobs that have no site.
	LogsURL string           `json:",omitzero"`
	Archive v1alpha1.Archive `json:",omitzero"`

	SignIn string `json:",omitzero"`
	// PublicPort is the port in the URLs that browsers use.
	PublicPort string `json:",omitzero"`
	// CallbackHost receives the provider's redirect.
	CallbackHost string        `json:",omitzero"`
	ClientID     string        `json:",omitzero"`
	OIDC         v1alpha1.OIDC `json:",omitzero"`
}

// Origin is how a browser writes the origin of host.
func Origin(host, publicPort string) string {
	if publicPort == "" || publicPort == "443" {
		return "https://" + host
	}
	return "https://" + host + ":" + publicPort
}

// HeaderCallerIsPrivate is in the answer to SelfTestIdentity. It says whether the proxy sees the caller at a private address.
const HeaderCallerIsPrivate = "Rayguard-Caller-Is-Private"

// Args returns the command line that Parse turns back into c.
func (c Config) Args() []string {
	encoded, _ := json.Marshal(c) //nolint:errchkjson // It holds only plain values.
	return []string{"--config=" + string(encoded)}
}

// Parse reads a command line. The operator writes it, from the policy.
func Parse(args []string) (c Config, err error) {
	flags := flag.NewFlagSet("rayguard proxy", flag.ContinueOnError)
	flags.Func("config", "what to serve, in JSON, as the operator writes it", func(text string) error {
		return yaml.UnmarshalStrict([]byte(text), &c)
	})
	if err := flags.Parse(args); err != nil {
		return c, err
	}
	if c.Name == "" && c.Cluster == "" {
		return c, errors.New("--config names nothing to serve: let the operator start the proxy, by a RayGuardPolicy")
	}
	return c, nil
}
