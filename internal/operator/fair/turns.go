// Package fair shares the operator's workers and memory between namespaces.
package fair

import (
	"context"
	"sync"
)

// Turns lets one caller at a time hold each key, in the order of their arrival. Its zero value is ready.
type Turns struct {
	mu    sync.Mutex
	lines map[string]*line
}

type line struct {
	held chan struct{}
	// callers counts the holder and those who wait.
	callers int
}

// Take waits for the key. Unless it fails, the caller must call release once.
func (t *Turns) Take(ctx context.Context, key string) (release func(), err error) {
	joined := t.join(key)
	select {
	case joined.held <- struct{}{}:
		return func() {
			<-joined.held
			t.leave(key)
		}, nil
	case <-ctx.Done():
		t.leave(key)
		return nil, ctx.Err()
	}
}

func (t *Turns) join(key string) *line {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines == nil {
		t.lines = map[string]*line{}
	}
	if t.lines[key] == nil {
		t.lines[key] = &line{held: make(chan struct{}, 1)}
	}
	t.lines[key].callers++
	return t.lines[key]
}

func (t *Turns) leave(key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines[key].callers--
	if t.lines[key].callers == 0 {
		delete(t.lines, key)
	}
}
