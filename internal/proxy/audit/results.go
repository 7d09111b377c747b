package audit

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Result is what the proxy decided. It is a metric's label, so the set is fixed.
type Result string

// The results.
const (
	Allowed         Result = "allowed"
	Unauthenticated Result = "unauthenticated"
	Forbidden       Result = "forbidden"
	CrossOrigin     Result = "cross_origin"
	UnknownHost     Result = "unknown_host"
	BadRequest      Result = "bad_request"
	Throttled       Result = "throttled"
	Unchecked       Result = "review_failed"
	Unrecorded      Result = "not_recorded"
	HeadDown        Result = "head_down"
	Interrupted     Result = "interrupted"
	Revoked         Result = "revoked"
	SignedIn        Result = "signed_in"
	SignedOut       Result = "signed_out"
	SignInFailed    Result = "sign_in_failed"

	// These are for the audit log only.
	started Result = "started"
	opened  Result = "opened"
	closed  Result = "closed"
)

// wasForwarded is true for the ways in which an allowed request can end.
func (r Result) wasForwarded() bool { return r == Allowed || r == Interrupted || r == HeadDown }

var statusClasses = [...]string{"none", "1xx", "2xx", "3xx", "4xx", "5xx"}

func classOf(status int) string { return statusClasses[min(status/100, len(statusClasses)-1)] }

func newRequestCounter(registry prometheus.Registerer) *prometheus.CounterVec {
	return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "rayguard_proxy_requests_total",
		Help: "Requests by the RBAC verb that they need, the proxy's decision and the class of the response.",
	}, []string{"verb", "result", "code"})

}

func (l *Log) count(verb string, result Result, status int) {
	l.requests.WithLabelValues(verb, string(result), classOf(status)).Inc()
}
