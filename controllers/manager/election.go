package manager

import (
	"context"
	"crypto/rand"
	"os"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const (
	leaseName     = "rayguard"
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

// election runs for the lease again whenever it is lost. controller-runtime would end the process instead,
// and so take the webhooks down each time that a cluster's only API server restarts.
type election struct {
	// lock is nil for a replica that always leads.
	lock resourcelock.Interface

	mu sync.Mutex
	// term ends when the lease is lost, and next is closed when another term begins.
	term context.Context
	next chan struct{}
}

func newElection(config *rest.Config, o options) (e *election, err error) {
	e = &election{next: make(chan struct{})}
	if o.leaderElect {
		host, _ := os.Hostname() // Only for people who read the Lease.
		e.lock, err = resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, o.operator.Namespace, leaseName,
			resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()}, config, renewDeadline)
	}
	return e, err
}

// run gives the lease up when ctx ends.
func (e *election) run(ctx context.Context) {
	if e.lock == nil {
		e.begin(ctx)
		return
	}
	for ctx.Err() == nil {
		leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Name:          leaseName,
			Lock:          e.lock,
			LeaseDuration: leaseDuration,
			RenewDeadline: renewDeadline,
			RetryPeriod:   retryPeriod,
			Callbacks:     leaderelection.LeaderCallbacks{OnStartedLeading: e.begin, OnStoppedLeading: func() {}},
		})
	}
	e.release(context.WithoutCancel(ctx))
}

// release frees the lease, so that the next leader need not wait for it to expire.
// The library's ReleaseOnCancel would also do so after a failed renewal, while the reconcilers still run.
func (e *election) release(ctx context.Context) {
	if record, _, err := e.lock.Get(ctx); err == nil && record.HolderIdentity == e.lock.Identity() {
		record.HolderIdentity = ""
		record.LeaseDurationSeconds = 1
		_ = e.lock.Update(ctx, *record) // Otherwise it expires.
	}
}

func (e *election) begin(term context.Context) {
	e.mu.Lock()
	defer e.mu.Unlock()
	close(e.next)
	e.term = term
	e.next = make(chan struct{})
}

// whileLeading calls work once in each term, until ctx ends. The context that work gets ends with either.
func (e *election) whileLeading(ctx context.Context, work func(context.Context)) {
	for ctx.Err() == nil {
		e.mu.Lock()
		term := e.term
		next := e.next
		e.mu.Unlock()
		if term != nil && term.Err() == nil {
			leading, cancel := context.WithCancel(ctx)
			stop := context.AfterFunc(term, cancel)
			work(leading)
			stop()
			cancel()
		}
		select {
		case <-next:
		case <-ctx.Done():
		}
	}
}
