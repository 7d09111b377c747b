package proxy

import (
	"slices"
	"strings"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/pki"
	"github.com/rayguard/rayguard/internal/proxyconfig"
)

// dedicatedDirectory has one backend under several names.
type dedicatedDirectory struct {
	hosts     []string
	relayHost string
	backend   Backend
	rayToken  *mountedFile
}

func newDedicatedDirectory(config proxyconfig.Config) Directory {
	namespace, name, _ := strings.Cut(config.Cluster, "/")
	backend := dashboardOf(namespace, name, config.Owner)
	backend.Address, backend.TLS = config.Upstream, config.UpstreamTLS
	cert, ca, key := mounted(config, proxyconfig.IdentityCertFile), mounted(config, proxyconfig.ClusterCAFile), mounted(config, proxyconfig.IdentityKeyFile)
	backend.Client = ClientPort{Served: config.ClientUpstream != "", Address: config.ClientUpstream, TLS: config.ClientTLS, Identity: func() (pki.Identity, []byte) {
		return pki.Identity{Cert: cert.read(), CA: ca.read()}, []byte(key.read())
	}}
	return dedicatedDirectory{slices.Sorted(slices.Values(config.Hosts)), config.RelayHost, backend, mounted(config, proxyconfig.RayTokenFile)}
}

func (d dedicatedDirectory) Lookup(host string) (Backend, bool) {
	d.backend.RayToken = strings.TrimSpace(d.rayToken.read())
	return d.backend, slices.Contains(d.hosts, host)
}

func (d dedicatedDirectory) Hosts() []string { return d.hosts }

func (d dedicatedDirectory) LookupTarget(names.Target) (Backend, bool) { return Backend{}, false }

func (d dedicatedDirectory) LookupApp(names.Target, string) (Backend, bool) { return Backend{}, false }

func (d dedicatedDirectory) LookupRelay(host string) (Backend, bool) {
	return d.backend, host != "" && host == d.relayHost
}
