package proxy

import (
	"cmp"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	"k8s.io/utils/lru"

	"github.com/rayguard/rayguard/internal/proxy/directory"
)

// result is what the proxy decided. It is a metric's label, so the set is fixed.
type result string

const (
	resultAllowed         result = "allowed"
	resultUnauthenticated result = "unauthenticated"
	resultForbidden       result = "forbidden"
	resultCrossOrigin     result = "cross_origin"
	resultUnknownHost     result = "unknown_host"
	resultBadRequest      result = "bad_request"
	resultThrottled       result = "throttled"
	resultUnchecked       result = "review_failed"
	resultHeadDown        result = "head_down"
	resultInterrupted     result = "interrupted"
	resultRevoked         result = "revoked"
	resultSignedIn        result = "signed_in"
	resultSignInFailed    result = "sign_in_failed"

	// These are for the audit log only.
	resultOpened result = "opened"
	resultClosed result = "closed"
)

const maxLoggedLength = 256

var statusClasses = [...]string{"none", "1xx", "2xx", "3xx", "4xx", "5xx"}

// Metrics counts requests.
type Metrics struct{ requests *prometheus.CounterVec }

// NewMetrics registers the proxy's metrics.
func NewMetrics(registry prometheus.Registerer) *Metrics {
	requests := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "rayguard_proxy_requests_total",
		Help: "Requests by the RBAC verb that they need, the proxy's decision and the class of the response.",
	}, []string{"verb", "result", "code"})
	registry.MustRegister(requests)
	return &Metrics{requests}
}

func (m *Metrics) count(verb string, outcome result, status int) {
	m.requests.WithLabelValues(verb, string(outcome), statusClasses[min(status/100, len(statusClasses)-1)]).Inc()
}

// record counts a decision, and writes an audit line for each action and each refusal, and a sample of
// the reads of logs and jobs and of the calls to applications. The query is left out, since it may hold a credential.
func (h *Handler) record(c *call, outcome result, status int) {
	h.Metrics.count(c.verb, outcome, status)
	app := c.backend.App
	routine := (c.verb == directory.VerbRead || app != nil) && (outcome == resultAllowed || outcome == resultInterrupted || outcome == resultHeadDown)
	if routine && (outcome != resultAllowed || (app == nil && !matchesAny(auditedReads, c.r))) {
		return
	}
	var who reader
	if c.user != nil {
		who.user = c.user.Username
	}
	if c.backend.Name != "" {
		who.cluster = c.backend.Cluster()
	}
	var details []slog.Attr
	if routine {
		same := read{reader: who}
		if app != nil {
			same.app = clip(app.Name)
		} else {
			query := c.r.URL.Query()
			same.path = clip(c.r.URL.EscapedPath())
			same.log = clip(cmp.Or(query.Get("filename"), query.Get("submission_id"), query.Get("actor_id"), query.Get("task_id"), query.Get("pid")))
		}
		logged, skipped := h.reads.sample(same, h.Clock.Now())
		if !logged {
			return
		}
		details = append(details, slog.String("log", same.log), slog.Int("skipped", skipped))
	}
	if app != nil {
		details = append(details, slog.String("app", clip(app.Name)))
	}
	if outcome != resultRevoked && c.submissionID != "" { // A revocation is recorded by another goroutine.
		details = append(details, slog.String("submission_id", clip(c.submissionID)))
	}
	h.Log.LogAttrs(c.r.Context(), slog.LevelInfo, "audit", append([]slog.Attr{
		slog.String("user", who.user), slog.String("cluster", who.cluster), slog.String("verb", c.verb),
		slog.String("method", clip(c.r.Method)), slog.String("host", clip(c.host)), slog.String("path", clip(c.r.URL.EscapedPath())),
		slog.String("result", string(outcome)), slog.Int("status", status), slog.String("peer", c.r.RemoteAddr),
	}, details...)...)
}

// clip copies, so that what is remembered does not keep a whole request alive.
func clip(text string) string { return strings.Clone(text[:min(len(text), maxLoggedLength)]) }

// auditedReads show logs, or jobs with their commands and runtime_env.
var auditedReads = []string{
	"/api/jobs/", "/api/jobs/*", "/api/jobs/*/logs", logTailRoute,
	"/api/v0/jobs", "/api/v0/runtime_envs", "/api/v0/logs", "/api/v0/logs/*",
}

// The dashboard's pages ask again every few seconds, so one line stands for the same read in this time.
const (
	sameReadInterval = time.Minute
	readLinesPerUser = 1 // For each second and cluster.
	readLinesBurst   = 100
	rememberedReads  = 4096
)

type reader struct{ user, cluster string }

type read struct {
	reader
	path, log, app string
}

type readerBudget struct {
	lines   *rate.Limiter
	skipped int
}

// readSampler bounds the audit lines for reads.
type readSampler struct {
	mu                  sync.Mutex
	lastLogged, budgets *lru.Cache
}

func newReadSampler() *readSampler {
	return &readSampler{lastLogged: lru.New(rememberedReads), budgets: lru.New(rememberedReads)}
}

// sample reports whether to log a read, and how many other reads of that user the rate limit has left out since the last line.
func (s *readSampler) sample(r read, now time.Time) (logged bool, skipped int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last, seen := s.lastLogged.Get(r); seen && now.Sub(last.(time.Time)) < sameReadInterval {
		return false, 0
	}
	cached, _ := s.budgets.Get(r.reader)
	budget, known := cached.(*readerBudget)
	if !known {
		budget = &readerBudget{lines: rate.NewLimiter(readLinesPerUser, readLinesBurst)}
		s.budgets.Add(r.reader, budget)
	}
	if !budget.lines.AllowN(now, 1) {
		budget.skipped++
		return false, 0
	}
	s.lastLogged.Add(r, now)
	skipped, budget.skipped = budget.skipped, 0
	return true, skipped
}
