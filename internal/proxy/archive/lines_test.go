package archive

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// flakyBucket hangs until it is released, and then fails until it works. tests/integration has a real one.
type flakyBucket struct {
	reached  func()
	released chan struct{}
	works    atomic.Bool
	last     atomic.Value
}

func (b *flakyBucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.reached()
	<-b.released
	file, _ := io.ReadAll(r.Body)
	switch {
	case !b.works.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.Method != http.MethodPut:
		_, _ = io.WriteString(w, "<LocationConstraint/>")
	default:
		b.last.Store(string(file))
	}
}

func droppedAndFailing(t *testing.T, registry prometheus.Gatherer) string {
	families, err := registry.Gather()
	assert.NilError(t, err)
	return fmt.Sprint(families[0].GetMetric()[0].GetCounter().GetValue(), families[1].GetMetric()[0].GetGauge().GetValue())
}

func TestOutageDelaysNoLineAndSaysWhatItDropped(t *testing.T) {
	reached := make(chan struct{})
	flaky := &flakyBucket{reached: sync.OnceFunc(func() { close(reached) }), released: make(chan struct{})}
	server := httptest.NewServer(flaky)
	defer server.Close()
	config := proxyconfig.Config{SecretsDir: t.TempDir(), Archive: v1alpha1.Archive{Endpoint: server.URL, Bucket: "history", SecretName: "key"}}
	for _, name := range []string{proxyconfig.ArchiveKeyIDFile, proxyconfig.ArchiveKeyFile} {
		assert.NilError(t, os.WriteFile(filepath.Join(config.SecretsDir, name), []byte("any"), 0o600))
	}
	bucket, err := Open(config)
	assert.NilError(t, err)
	registry := prometheus.NewRegistry()
	archive := New(bucket, registry)
	line := []byte(strings.Repeat("x", 1023) + "\n")

	_, _ = archive.Audit.Write(line)
	var flushing sync.WaitGroup
	flushing.Go(func() { archive.Flush(t.Context()) })
	<-reached
	for range limits.ArchiveBytes/len(line) + 6 {
		_, _ = archive.Audit.Write(line)
	}
	close(flaky.released)
	flushing.Wait()
	assert.Check(t, is.Len(archive.Audit.pending, limits.ArchiveBytes))
	assert.Check(t, is.Equal(droppedAndFailing(t, registry), "7 1"))

	flaky.works.Store(true)
	archive.Flush(t.Context())
	assert.Check(t, len(flaky.last.Load().(string)) >= limits.ArchiveBytes)
	archive.Flush(t.Context())
	assert.Check(t, is.Contains(flaky.last.Load(), `"msg":"lines were dropped from the archive","kind":"audit","count":7`))
	assert.Check(t, is.Equal(droppedAndFailing(t, registry), "7 0"))
}
