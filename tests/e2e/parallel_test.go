//go:build e2e

package e2e

import "testing"

// places lets two tests run at once. Ray fails its probes when it is short of CPU.
var places = make(chan struct{}, 2)

// inParallel runs a test beside another, once those that need the cluster alone have ended.
func inParallel(t *testing.T) {
	t.Parallel()
	takePlace(t)
}

// inParallelFromTheStart is for the longest test, which would otherwise be left to run alone at the end.
func inParallelFromTheStart(t *testing.T) {
	takePlace(t)
	t.Parallel()
}

func takePlace(t *testing.T) {
	places <- struct{}{}
	t.Cleanup(func() { <-places })
}
