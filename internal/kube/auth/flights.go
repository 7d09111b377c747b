package auth

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/rayguard/rayguard/internal/shared/inuse"
)

// flights shares one review among concurrent callers. Unlike singleflight, it cancels the review when the last of them has gone.
type flights struct {
	running *semaphore.Weighted
	byKey   inuse.Map[string, *flight]
}

type flight struct {
	// done is closed once result is set.
	done chan struct{}
	result
}

type result struct {
	confirmed *confirmation
	err       error
}

func newFlights() *flights { return &flights{running: semaphore.NewWeighted(ReviewsAtOnce)} }

func (f *flights) share(ctx context.Context, key string, run review) (*confirmation, error) {
	joined, leave := f.byKey.Join(key, func(wanted context.Context) *flight {
		started := &flight{done: make(chan struct{})}
		go func() {
			started.confirmed, started.err = f.fly(wanted, run)
			f.byKey.Forget(key) // No later caller may get this answer.
			close(started.done)
		}()
		return started
	})
	defer leave()
	select {
	case <-joined.done:
		return joined.confirmed, joined.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (f *flights) fly(ctx context.Context, run review) (*confirmation, error) {
	ctx, cancel := context.WithTimeout(ctx, ReviewTimeout)
	defer cancel()
	if err := f.running.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer f.running.Release(1)
	return run(ctx)
}
