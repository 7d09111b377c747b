// Package doctor tests an installation from where the user sits. It stores nothing, and runs nothing on a Ray cluster.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/endpoint"
	"github.com/rayguard/rayguard/internal/wire/connector"
)

// Verdict is what came of a check.
type Verdict string

// The verdicts. A note is worth knowing, and is no failure.
const (
	Pass Verdict = "pass"
	Note Verdict = "note"
	Skip Verdict = "skip"
	Fail Verdict = "fail"
)

// Result is one line of the report.
type Result struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"result"`
	Message string  `json:"message"`
	// Remedy is set for a failure.
	Remedy string `json:"remedy,omitempty"`
}

func passed(format string, args ...any) Result  { return result(Pass, format, args...) }
func noted(format string, args ...any) Result   { return result(Note, format, args...) }
func skipped(format string, args ...any) Result { return result(Skip, format, args...) }

func failed(remedy, format string, args ...any) Result {
	failure := result(Fail, format, args...)
	failure.Remedy = remedy
	return failure
}

func result(verdict Verdict, format string, args ...any) Result {
	return Result{Verdict: verdict, Message: fmt.Sprintf(format, args...)}
}

// unreadable skips what the caller may not read. Any other error is a failure.
func unreadable(what string, err error) Result {
	if apierrors.IsForbidden(err) {
		return skipped("You may not read %s.", what)
	}
	return failed("Check your kubeconfig, and that the API server is up.", "%s cannot be read: %v", what, err)
}

// Doctor examines one namespace, and one of its clusters if it has any.
type Doctor struct {
	// Cluster has a nil Access if there is no cluster to test with.
	endpoint.Cluster
	Namespace string
	// Silence is how long a connection is tested without traffic. Zero skips that.
	Silence time.Duration

	// The rest is what checks find out for later ones.

	// policy is nil if none was found, and noPolicy then says why.
	policy   *v1alpha1.RayGuardPolicy
	noPolicy Result
	// site is the address to test from outside. It is nil if there is none, and noSite then says why.
	site   *url.URL
	noSite string
	web    *http.Client
	// ray is nil unless the caller's token opens the dashboard.
	ray *connector.Remote
	// authorization is the provider's page to which a sign-in leads.
	authorization *url.URL
}

const checkTimeout = 30 * time.Second

// check is one named test.
type check struct {
	name string
	run  func(context.Context) Result
	// timeout is zero for checkTimeout.
	timeout time.Duration
}

// Run hands each result to report as soon as it is known.
func (d *Doctor) Run(ctx context.Context, report func(Result)) {
	d.findPolicy(ctx)
	d.findSite()
	for _, check := range d.checks() {
		limited, cancel := context.WithTimeout(ctx, cmp.Or(check.timeout, checkTimeout))
		found := check.run(limited)
		cancel()
		found.Check = check.name
		report(found)
	}
}

// checks lists them in the order in which they must run.
func (d *Doctor) checks() []check {
	return []check{
		{name: "kubernetes-version", run: d.kubernetesVersion},
		{name: "kuberay-version", run: d.kubeRayVersion},
		{name: "operator-version", run: d.operatorVersion},
		{name: "plugin-version", run: d.pluginVersion},
		{name: "policy", run: d.policyIsReady},
		{name: "policy-settings", run: d.policySettings},
		{name: "webhooks", run: d.webhooks},
		{name: "guards", run: d.guards},
		{name: "route-guard", run: d.routeGuard},
		{name: "network-policies", run: d.needsCluster(d.networkPolicies)},
		{name: "route", run: d.needsCluster(d.route)},
		{name: "dns", run: d.needsSite(d.dns)},
		{name: "certificate", run: d.needsSite(d.certificate)},
		{name: "address", run: d.needsSite(d.address)},
		{name: "caller-address", run: d.needsSite(d.callerAddress)},
		{name: "credential", run: d.needsCluster(d.credential)},
		{name: "rights", run: d.needsCluster(d.rights)},
		{name: "ray-version", run: d.needsCluster(d.rayVersion)},
		{name: "sign-in-provider", run: d.needsSite(d.provider)},
		{name: "sign-in-redirect", run: d.needsSite(d.redirect)},
		{name: "websocket", run: d.needsSite(d.webSocket)},
		{name: "upload", run: d.needsSite(d.upload), timeout: 2 * time.Minute},
		{name: "streaming", run: d.needsSite(d.streaming)},
		{name: "silence", run: d.needsSite(d.silence), timeout: d.Silence + checkTimeout},
	}
}

// needsSite skips a check if there is no site to send requests to.
func (d *Doctor) needsSite(check func(context.Context) Result) func(context.Context) Result {
	return func(ctx context.Context) Result {
		if d.site == nil {
			return skipped("%s", d.noSite)
		}
		return check(ctx)
	}
}

func (d *Doctor) needsCluster(check func(context.Context) Result) func(context.Context) Result {
	if d.Access != nil {
		return check
	}
	return func(context.Context) Result {
		return skipped("The namespace %s has no protected Ray cluster that you may see. Name one, or use -n.", d.Namespace)
	}
}
