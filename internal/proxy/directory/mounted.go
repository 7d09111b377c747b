package directory

import (
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rayguard/rayguard/internal/secrets/seal"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// File follows a file that the kubelet may add or replace. A missing one reads as empty.
type File struct {
	path    string
	mu      sync.Mutex
	content string
	readAt  time.Time
}

// Mounted returns a file of the proxy's Secrets.
func Mounted(config proxyconfig.Config, name string) *File {
	return &File{path: filepath.Join(config.SecretsDir, name)}
}

// MountedBox returns what seals and opens with the proxy's current key.
func MountedBox(config proxyconfig.Config) func() (*seal.Box, error) {
	key := Mounted(config, proxyconfig.CookieKeyFile)
	return func() (*seal.Box, error) { return seal.New([]byte(key.Read())) }
}

// Read returns its content of at most a second ago.
func (f *File) Read() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.readAt) > time.Second {
		content, _ := os.ReadFile(f.path)
		f.content = string(content)
		f.readAt = time.Now()
	}
	return f.content
}
