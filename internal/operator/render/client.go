package render

import (
	routev1 "github.com/openshift/api/route/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// WantsClient reports whether callers with a certificate are to have a way in.
func (c Cluster) WantsClient() bool { return c.Settings.Client && c.Encryption.Certified }

// WantsRelay reports whether a passthrough route is to lead to the proxy.
func (c Cluster) WantsRelay() bool {
	isReachable := !c.Settings.HasFrontDoor() || c.UsesSharedProxy() // A front door leads only to the Shared proxy.
	return c.WantsClient() && c.Settings.Relays() && isReachable && !rayspec.FromCodeFlare(c.Ray)
}

// proxiesClient is false for a head with certificates of its own, since the proxy has none that it accepts.
func (c Cluster) proxiesClient() bool {
	return c.WantsProxy() && (c.Encryption.InUse || c.Encryption.Verdict == encryption.Plain)
}

func (c Cluster) relayHost() string {
	if !c.WantsRelay() {
		return ""
	}
	return c.names().ClientHost(c.Settings.Domain)
}

// ClientURL is the address for ray.init with a certificate.
func (c Cluster) ClientURL() string {
	if c.WantsRelay() {
		return c.Settings.RelayURL(c.names())
	}
	return "ray://" + hostPort(names.ServiceHost(rayspec.HeadService(c.Ray), c.Ray.Namespace), c.Ports.Client)
}

// Identity certifies the proxy's key with the cluster's CA. It names the client host also before
// that is routed, since a mounted file follows its Secret only after a minute or so.
func (c Cluster) Identity(ca *pki.Authority, keyPEM []byte) (pki.Identity, error) {
	if ca == nil || keyPEM == nil { // A Shared proxy gets its key from the policy's reconciler.
		return pki.Identity{}, nil
	}
	var hosts []string
	if c.Settings.Exposed() {
		hosts = []string{c.names().ClientHost(c.Settings.Domain)}
	}
	return ca.Identity(keyPEM, hosts)
}

// ClientRoute returns the passthrough route to the proxy's relay, or nil. A route can lead only to a Service in its own namespace.
func (c Cluster) ClientRoute() client.Object {
	if !c.WantsRelay() || c.Settings.HasFrontDoor() {
		return nil
	}
	proxy := c.Proxy()
	meta := proxy.clientRouteMeta(c)
	switch c.Settings.Exposure {
	case v1alpha1.ExposureRoute:
		passthrough := routev1.TLSConfig{Termination: routev1.TLSTerminationPassthrough}
		return proxy.openShiftRoute(meta, c.relayHost(), rayspec.ClientPortName, passthrough)
	case v1alpha1.ExposureIngress:
		return proxy.clientIngress(meta, c.relayHost())
	default:
		return proxy.tlsRoute(meta, c.relayHost())
	}
}
