package audit

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Result is what the proxy decided. It is a metric's label, so the set is fixed.
// make docs turns the comments below into docs/reference/audit-log.md.
type Result string

// # Lines for actions
//
// A line looks like this:
//
//	{"msg":"audit","user":"alice","cluster":"team-a/demo","verb":"create","method":"POST","path":"/api/jobs/","result":"allowed","status":200,"submission_id":"raysubmit_1"}
//
// Each action has two lines. Neither holds the URL's query, which may contain a credential. If a key was used, `key` names it and `user` is its creator,
// or `system:rayguard:key:NAMESPACE:KEY` for a service key. These results are in the log only.
const (
	// started is the first line of an action, which is written before it is forwarded. The second has its outcome.
	started Result = "started"
	// opened is the first line of a `ray://` connection. Its `via` is `tunnel` or `relay`.
	opened Result = "opened"
	// closed is the second, with the connection's length in `seconds`.
	closed Result = "closed"
)

// # Outcomes
//
// These are also the values of the label `result` of `rayguard_proxy_requests_total`.
//
// Some requests are too many to have a line each. Reads of logs and job details get one line a minute for each user and `log`. Calls to a published port
// get one line a minute for each user, key, `app` and result. Refusals get 500 lines at once, and then five a second, for all users together.
//
// One user gets up to 100 such lines at once, and then one a second. For reads and calls, that holds for each cluster. Callers who are not signed in
// count as one user. Once a minute, and when it stops, the proxy writes lines whose field `skipped` counts what was left out.
const (
	// Allowed means that the request was served.
	Allowed Result = "allowed"
	// Interrupted means that the caller hung up first.
	Interrupted Result = "interrupted"
	// Unauthenticated means that the caller is not signed in.
	Unauthenticated Result = "unauthenticated"
	// Forbidden means that the caller lacks the right.
	Forbidden Result = "forbidden"
	// CrossOrigin means that another site's page sent the request.
	CrossOrigin Result = "cross_origin"
	// UnknownHost means that the proxy serves no such host.
	UnknownHost Result = "unknown_host"
	// BadRequest means that the request is not accepted.
	BadRequest Result = "bad_request"
	// Throttled means that the caller is past a limit (docs/reference/limits.md#the-proxy).
	Throttled Result = "throttled"
	// Unchecked means that the API server did not answer.
	Unchecked Result = "review_failed"
	// HeadDown means that Ray did not answer.
	HeadDown Result = "head_down"
	// Unrecorded means that the request's record or audit line could not be written, so it was not forwarded.
	Unrecorded Result = "not_recorded"
	// Revoked means that an open stream was cut.
	Revoked Result = "revoked"
	// SignedIn means that a session began.
	SignedIn Result = "signed_in"
	// SignedOut means that one ended.
	SignedOut Result = "signed_out"
	// SignInFailed means that one could not begin.
	SignInFailed Result = "sign_in_failed"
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
