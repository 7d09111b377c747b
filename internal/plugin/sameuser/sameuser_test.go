package sameuser

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/tests/harness"
)

// tests/e2e has a caller that really is another user, which takes root.
func TestOwnConnectionsPassAndOthersAreTold(t *testing.T) {
	for want, wrap := range map[int]func(net.Listener) net.Listener{
		http.StatusNoContent: func(inner net.Listener) net.Listener { return Only(t.Context(), inner) },
		http.StatusForbidden: func(inner net.Listener) net.Listener {
			return filter{Listener: inner, admits: func(net.Conn) bool { return false }}
		},
	} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))
		server.Listener = wrap(server.Listener)
		server.Start()
		answer, err := harness.Fetch(t.Context(), server.Client(), http.MethodPost, server.URL, "", "a job")
		server.Close()
		assert.NilError(t, err)
		assert.Equal(t, answer.Status, want)
	}
}

// The kernel shows a closed socket as root's, so a stranger could otherwise send a request and leave.
func TestCallerThatHasLeftIsNotAdmitted(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	assert.NilError(t, err)
	defer listener.Close()
	caller, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	assert.NilError(t, err)
	accepted, err := listener.Accept()
	assert.NilError(t, err)
	defer accepted.Close()

	admits := Only(t.Context(), listener).(filter).admits
	assert.Check(t, admits(accepted))
	assert.NilError(t, caller.Close())
	assert.Check(t, !admits(accepted))
}
