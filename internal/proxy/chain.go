// Package proxy is `rayguard proxy`: it lets a request through to Ray, or to a published port,
// only if Kubernetes RBAC allows its caller that kind of request.
//
// A request passes these steps. Each has a file of its name, and either answers or hands a new value to the next:
//
//	resolve    whose site is this, and what right does the request need?   located
//	cors       does it come from a web page that the owner has allowed?
//	identify   who is calling?                                             identified
//	meter      count what the caller uses
//	reserve    is there room for this caller and this namespace?           reserved
//	authorize  may the caller do this, now and while it lasts?             authorized
//	record     write an action into the audit log before it is forwarded
//
// The yes or no is in authorize.go, and stream.go asks again while a request lasts. verbs.go says which requests only read,
// and the package auth asks the API server about tokens and rights.
// An allowed request then reaches dashboard.go, tunnel.go, app.go, home.go or history.go.
// runs.go stores the RayRun of a request that runs code.
// Every number that limits it is in the package limits.
//
// ray:// with a client certificate takes none of these steps. relay.go checks its certificate instead.
package proxy

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/home"
	"github.com/rayguard/rayguard/internal/proxy/keys"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/recorder"
	"github.com/rayguard/rayguard/internal/proxy/signin"
	"github.com/rayguard/rayguard/internal/shared/rates"
)

// step is like an http.Handler. The type of its request says which steps that request has passed.
type step[T located | identified | reserved | authorized] func(http.ResponseWriter, T)

// Config is what a Proxy is made from.
type Config struct {
	Directory directory.Directory
	// InternalHosts are the names of a Shared proxy's Service, under which the path names the cluster.
	InternalHosts []string
	Reviewer      *auth.Reviewer
	Keys          keys.Store
	Revocations   Revocations
	Budget        *limits.Budget
	Audit         *audit.Log
	Usage         *audit.Usage
	Metrics       *prometheus.Registry
	Clock         clock.WithDelayedExecution
	// SignIn is nil where browsers cannot sign in.
	SignIn *signin.Flow
	// Home is nil for a proxy without a home page.
	Home *home.Home
	// These are nil for a Dedicated proxy.
	Runs     *recorder.Follower
	KeyUsage *recorder.KeyUsage
	// Certificate returns the proxy's certificate, in PEM form.
	Certificate func() string
	// TakesGRPC lets callers speak HTTP/2 to the port for routers.
	TakesGRPC bool
	// PingAfter is how long a WebSocket may be quiet.
	PingAfter time.Duration
}

// NewHandler returns the chain. Its server must use a limits.Listener.
func NewHandler(config Config) http.Handler {
	callers := identifier{Config: &config}
	renewing := &renewals{}
	browsers := newSignInPages(config.SignIn, callers)
	out := forwarder{pingAfter: config.PingAfter}
	pages := homePages{Config: &config}
	destinations := map[destination]step[authorized]{
		toDashboard: newDashboard(out, config.Runs).serve,
		toTunnel:    tunnelServer{Config: &config}.serve,
		toApp:       newApp(out).serve,
		toHome:      pages.show,
		toHistory:   pages.showHistory,
		toLink:      pages.followLink,
	}

	// The chain is built from the last step to the first.
	recording := record(func(w http.ResponseWriter, call authorized) { destinations[call.destination](w, call) })
	authorizing := authorizer{identifier: callers, renewals: renewing, next: recording}
	reserving := reserver{Config: &config, rates: rates.New(limits.Remembered), quotas: limits.NewQuotas(), next: authorizing.serve}
	identifying := callers.before(meter(config.Usage, config.KeyUsage, reserving.serve), browsers.ask)
	return resolver{
		Config:    &config,
		ownPages:  browsers.serve,
		renew:     callers.before(renewing.serve, browsers.ask),
		strangers: limits.NewBudget(limits.UnidentifiedBytes),
		selfTest:  selfTest{Config: &config, rates: rates.New(limits.Remembered), budget: limits.NewBudget(limits.SelfTestBytes)}.serve,
		next:      allowOrigins(identifying),
	}
}
