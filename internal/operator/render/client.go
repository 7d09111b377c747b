package render

import (
	"cmp"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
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
		return "ray://" + hostPort(c.relayHost(), cmp.Or(c.Settings.Spec.Exposure.ClientPort, httpsPort))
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

func (c Cluster) clientSpec() proxyconfig.ClientSpec {
	if !c.proxiesClient() {
		return proxyconfig.ClientSpec{}
	}
	return proxyconfig.ClientSpec{Port: c.Ports.Client, TLS: c.Encryption.HeadUsesOurTLS(), RelayHost: c.relayHost()}
}

// ClientService leads a Dedicated proxy to those of the head's ports that KubeRay's Service lacks. Where there are none, it is nil.
func (c Cluster) ClientService() client.Object {
	var ports []corev1.ServicePort
	port := c.Ports.Client
	if !rayspec.HeadServiceHas(&c.Ray.Spec, port) && c.proxiesClient() {
		ports = append(ports, corev1.ServicePort{Name: rayspec.ClientPortName, Port: port, TargetPort: intstr.FromInt32(port)})
	}
	if c.dashboardTLS() && c.WantsDashboard() {
		ports = append(ports, corev1.ServicePort{
			Name:       dashboardTLSPortName,
			Port:       names.DashboardTLSPort,
			TargetPort: intstr.FromInt32(names.DashboardTLSPort),
		})
	}
	if ports == nil || c.UsesSharedProxy() {
		return nil
	}
	head := map[string]string{names.LabelRayCluster: c.Ray.Name, names.LabelRayNodeType: names.NodeHead}
	return clusterIPService(c.meta(c.names().Client()), head, ports...)
}

func (c Cluster) clientUpstream() string {
	if !c.proxiesClient() {
		return ""
	}
	service := rayspec.HeadService(c.Ray)
	port := c.Ports.Client
	if !rayspec.HeadServiceHas(&c.Ray.Spec, port) {
		service = c.names().Client()
	}
	return hostPort(names.ServiceHost(service, c.Ray.Namespace), port)
}

// ClientRoute returns the passthrough route to the proxy's relay, or nil. A route can lead only to a Service in its own namespace.
func (c Cluster) ClientRoute() client.Object {
	if !c.WantsRelay() || c.Settings.HasFrontDoor() {
		return nil
	}
	proxy := c.Proxy()
	meta := c.meta(c.names().ClientRoute())
	if c.UsesSharedProxy() {
		meta = c.outsideMeta(proxy.Namespace, c.names().ClientLabel())
	}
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
