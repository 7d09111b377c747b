package proxy

import "sync"

const (
	maxOpenPerCluster = 256
	// openRequestCost is what one takes at worst: two connections, their buffers and the largest headers.
	openRequestCost = 256 << 10
)

// slots bounds the requests that are open to Ray, so that a head that never answers holds up only its own users.
type slots struct {
	// shared makes each namespace leave as many slots free as it holds.
	shared bool

	mu                     sync.Mutex
	free                   int
	byCluster, byNamespace map[string]int
}

func newSlots(memory int64, shared bool) *slots {
	return &slots{shared: shared, free: int(memory / openRequestCost), byCluster: map[string]int{}, byNamespace: map[string]int{}}
}

func (s *slots) acquire(backend Backend) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.free == 0 || s.byCluster[backend.cluster()] >= maxOpenPerCluster || (s.shared && s.byNamespace[backend.Namespace] >= s.free) {
		return false
	}
	s.free--
	s.byCluster[backend.cluster()]++
	s.byNamespace[backend.Namespace]++
	return true
}

func (s *slots) release(backend Backend) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free++
	decrement(s.byCluster, backend.cluster())
	decrement(s.byNamespace, backend.Namespace)
}

func decrement(counts map[string]int, key string) {
	if counts[key]--; counts[key] == 0 {
		delete(counts, key)
	}
}
