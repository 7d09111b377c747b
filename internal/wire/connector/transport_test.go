package connector

import (
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/coder/websocket"
	"gotest.tools/v3/assert"
)

func TestEveryHandshakeNamesHTTP1(t *testing.T) {
	protocols := make(chan string, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		protocols <- r.TLS.NegotiatedProtocol
		if socket, err := websocket.Accept(w, r, nil); err == nil {
			_ = socket.CloseNow()
		}
	}))
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())

	t.Run("a request", func(t *testing.T) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
		assert.NilError(t, err)
		response, err := NewTransport(roots).RoundTrip(request)
		assert.NilError(t, err)
		defer response.Body.Close()
		assert.Equal(t, <-protocols, "http/1.1")
	})
	t.Run("a WebSocket", func(t *testing.T) {
		options := &websocket.DialOptions{HTTPClient: &http.Client{Transport: NewTransport(roots)}}
		socket, _, err := websocket.Dial(t.Context(), server.URL, options) //nolint:bodyclose // Dial owns it.
		assert.NilError(t, err)
		_ = socket.CloseNow()
		assert.Equal(t, <-protocols, "http/1.1")
	})
}
