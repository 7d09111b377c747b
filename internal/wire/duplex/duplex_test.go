package duplex

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// A router sends many callers' requests over one connection, so the rest of one's body must never start the next.
func TestConnectionIsNotReusedAfterAnAnswerThatCameEarly(t *testing.T) {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/early" {
			w.Header().Set("Connection", "close")
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
	}))
	defer app.Close()
	upstream := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: app.Listener.Addr().String()})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { Forward(upstream, w, r) }))
	defer front.Close()
	for path, length := range map[string]int{"/early": 1 << 20, "/late": 5000} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", front.Listener.Addr().String())
		assert.NilError(t, err)
		_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", path, length, strings.Repeat("x", 5000))
		assert.NilError(t, err)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		assert.NilError(t, err)
		assert.Equal(t, response.Close, path == "/early")
		assert.NilError(t, errors.Join(response.Body.Close(), conn.Close()))
	}
}
