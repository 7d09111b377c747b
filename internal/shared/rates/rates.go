// Package rates keeps allowances that refill over time, by where a request comes from or by a key.
package rates

import (
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

// Pace is how fast an allowance refills, and how large it gets. Its name keeps equal keys of different kinds apart.
type Pace struct {
	Name             string
	PerSecond, Burst int
}

// Bucket is one allowance.
type Bucket struct {
	Pace   Pace
	Key    string
	Source Source
}

// Buckets remembers the allowances that were used last.
type Buckets struct {
	mu       sync.Mutex
	limiters *lru.Cache
}

// New returns Buckets in which every allowance is full.
func New(remembered int) *Buckets { return &Buckets{limiters: lru.New(remembered)} }

// TenantOf counts a namespace's ServiceAccounts as one, since a tenant can make any number.
func TenantOf(user string) string {
	if strings.HasPrefix(user, "system:serviceaccount:") {
		return user[:strings.LastIndexByte(user, ':')]
	}
	return user
}

// Take takes from all buckets or from none, so that a refusal costs the wider ones nothing.
func (b *Buckets) Take(now time.Time, count int, buckets ...Bucket) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	limiters := make([]*rate.Limiter, len(buckets))
	for i, key := range buckets {
		cached, known := b.limiters.Get(key)
		if !known {
			cached = rate.NewLimiter(rate.Limit(key.Pace.PerSecond), key.Pace.Burst)
			key.Source.Cluster = strings.Clone(key.Source.Cluster) // It may be part of a large header.
			b.limiters.Add(key, cached)
		}
		limiters[i] = cached.(*rate.Limiter)
		if limiters[i].TokensAt(now) < float64(count) {
			return false
		}
	}
	for _, limiter := range limiters {
		limiter.AllowN(now, count)
	}
	return true
}
