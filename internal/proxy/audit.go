package proxy

import (
	"log/slog"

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

// record counts a decision, and writes an audit line for each action and each
// refusal. The query is left out, since it may hold a credential.
func (h *Handler) record(c *call, outcome result, status int) {
	h.Metrics.requests.WithLabelValues(c.verb, string(outcome), statusClasses[min(status/100, len(statusClasses)-1)]).Inc()
	if c.verb == verbLook && (outcome == resultAllowed || outcome == resultInterrupted || outcome == resultHeadDown) {
		return
	}
	var user, cluster string
	if c.user != nil {
		user = c.user.Username
	}
	if c.target.Name != "" {
		cluster = c.target.cluster()
	}
	h.Log.LogAttrs(c.r.Context(), slog.LevelInfo, "audit",
		slog.String("user", user), slog.String("cluster", cluster), slog.String("verb", c.verb),
		slog.String("method", clip(c.r.Method)), slog.String("host", clip(c.host)), slog.String("path", clip(c.r.URL.EscapedPath())),
		slog.String("result", string(outcome)), slog.Int("status", status), slog.String("peer", c.r.RemoteAddr))
}

func clip(text string) string { return text[:min(len(text), maxLoggedLength)] }
