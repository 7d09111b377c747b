package proxy

import (
	"cmp"
	"log/slog"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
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

// record counts a decision, and writes an audit line for each action, each refusal,
// and reads of logs and jobs. The query is left out, since it may hold a credential.
func (h *Handler) record(c *call, outcome result, status int) {
	h.Metrics.requests.WithLabelValues(c.verb, string(outcome), statusClasses[min(status/100, len(statusClasses)-1)]).Inc()
	isRead := c.verb == verbLook && (outcome == resultAllowed || outcome == resultInterrupted || outcome == resultHeadDown)
	if isRead && (outcome != resultAllowed || !matchesAny(auditedReads, c.r)) {
		return
	}
	var user, cluster string
	if c.user != nil {
		user = c.user.Username
	}
	if c.target.Name != "" {
		cluster = c.target.cluster()
	}
	path := clip(c.r.URL.EscapedPath())
	line := []slog.Attr{
		slog.String("user", user), slog.String("cluster", cluster), slog.String("verb", c.verb),
		slog.String("method", clip(c.r.Method)), slog.String("host", clip(c.host)), slog.String("path", path),
		slog.String("result", string(outcome)), slog.Int("status", status), slog.String("peer", c.r.RemoteAddr),
	}
	if isRead {
		query := c.r.URL.Query()
		log := clip(cmp.Or(query.Get("filename"), query.Get("submission_id"), query.Get("actor_id"), query.Get("task_id"), query.Get("pid")))
		logged, skipped := h.reads.sample(read{reader{user, cluster}, path, log}, h.Clock.Now())
		if !logged {
			return
		}
		line = append(line, slog.String("log", log), slog.Int("skipped", skipped))
	}
	h.Log.LogAttrs(c.r.Context(), slog.LevelInfo, "audit", line...)
}

// clip copies, so that what is remembered does not keep a whole request alive.
func clip(text string) string { return strings.Clone(text[:min(len(text), maxLoggedLength)]) }
