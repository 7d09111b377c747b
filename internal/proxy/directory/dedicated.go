package directory

import (
	"slices"
	"strings"

	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// dedicatedDirectory has one backend under several names.
type dedicatedDirectory struct {
	hosts     []string
	relayHost string
	backend   Backend
	rayToken  *File
}

// NewDedicated returns the directory of a proxy that serves one cluster.
func NewDedicated(config proxyconfig.Config) Directory {
	namespace, name, _ := strings.Cut(config.Cluster, "/")
	backend := DashboardOf(namespace, name, config.Parent)
	backend.Address = config.Upstream
	backend.TLS = config.UpstreamTLS
	backend.ShowsSecrets = !config.HideSecrets
	cert := Mounted(config, proxyconfig.IdentityCertFile)
	ca := Mounted(config, proxyconfig.ClusterCAFile)
	key := Mounted(config, proxyconfig.IdentityKeyFile)
	backend.Client = ClientPort{
		Served:  config.ClientUpstream != "",
		Address: config.ClientUpstream,
		TLS:     config.ClientTLS,
		Identity: func() (pki.Identity, []byte) {
			return pki.Identity{Cert: cert.Read(), CA: ca.Read()}, []byte(key.Read())
		},
	}
	return dedicatedDirectory{
		hosts:     config.Hosts,
		relayHost: config.RelayHost,
		backend:   backend,
		rayToken:  Mounted(config, proxyconfig.RayTokenFile),
	}
}

func (d dedicatedDirectory) Lookup(host string) (Backend, bool) {
	return d.current(), slices.Contains(d.hosts, host)
}

func (d dedicatedDirectory) current() Backend {
	d.backend.RayToken = strings.TrimSpace(d.rayToken.Read())
	return d.backend
}

func (d dedicatedDirectory) LookupTarget(names.Target) (Backend, bool) { return Backend{}, false }

func (d dedicatedDirectory) LookupApp(names.Target, string) (Backend, bool) { return Backend{}, false }

func (d dedicatedDirectory) LookupRelay(host string) (Backend, bool) {
	return d.current(), host != "" && host == d.relayHost
}
