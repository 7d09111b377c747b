package integration

import "testing"

// The suite spends much of its time waiting, so a few tests run at once: one on each shared platform, and three on platforms of their own.
var ownPlatforms = make(chan struct{}, 3)

// lane runs its tests one at a time, in the order of the source.
type lane struct {
	lastEnded chan struct{}
}

// waitForTurn must come before anything else that a test does.
func (l *lane) waitForTurn(t *testing.T) {
	previousEnded := l.lastEnded
	ended := make(chan struct{})
	l.lastEnded = ended
	t.Cleanup(func() { close(ended) })
	t.Parallel()
	if previousEnded != nil {
		<-previousEnded
	}
}

func waitForRoom(t *testing.T) {
	t.Parallel()
	ownPlatforms <- struct{}{}
	t.Cleanup(func() { <-ownPlatforms })
}
