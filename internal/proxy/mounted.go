package proxy

import (
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rayguard/rayguard/internal/proxyconfig"
)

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
