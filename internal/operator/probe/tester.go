// Package probe tests by a real connection what no object can tell:
// whether NetworkPolicies are enforced, and whether a head demands a certificate and a token.
package probe

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	timeout       = 3 * time.Second
	parallelTests = 32
	firstRetry    = time.Second
	maxRetry      = 30 * time.Second
)

// Target changes when another test is due.
type Target struct {
	Pod, Policy types.UID
	Address     string
	// SecondAddress is the same port in the pod's other IP family, if it has one.
	SecondAddress string
	// CA is the certificate, in PEM, of the authority that has issued the head's.
	CA string
	// Attempts bounds the tries of a test that shows nothing. It is 0 for no bound.
	Attempts int
}

type test[R comparable] struct {
	target   Target
	timer    *time.Timer
	attempts int
	result   R
}

// Tester runs one kind of test in the background, once for each head. The zero R means that a try showed nothing.
type Tester[R comparable] struct {
	delay   time.Duration
	try     func(ctx context.Context, target Target) R
	running chan struct{}

	mu     sync.Mutex
	tests  map[types.NamespacedName]*test[R]
	notify func(cluster types.NamespacedName)
}

func newTester[R comparable](delay time.Duration, try func(context.Context, Target) R) *Tester[R] {
	return &Tester[R]{
		delay:   delay,
		try:     try,
		running: make(chan struct{}, parallelTests),
		tests:   map[types.NamespacedName]*test[R]{},
		notify:  func(types.NamespacedName) {},
	}
}

// OnResult sets what is called when a test has ended. It must not block.
func (t *Tester[R]) OnResult(notify func(cluster types.NamespacedName)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.notify = notify
}

// Result is zero until a test of this pod has ended.
func (t *Tester[R]) Result(cluster types.NamespacedName, pod types.UID) (result R) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.tests[cluster]; known != nil && known.target.Pod == pod {
		return known.result
	}
	return result
}

// Want schedules the test of a cluster's target, unless that is the current one. The zero Target cancels the test.
func (t *Tester[R]) Want(cluster types.NamespacedName, target Target) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.tests[cluster]; known != nil {
		if known.target == target {
			return
		}
		known.timer.Stop()
		delete(t.tests, cluster)
	}
	if target != (Target{}) {
		next := &test[R]{target: target}
		next.timer = time.AfterFunc(t.delay, func() { t.run(cluster, next) })
		t.tests[cluster] = next
	}
}

func (t *Tester[R]) run(cluster types.NamespacedName, due *test[R]) {
	t.running <- struct{}{}
	defer func() { <-t.running }()
	if !t.isCurrent(cluster, due) { // Another pod may have its address by now.
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	result := t.try(ctx, due.target)

	t.mu.Lock()
	defer t.mu.Unlock()
	due.attempts++
	switch {
	case result != due.result:
		due.result = result
		t.notify(cluster)
	case due.attempts != due.target.Attempts:
		due.timer.Reset(min(firstRetry*time.Duration(due.attempts), maxRetry))
	}
}

func (t *Tester[R]) isCurrent(cluster types.NamespacedName, due *test[R]) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.tests[cluster] == due
}
