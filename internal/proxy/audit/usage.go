package audit

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/utils/clock"

	"github.com/rayguard/rayguard/internal/proxy/limits"
)

// others takes the place of a target or a key past the limit on series.
const others = "(others)"

// Subject is the target and the key by which requests are counted.
// App is empty for the dashboard and ray://, and Key for a caller without one.
type Subject struct{ Namespace, Target, App, Key string }

// Use is one request that has ended.
type Use struct {
	// Status is 0 if there was no answer.
	Status         int
	Duration       time.Duration
	Received, Sent int64
}

// Usage counts requests by target and key, in a bounded number of series.
type Usage struct {
	clock           clock.PassiveClock
	requests, bytes *prometheus.CounterVec
	seconds         *prometheus.HistogramVec

	mu           sync.Mutex
	subjects     map[Subject]*series
	perNamespace map[string]int
	sweptAt      time.Time
}

// series are the metrics of one subject.
type series struct {
	labels         prometheus.Labels
	seconds        prometheus.Observer
	received, sent prometheus.Counter
	lastUsed       time.Time
}

// NewUsage registers its metrics.
func NewUsage(clk clock.PassiveClock, registry prometheus.Registerer) *Usage {
	metrics := promauto.With(registry)
	return &Usage{
		clock: clk,
		requests: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "rayguard_proxy_usage_requests_total",
			Help: "Requests that have ended, by target, published port, key and the class of the response.",
		}, []string{"target", "app", "key", "code"}),
		bytes: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "rayguard_proxy_usage_bytes_total",
			Help: "Bytes in the bodies of those requests (received) and of their answers (sent).",
		}, []string{"target", "app", "key", "direction"}),
		seconds: metrics.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "rayguard_proxy_usage_seconds",
			Help:    "How long those requests took, to the end of their answers.",
			Buckets: []float64{0.01, 0.05, 0.25, 1, 5, 25, 120},
		}, []string{"target", "app", "key"}),
		subjects:     map[Subject]*series{},
		perNamespace: map[string]int{},
	}
}

// Count adds one request.
func (u *Usage) Count(subject Subject, use Use) {
	subject, metrics := u.seriesOf(subject)
	u.requests.WithLabelValues(subject.Target, subject.App, subject.Key, classOf(use.Status)).Inc()
	metrics.seconds.Observe(use.Duration.Seconds())
	metrics.received.Add(float64(use.Received))
	metrics.sent.Add(float64(use.Sent))
}

// seriesOf also returns the subject under which the request is counted.
func (u *Usage) seriesOf(subject Subject) (Subject, *series) {
	now := u.clock.Now()
	u.mu.Lock()
	defer u.mu.Unlock()
	u.sweep(now)
	if u.subjects[subject] == nil {
		subject = u.withinLimits(subject)
	}
	if u.subjects[subject] == nil {
		u.subjects[subject] = u.newSeries(subject)
		u.perNamespace[subject.Namespace]++
	}
	u.subjects[subject].lastUsed = now
	return subject, u.subjects[subject]
}

// withinLimits gives up the key first, so that a target's totals stay right for as long as they can.
func (u *Usage) withinLimits(subject Subject) Subject {
	anyKey := subject
	anyKey.Key = others
	isFull := len(u.subjects) >= limits.UsageSubjects
	held := u.perNamespace[subject.Namespace]
	switch {
	case !isFull && held < limits.UsageSubjectsPerNamespace:
		return subject
	case u.subjects[anyKey] != nil || (!isFull && held < limits.UsageSubjectsPerNamespace*5/4):
		return anyKey
	default:
		return Subject{Target: others, Key: others}
	}
}

func (u *Usage) newSeries(subject Subject) *series {
	return &series{
		labels:   prometheus.Labels{"target": subject.Target, "app": subject.App, "key": subject.Key},
		seconds:  u.seconds.WithLabelValues(subject.Target, subject.App, subject.Key),
		received: u.bytes.WithLabelValues(subject.Target, subject.App, subject.Key, "received"),
		sent:     u.bytes.WithLabelValues(subject.Target, subject.App, subject.Key, "sent"),
	}
}

// sweep makes room by dropping the series of deleted clusters and revoked keys.
func (u *Usage) sweep(now time.Time) {
	if now.Sub(u.sweptAt) < time.Minute {
		return
	}
	u.sweptAt = now
	clear(u.perNamespace)
	for subject, metrics := range u.subjects {
		if now.Sub(metrics.lastUsed) < limits.UsageIdle {
			u.perNamespace[subject.Namespace]++
			continue
		}
		delete(u.subjects, subject)
		u.requests.DeletePartialMatch(metrics.labels)
		u.bytes.DeletePartialMatch(metrics.labels)
		u.seconds.Delete(metrics.labels)
	}
}
