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

// tryBlockedPort tries both IP families, since a network plugin may enforce policies for only one.
func tryBlockedPort(ctx context.Context, target Target) v1alpha1.IsolationTest {
	// At the same time, because a blocked connection may use up the timeout.
	overSecond := make(chan bool, 1)
	go func() { overSecond <- target.SecondAddress != "" && connects(ctx, target.SecondAddress) }()
	if connects(ctx, target.Address) || <-overSecond {
		return v1alpha1.IsolationConnected
	}
	return v1alpha1.IsolationBlocked
}

func connects(ctx context.Context, address string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return false
	}
	_ = conn.Close()
	return true
}
