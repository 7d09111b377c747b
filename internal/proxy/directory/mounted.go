package directory

import (
	"os"
	"path/filepath"
	"sync"
	"time"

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
