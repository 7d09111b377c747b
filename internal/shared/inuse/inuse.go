// Package inuse shares a value among concurrent callers, for as long as any of them uses it.
package inuse

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Map is safe for concurrent use. Its zero value is empty.
type Map[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*entry[V]
}

type entry[V any] struct {
	value  V
	users  int
	cancel func()
}

// Join returns the value of key. The first caller makes it with start, whose context ends when the last has left.
func (m *Map[K, V]) Join(key K, start func(context.Context) V) (value V, leave func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries = map[K]*entry[V]{}
	}
	joined := m.entries[key]
	if joined == nil {
		ctx, cancel := context.WithCancel(context.Background())
		joined = &entry[V]{value: start(ctx), cancel: cancel}
		m.entries[key] = joined
	}
	joined.users++
	return joined.value, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if joined.users--; joined.users > 0 {
			return
		}
		joined.cancel()
		if m.entries[key] == joined {
			delete(m.entries, key)
		}
	}
}

// Find returns the value of key, if it is in use.
func (m *Map[K, V]) Find(key K) (value V, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if used := m.entries[key]; used != nil {
		return used.value, true
	}
	return value, false
}

// Forget makes the next caller start a new value, while earlier ones keep theirs.
func (m *Map[K, V]) Forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}

// Turns lets one caller at a time hold each key, in the order of their arrival.
type Turns struct {
	lines  Map[string, *semaphore.Weighted]
	places *semaphore.Weighted
}

// NewTurns lets at most this many keys be held at once.
func NewTurns(places int64) *Turns { return &Turns{places: semaphore.NewWeighted(places)} }

// Take waits for the key, and then for a place. Unless it fails, the caller must call release once.
func (t *Turns) Take(ctx context.Context, key string) (release func(), err error) {
	line, leave := t.lines.Join(key, func(context.Context) *semaphore.Weighted { return semaphore.NewWeighted(1) })
	if err := line.Acquire(ctx, 1); err != nil {
		leave()
		return nil, err
	}
	if err := t.places.Acquire(ctx, 1); err != nil {
		line.Release(1)
		leave()
		return nil, err
	}
	return func() {
		t.places.Release(1)
		line.Release(1)
		leave()
	}, nil
}
