package limits

import (
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

type pace struct{ perSecond, burst int }

var (
	// Tokens and sign-ins that are not yet known. A peer can make up clients, so it also has totals.
	perClientAndCluster = pace{perSecond: 20, burst: 100}
	perClient           = pace{perSecond: 100, burst: 500}
	perPeerAndCluster   = pace{perSecond: 100, burst: 500}
	perPeer             = pace{perSecond: 500, burst: 2500}

	// Access reviews that end in a refusal.
	refusalsPerUser   = pace{perSecond: 5, burst: 100}
	refusalsPerTenant = pace{perSecond: 20, burst: 400}

	homeVisits = pace{perSecond: 1, burst: 10}
	homeLinks  = pace{perSecond: 5, burst: 100}
	signIns    = pace{perSecond: 1, burst: 10}

	selfTestsPerClient = pace{perSecond: 1, burst: 100}
	selfTests          = pace{perSecond: 5, burst: 500}

	// Audit lines. What is past these is counted instead.
	linesPerUser = pace{perSecond: 1, burst: 100}
	refusalLines = pace{perSecond: 5, burst: 500}
)

// bucket is one allowance. Its name keeps equal keys of different kinds apart.
type bucket struct {
	name   string
	pace   pace
	key    string
	source Source
}

// Rates holds allowances that refill over time.
type Rates struct {
	mu      sync.Mutex
	buckets *lru.Cache
}

// NewRates returns Rates in which every allowance is full.
func NewRates() *Rates { return &Rates{buckets: lru.New(Remembered)} }

// AllowStranger reports whether a caller who is not yet known may cause one more request to another server.
func (r *Rates) AllowStranger(source Source, now time.Time) bool {
	return r.take(now, 1,
		bucket{name: "peer", pace: perPeer, source: Source{Peer: source.Peer}},
		bucket{name: "peer and cluster", pace: perPeerAndCluster, source: Source{Peer: source.Peer, Cluster: source.Cluster}},
		bucket{name: "client", pace: perClient, source: Source{Peer: source.Peer, Client: source.Client}},
		bucket{name: "client and cluster", pace: perClientAndCluster, source: source})
}

// AllowQuestion reports whether a user may cause one more access review. Call Refund if the answer is yes.
func (r *Rates) AllowQuestion(user string, now time.Time) bool {
	return r.take(now, 1, questionsOf(user)...)
}

// Refund gives back what AllowQuestion took.
func (r *Rates) Refund(user string, now time.Time) { r.take(now, -1, questionsOf(user)...) }

func questionsOf(user string) []bucket {
	return []bucket{
		{name: "user's questions", pace: refusalsPerUser, key: user},
		{name: "tenant's questions", pace: refusalsPerTenant, key: tenantOf(user)},
	}
}

// AllowVisit reports whether a user may load the home page once more.
func (r *Rates) AllowVisit(user string, now time.Time) bool {
	return r.take(now, 1, bucket{name: "visits", pace: homeVisits, key: tenantOf(user)})
}

// AllowLink is AllowVisit for a link under the home page. Each one may be a new question, also for a user with rights.
func (r *Rates) AllowLink(user string, now time.Time) bool {
	return r.take(now, 1, bucket{name: "links", pace: homeLinks, key: tenantOf(user)})
}

// AllowSelfTest reports whether a caller may make one more of the doctor's requests.
func (r *Rates) AllowSelfTest(source Source, now time.Time) bool {
	source.Cluster = ""
	return r.take(now, 1,
		bucket{name: "client's self-tests", pace: selfTestsPerClient, source: source},
		bucket{name: "all self-tests", pace: selfTests})
}

// AllowSession reports whether a user may start one more.
func (r *Rates) AllowSession(user string, now time.Time) bool {
	return r.take(now, 1, bucket{name: "sessions", pace: signIns, key: user})
}

// AllowLine reports whether an allowed request may have an audit line of its own.
func (r *Rates) AllowLine(user, cluster string, now time.Time) bool {
	return r.take(now, 1, bucket{name: "lines", pace: linesPerUser, key: user, source: Source{Cluster: cluster}})
}

// AllowRefusalLine is AllowLine for a refusal. All who are not signed in count as one user.
func (r *Rates) AllowRefusalLine(user string, now time.Time) bool {
	return r.take(now, 1,
		bucket{name: "user's refusals", pace: linesPerUser, key: user},
		bucket{name: "all refusals", pace: refusalLines})
}

// tenantOf counts a namespace's ServiceAccounts as one, since a tenant can make any number.
func tenantOf(user string) string {
	if strings.HasPrefix(user, "system:serviceaccount:") {
		return user[:strings.LastIndexByte(user, ':')]
	}
	return user
}

// take takes from all buckets or from none, so that a refusal costs the wider ones nothing.
func (r *Rates) take(now time.Time, count int, buckets ...bucket) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	limiters := make([]*rate.Limiter, len(buckets))
	for i, key := range buckets {
		cached, known := r.buckets.Get(key)
		if !known {
			cached = rate.NewLimiter(rate.Limit(key.pace.perSecond), key.pace.burst)
			r.buckets.Add(key, cached)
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
