package proxy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rayguard/rayguard/internal/proxyconfig"
)

// Target is the cluster behind one host name.
type Target struct {
	Namespace, Name, UID string
	// Owner is rayjobs/NAME or rayservices/NAME. Rights on it count for the cluster.
	Owner string
	// Upstream is the dashboard's HOST:PORT, or empty while there is no head.
	Upstream  string
	Suspended bool
	// RayToken is what Ray's own token mode demands.
	RayToken string
}

func (t Target) cluster() string { return t.Namespace + "/" + t.Name }

// Directory finds the cluster behind a host name.
type Directory func(host string) (Target, bool)

func dedicatedDirectory(config proxyconfig.Config) Directory {
	namespace, name, _ := strings.Cut(config.Cluster, "/")
	rayToken := &mountedFile{path: filepath.Join(config.SecretsDir, proxyconfig.RayTokenFile)}
	return func(host string) (Target, bool) {
		return Target{
			Namespace: namespace, Name: name, Owner: config.Owner, Upstream: config.Upstream,
			RayToken: strings.TrimSpace(rayToken.read()),
		}, slices.Contains(config.Hosts, host)
	}
}

// mountedFile follows a file that the kubelet may add or replace. A missing one reads as empty.
type mountedFile struct {
	path    string
	mu      sync.Mutex
	content string
	readAt  time.Time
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
