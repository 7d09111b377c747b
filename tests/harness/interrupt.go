package harness

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// running holds the clusters that have not been stopped. Their processes are
// in groups of their own, so Ctrl-C does not reach them.
var running sync.Map

// StopOnInterrupt makes a signal stop every cluster and then the program. It is for test binaries, which have no other way to clean up.
func StopOnInterrupt() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE) // go test may be gone before we are.
	go func() {
		<-signals
		starting.Lock()
		for cluster := range running.Range {
			cluster.(*Cluster).Stop()
		}
		os.Exit(130)
	}()
}

// starting is held while a program starts, and for good once we are interrupted.
var starting sync.RWMutex

// onStop registers what Stop must undo.
func (c *Cluster) onStop(cleanup func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cleanups = append(c.cleanups, cleanup)
}
