package auth

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// flights shares one review among concurrent callers. Unlike singleflight, it cancels the review when the last of them has gone.
type flights struct {
	running *semaphore.Weighted

	mu    sync.Mutex
	byKey map[string]*flight
}

type flight struct {
	callers int
	cancel  func()
	// done is closed once result is set.
	done chan struct{}
	result
}

type result struct {
	confirmed *confirmation
	err       error
}

func newFlights() *flights {
	return &flights{running: semaphore.NewWeighted(ReviewsAtOnce), byKey: map[string]*flight{}}
}

func (f *flights) share(ctx context.Context, key string, run review) (*confirmation, error) {
	joined := f.join(key, run)
	defer f.leave(key, joined)
	select {
	case <-joined.done:
		return joined.confirmed, joined.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (f *flights) join(key string, run review) *flight {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byKey[key] == nil {
		f.byKey[key] = f.start(run)
	}
	f.byKey[key].callers++
	return f.byKey[key]
}

func (f *flights) start(run review) *flight {
	ctx, cancel := context.WithTimeout(context.Background(), ReviewTimeout)
	started := &flight{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(started.done)
		started.err = f.running.Acquire(ctx, 1)
		if started.err == nil {
			defer f.running.Release(1)
			started.confirmed, started.err = run(ctx)
		}
	}()
	return started
}

// leave also forgets a review that has finished, so that no later caller gets its old answer.
func (f *flights) leave(key string, left *flight) {
	f.mu.Lock()
	defer f.mu.Unlock()
	left.callers--
	if left.callers == 0 {
		left.cancel()
	}
	select {
	case <-left.done:
	default:
		if left.callers > 0 {
			return
		}
	}
	if f.byKey[key] == left {
		delete(f.byKey, key)
	}
}
