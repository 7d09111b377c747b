// Package faircache is a cache that is bounded in bytes. When it is full, the tenant that holds the most loses its oldest entry.
package faircache

import (
	"container/list"
	"sync"
)

// entryOverhead covers an entry's key, and its places in a map and a list.
const entryOverhead = 400

// Cache is safe for concurrent use.
type Cache[K comparable, V any] struct {
	limit int

	mu      sync.Mutex
	used    int
	entries map[K]*list.Element
	shares  map[string]*share
}

type share struct {
	tenant string
	used   int
	// recent holds *entry, the oldest first.
	recent list.List
}

type entry[K comparable, V any] struct {
	key   K
	value V
	cost  int
	share *share
}

// New returns a Cache that holds at most limit bytes.
func New[K comparable, V any](limit int) *Cache[K, V] {
	return &Cache[K, V]{limit: limit, entries: map[K]*list.Element{}, shares: map[string]*share{}}
}

// Get returns the zero value and false for a key that is not there.
func (c *Cache[K, V]) Get(key K) (value V, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	place, found := c.entries[key]
	if !found {
		return value, false
	}
	held := place.Value.(*entry[K, V])
	held.share.recent.MoveToBack(place)
	return held.value, true
}

// Add charges tenant for a value of size bytes.
func (c *Cache[K, V]) Add(tenant string, key K, value V, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(c.entries[key])
	if c.shares[tenant] == nil {
		c.shares[tenant] = &share{tenant: tenant}
	}
	added := &entry[K, V]{key: key, value: value, cost: size + entryOverhead, share: c.shares[tenant]}
	c.entries[key] = added.share.recent.PushBack(added)
	added.share.used += added.cost
	c.used += added.cost
	for c.used > c.limit {
		c.remove(c.largestShare().recent.Front())
	}
}

// Remove does nothing for a key that is not there.
func (c *Cache[K, V]) Remove(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(c.entries[key])
}

func (c *Cache[K, V]) largestShare() (largest *share) {
	for _, candidate := range c.shares {
		if largest == nil || candidate.used > largest.used {
			largest = candidate
		}
	}
	return largest
}

func (c *Cache[K, V]) remove(place *list.Element) {
	if place == nil {
		return
	}
	held := place.Value.(*entry[K, V])
	delete(c.entries, held.key)
	held.share.recent.Remove(place)
	held.share.used -= held.cost
	c.used -= held.cost
	if held.share.recent.Len() == 0 {
		delete(c.shares, held.share.tenant)
	}
}
