package probe

import (
	"context"
	"net"
	"time"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

// enforcementDelay is the time that a network plugin gets to cover a head.
const enforcementDelay = 20 * time.Second

// NewIsolation returns a tester that connects to a port which should be blocked. It sends nothing.
func NewIsolation() *Tester[v1alpha1.IsolationTest] {
	return newTester(enforcementDelay, tryBlockedPort)
}

func tryBlockedPort(ctx context.Context, target Target) v1alpha1.IsolationTest {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", target.Address)
	if err != nil {
		return v1alpha1.IsolationBlocked
	}
	_ = conn.Close()
	return v1alpha1.IsolationConnected
}
