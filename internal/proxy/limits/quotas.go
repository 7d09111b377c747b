package limits

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
)

// Quota is what the creator of a key allows its holder. Zero is no limit.
type Quota struct{ PerMinute, Open int }

// Quotas counts the requests of keys. It holds only those that were used in the last two minutes.
type Quotas struct {
	mu      sync.Mutex
	byKey   map[types.UID]*keyUse
	sweptAt time.Time
}

type keyUse struct {
	starts   *rate.Limiter
	open     int
	lastUsed time.Time
}

// NewQuotas returns Quotas with no request counted.
func NewQuotas() *Quotas { return &Quotas{byKey: map[types.UID]*keyUse{}} }

// Start counts one request until done is called. If the quota has no room, done is nil, and wait says when to try again.
func (q *Quotas) Start(key types.UID, quota Quota, now time.Time) (done func(), wait time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.sweep(now)
	use := q.byKey[key]
	if use == nil {
		use = &keyUse{}
		q.byKey[key] = use
	}
	use.lastUsed = now

	if quota.Open > 0 && use.open >= quota.Open {
		return nil, time.Second
	}
	if wait := use.takeStart(quota.PerMinute, now); wait > 0 {
		return nil, wait
	}
	use.open++
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		use.open--
	}, 0
}

// takeStart lets a key use a whole minute's requests at once, and refills them evenly.
func (u *keyUse) takeStart(perMinute int, now time.Time) (wait time.Duration) {
	if perMinute == 0 {
		return 0
	}
	perSecond := float64(perMinute) / time.Minute.Seconds()
	if u.starts == nil || u.starts.Burst() != perMinute {
		u.starts = rate.NewLimiter(rate.Limit(perSecond), perMinute)
	}
	if u.starts.AllowN(now, 1) {
		return 0
	}
	missing := 1 - u.starts.TokensAt(now)
	return max(time.Millisecond, time.Duration(missing/perSecond*float64(time.Second)))
}

// sweep forgets the keys whose allowance is full again.
func (q *Quotas) sweep(now time.Time) {
	if now.Sub(q.sweptAt) < time.Minute {
		return
	}
	q.sweptAt = now
	maps.DeleteFunc(q.byKey, func(_ types.UID, use *keyUse) bool {
		return use.open == 0 && now.Sub(use.lastUsed) > time.Minute
	})
}
