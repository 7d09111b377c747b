package proxy

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxyconfig"
)

func TestPodThatRefusesTheConnectionCostsNoRequest(t *testing.T) {
	pod := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	defer pod.Close()
	transport := anyEndpoint{newAppTransport(), []string{"127.0.0.1:0", pod.Listener.Addr().String()}}
	for range 20 {
		body, writer := io.Pipe()
		go func() { _, _ = io.WriteString(writer, "prompt"); _ = writer.Close() }()
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://app/", body)
		response, err := transport.RoundTrip(request)
		assert.NilError(t, err)
		echo, _ := io.ReadAll(response.Body)
		assert.NilError(t, response.Body.Close())
		assert.Equal(t, string(echo), "prompt")
	}
}

func TestApplicationsOutnumberADashboardButLeaveItRoom(t *testing.T) {
	slots, count := newSlots(1024*openRequestCost, true), 0
	for slots.acquire(directory.Backend{Namespace: "a", Name: "model", App: &directory.App{}}, 1) {
		count++
	}
	assert.Equal(t, count, 496)
	assert.Assert(t, slots.acquire(directory.Backend{Namespace: "a", Name: "model"}, 1))
}

func FuzzInternalPath(f *testing.F) {
	for _, seed := range []string{"/clusters/a/b/c", "/owners/a/rayjobs/b/", "/owners//clusters/a/b/", "/clusters/a", "/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, path string) {
		target, rest := proxyconfig.CutInternalPath(path)
		again, restAgain := proxyconfig.CutInternalPath(proxyconfig.InternalPath(target) + "/" + rest)
		assert.Assert(t, strings.HasSuffix(path, rest) && strings.Count(target.Path(), "/") == 2)
		assert.Assert(t, target.Namespace == "" || (again == target && restAgain == rest))
	})
}
