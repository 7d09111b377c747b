package proxy

import (
	"sync"

	"github.com/rayguard/rayguard/internal/limits"
	"github.com/rayguard/rayguard/internal/proxy/directory"
)

const (
	// dashboardReserve is what published ports leave of their namespace's share.
	dashboardReserve = 32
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

// acquire takes count slots, which is 1 for an ordinary request.
func (s *slots) acquire(backend directory.Backend, count int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := s.byNamespace[backend.Namespace] + count
	if backend.App != nil {
		wanted += dashboardReserve
	} else if s.byCluster[backend.Cluster()]+count > limits.OpenPerCluster {
		return false
	}
	if count > s.free || (s.shared && wanted > s.free) {
		return false
	}
	s.take(backend, count)
	return true
}

func (s *slots) release(backend directory.Backend, count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.take(backend, -count)
}

func (s *slots) take(backend directory.Backend, count int) {
	s.free -= count
	if backend.App == nil {
		adjust(s.byCluster, backend.Cluster(), count)
	}
	adjust(s.byNamespace, backend.Namespace, count)
}

func adjust(counts map[string]int, key string, change int) {
	if counts[key] += change; counts[key] == 0 {
		delete(counts, key)
	}
}
