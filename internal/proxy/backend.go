package proxy

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rayguard/rayguard/internal/pki"
	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/webguard"
)

// Backend is what the proxy serves under one host name: whose it is, the right that it takes, and how to talk to it.
type Backend struct {
	Namespace, Name string
	// UID is empty under a Dedicated proxy, whose keys already tell a cluster from its predecessor.
	UID       string
	Suspended bool

	Right Right
	// Address is HOST:PORT, or empty while there is no head.
	Address string
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// Headers lists the request headers that pass.
	Headers webguard.Headers
	// RayToken is sent along where Ray's own token mode demands it.
	RayToken string

	Client ClientPort
}

// ClientPort is the head's port for ray://.
type ClientPort struct {
	// Served is false for a head with certificates of its own.
	Served bool
	// Address is HOST:PORT, or empty while there is no head.
	Address string
	TLS     bool
	// Identity returns the proxy's certificate for this cluster, and its key.
	Identity func() (pki.Identity, []byte)
}

// Right is a subresource in the group ray.io. A caller needs it on any one of Objects, which are written as RESOURCE/NAME.
type Right struct {
	Subresource string
	Objects     []string
}

// dashboardHeaders is all that Ray's dashboard gets. A list of what may pass keeps out every
// credential and every forwarding or identity header, also those that we do not know.
var dashboardHeaders = webguard.NewHeaders(`
	Accept Accept-Encoding Accept-Language Cache-Control Pragma Range Te Expect Connection Upgrade
	Content-Type Content-Length Content-Encoding If-Match If-None-Match If-Modified-Since If-Range
	Sec-Websocket-Key Sec-Websocket-Version Sec-Websocket-Extensions Traceparent Tracestate
	` + /* Ray's own guard against browsers reads these: */ `
	Origin Referer User-Agent Sec-Fetch-Site Sec-Fetch-Mode Sec-Fetch-Dest Sec-Fetch-User
	Access-Control-Request-Method Access-Control-Request-Headers`)

// dashboardOf returns a cluster's dashboard, without its address. owner is rayjobs/NAME, rayservices/NAME or empty.
func dashboardOf(namespace, name, owner string) Backend {
	right := Right{Subresource: "dashboard", Objects: strings.Fields("rayclusters/" + name + " " + owner)}
	return Backend{Namespace: namespace, Name: name, Right: right, Headers: dashboardHeaders}
}

func (b Backend) cluster() string { return b.Namespace + "/" + b.Name }

// Directory holds a proxy's backends by host name.
type Directory interface {
	Lookup(host string) (Backend, bool)
	// Hosts lists, sorted, the names that Lookup knows.
	Hosts() []string
	// LookupCluster takes NAMESPACE/NAME, and LookupRelay the host name of a passthrough route.
	LookupCluster(cluster string) (Backend, bool)
	LookupRelay(host string) (Backend, bool)
}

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
	backend.Address = config.Upstream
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

func (d dedicatedDirectory) LookupCluster(string) (Backend, bool) { return Backend{}, false }

func (d dedicatedDirectory) LookupRelay(host string) (Backend, bool) {
	return d.backend, host != "" && host == d.relayHost
}

// mountedFile follows a file that the kubelet may add or replace. A missing one reads as empty.
type mountedFile struct {
	path    string
	mu      sync.Mutex
	content string
	readAt  time.Time
}

func mounted(config proxyconfig.Config, name string) *mountedFile {
	return &mountedFile{path: filepath.Join(config.SecretsDir, name)}
}

func (f *mountedFile) read() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.readAt) > time.Second {
		content, _ := os.ReadFile(f.path)
		f.content, f.readAt = string(content), time.Now()
	}
	return f.content
}
