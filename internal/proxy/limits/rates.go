package limits

import (
	"time"

	"github.com/rayguard/rayguard/internal/shared/rates"
)

var (
	homeVisits = rates.Pace{PerSecond: 1, Burst: 10}
	homeLinks  = rates.Pace{PerSecond: 5, Burst: 100}
	signIns    = rates.Pace{PerSecond: 1, Burst: 10}

	// This keeps a flood of jobs from outrunning the operator, which deletes the records.
	runsPerNamespace = rates.Pace{PerSecond: 20, Burst: 2000}

	selfTestsPerClient = rates.Pace{PerSecond: 1, Burst: 100}
	selfTests          = rates.Pace{PerSecond: 5, Burst: 500}

	// Audit lines. What is past these is counted instead.
	linesPerUser = rates.Pace{PerSecond: 1, Burst: 100}
	refusalLines = rates.Pace{PerSecond: 5, Burst: 500}
)

// Rates holds allowances that refill over time.
type Rates struct{ buckets *rates.Buckets }

// NewRates returns Rates in which every allowance is full.
func NewRates() *Rates { return &Rates{buckets: rates.New(Remembered)} }

// AllowVisit reports whether a user may load the home page once more.
func (r *Rates) AllowVisit(user string, now time.Time) bool {
	return r.buckets.Take(now, 1, rates.Bucket{Name: "visits", Pace: homeVisits, Key: rates.TenantOf(user)})
}

// AllowLink is AllowVisit for a link under the home page. Each one may be a new question, also for a user with rights.
func (r *Rates) AllowLink(user string, now time.Time) bool {
	return r.buckets.Take(now, 1, rates.Bucket{Name: "links", Pace: homeLinks, Key: rates.TenantOf(user)})
}

// AllowSelfTest reports whether a caller may make one more of the doctor's requests.
func (r *Rates) AllowSelfTest(source rates.Source, now time.Time) bool {
	source.Cluster = ""
	return r.buckets.Take(now, 1,
		rates.Bucket{Name: "client's self-tests", Pace: selfTestsPerClient, Source: source},
		rates.Bucket{Name: "all self-tests", Pace: selfTests})
}

// AllowSession reports whether a user may start one more.
func (r *Rates) AllowSession(user string, now time.Time) bool {
	return r.buckets.Take(now, 1, rates.Bucket{Name: "sessions", Pace: signIns, Key: user})
}

// AllowLine reports whether an allowed request may have an audit line of its own.
func (r *Rates) AllowLine(user, cluster string, now time.Time) bool {
	return r.buckets.Take(now, 1, rates.Bucket{Name: "lines", Pace: linesPerUser, Key: user, Source: rates.Source{Cluster: cluster}})
}

// AllowRefusalLine is AllowLine for a refusal. All who are not signed in count as one user.
func (r *Rates) AllowRefusalLine(user string, now time.Time) bool {
	return r.buckets.Take(now, 1,
		rates.Bucket{Name: "user's refusals", Pace: linesPerUser, Key: user},
		rates.Bucket{Name: "all refusals", Pace: refusalLines})
}

// AllowRun reports whether a namespace may get one more RayRun.
func (r *Rates) AllowRun(namespace string, now time.Time) bool {
	return r.buckets.Take(now, 1, rates.Bucket{Name: "runs", Pace: runsPerNamespace, Key: namespace})
}
