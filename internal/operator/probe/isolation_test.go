package probe

import (
	"net"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

func TestIsolationMustHoldAtEveryAddress(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	assert.NilError(t, err)
	defer listener.Close()
	open := listener.Addr().String()
	const closed = "127.0.0.1:0"

	for name, test := range map[string]struct {
		target Target
		want   v1alpha1.IsolationTest
	}{
		"the only address is closed": {Target{Address: closed}, v1alpha1.IsolationBlocked},
		"the only address is open":   {Target{Address: open}, v1alpha1.IsolationConnected},
		"both are closed":            {Target{Address: closed, SecondAddress: closed}, v1alpha1.IsolationBlocked},
		"only the first is open":     {Target{Address: open, SecondAddress: closed}, v1alpha1.IsolationConnected},
		"only the second is open":    {Target{Address: closed, SecondAddress: open}, v1alpha1.IsolationConnected},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, tryBlockedPort(t.Context(), test.target), test.want) })
	}
}
