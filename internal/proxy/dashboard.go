package proxy

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/mask"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/proxy/recorder"
	"github.com/rayguard/rayguard/internal/wire/webguard"
)

const rayAuthorization = "X-Ray-Authorization"

// dashboard serves Ray's dashboard and its job API.
type dashboard struct {
	forwarder
	plain, secured http.RoundTripper
	// runs is set wherever a backend is recorded.
	runs *recorder.Follower
}

func newDashboard(out forwarder, runs *recorder.Follower) dashboard {
	dialer := &net.Dialer{Timeout: limits.DialTimeout}
	return dashboard{forwarder: out, plain: newTransport(dialer.DialContext), secured: newTransport(dialWithTLS), runs: runs}
}

func newTransport(dial func(ctx context.Context, network, address string) (net.Conn, error)) http.RoundTripper {
	return webguard.Transport{CacheControl: "private, no-cache", Next: &http.Transport{
		DialContext:            dial,
		ResponseHeaderTimeout:  limits.AnswerTimeout,
		MaxResponseHeaderBytes: limits.ResponseHeaderBytes,
		MaxIdleConns:           1024,
		MaxIdleConnsPerHost:    64,
		IdleConnTimeout:        30 * time.Second,
		DisableCompression:     true,
	}}
}

type backendKey struct{}

// dialWithTLS connects to the dashboard of the backend in ctx. Its last argument is a poolName.
func dialWithTLS(ctx context.Context, _, _ string) (net.Conn, error) {
	backend := ctx.Value(backendKey{}).(*directory.Backend)
	return dialHead(ctx, directory.ClientPort{Address: backend.Address, TLS: true, Identity: backend.Client.Identity})
}

// poolName stands in for the head's address as the key of the connection pool.
// A verified connection is thus never reused for another cluster that later gets that address.
func poolName(backend directory.Backend) string {
	return hex.EncodeToString([]byte(backend.Cluster() + " " + backend.UID + " " + backend.Address))
}

func (d dashboard) serve(w http.ResponseWriter, call authorized) {
	backend := call.backend
	limit := int64(limits.BodyBytes)
	tooLarge := page.TooLarge
	if runsCode(call) {
		limit = limits.SubmissionBytes
		tooLarge = page.TooLargeSubmission
	}
	switch {
	case call.verb == directory.VerbRead && asksForDatasets(call.r):
		answerForRay(w, call, `{"datasets": []}`)
	case backend.RayToken != "" && call.r.Method == http.MethodGet && call.r.URL.Path == "/api/authentication_mode":
		// Callers need no token of Ray's. If its page thought so, it would ask for one after each refusal by the proxy.
		answerForRay(w, call, `{"authentication_mode": "disabled"}`)
	case call.hidesSecrets && readsRaysOwnLog(call.r):
		refuseHiddenLog(w, call)
	case call.r.ContentLength > limit:
		call.refuse(w, audit.BadRequest, tooLarge)
	case backend.JobEnd != nil && backend.Address != "" && call.r.URL.RequestURI() == "/" && page.WantsHTML(call.r):
		call.refuse(w, audit.Allowed, call.withHistory(page.Ended(backend)))
	case backend.Address == "" && backend.JobEnd != nil:
		call.refuse(w, audit.HeadDown, call.withHistory(page.Ended(backend)))
	case backend.Address == "":
		call.refuse(w, audit.HeadDown, page.Down(backend))
	default:
		d.pass(w, call, outgoing(w, call, limit), tooLarge)
	}
}

func answerForRay(w http.ResponseWriter, call authorized, body string) {
	call.record(audit.Allowed, http.StatusOK)
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, body)
}

func runsCode(call authorized) bool {
	return isSubmission(call.r) || (call.backend.IsRecorded && isDeployment(call.r))
}

// prepare does what must come before a request is forwarded. It answers the caller itself unless it returns true.
func (d dashboard) prepare(w http.ResponseWriter, call authorized, request *http.Request, entry *audit.Entry) (answered func(status int), ok bool) {
	if !runsCode(call) {
		if call.backend.IsRecorded {
			answered = d.recordEnd(call)
		}
		return answered, true
	}
	run := takeRun(w, call, request)
	if run == nil {
		return nil, false
	}
	entry.SubmissionID = run.Spec.SubmissionID
	if !call.backend.IsRecorded {
		return nil, true
	}
	answered, err := d.recordRun(call.r.Context(), run)
	if err != nil {
		call.refuseUnrecorded(w, err)
	}
	return answered, err == nil
}

func (d dashboard) pass(w http.ResponseWriter, call authorized, request *http.Request, tooLarge page.Page) {
	entry := call.entry()
	answered, ok := d.prepare(w, call, request, &entry)
	if !ok {
		return
	}
	to := upstream{transport: d.plain, tooLarge: tooLarge}
	if call.backend.TLS {
		to.transport = d.secured
		request = request.WithContext(context.WithValue(request.Context(), backendKey{}, &call.backend))
	}
	hidesPasswords := matchesAny(commandLineRoutes, call.r)
	getsBanner := call.session != nil && call.r.Method == http.MethodGet && call.r.URL.Path == "/"
	to.rewrite = func(r *httputil.ProxyRequest) {
		rewriteForDashboard(r, call.identified)
		if hidesPasswords || call.hidesSecrets || getsBanner {
			askForPlainAnswer(r.Out.Header)
		}
	}
	to.inspect = func(response *http.Response) {
		if hidesPasswords {
			mask.Passwords(response)
		}
		if call.hidesSecrets {
			mask.RuntimeEnvs(response)
		}
		if call.session != nil {
			response.Header.Set(page.HeaderUser, url.PathEscape(call.user))
		}
		if getsBanner {
			banner := page.Banner{User: call.user, Home: call.homeURL(), SignIn: signInPath, SignOut: signOutPath}
			banner.AppendTo(response)
		}
		if answered != nil {
			answered(response.StatusCode)
		}
	}
	d.forward(w, call, request, entry, to)
}

// askForPlainAnswer makes the answer come whole and uncompressed, so that the proxy can change it.
func askForPlainAnswer(header http.Header) {
	for _, name := range []string{"Accept-Encoding", "Range", "If-None-Match", "If-Modified-Since"} {
		header.Del(name)
	}
}

func rewriteForDashboard(request *httputil.ProxyRequest, call identified) {
	out := request.Out
	backend := call.backend
	out.Trailer = nil
	out.URL.Scheme = "http"
	out.URL.User = nil
	out.URL.Host = backend.Address
	if backend.TLS {
		out.URL.Host = poolName(backend)
	}
	backend.Headers.Filter(out.Header)
	call.removeFrom(out.Header)
	callersOwn := request.In.Header.Get(rayAuthorization)
	switch {
	case backend.RayToken != "":
		out.Header.Set(rayAuthorization, "Bearer "+backend.RayToken)
	case callersOwn != "" && !call.isIn(callersOwn):
		// A cluster may set up Ray's token mode by hand. Its users then bring that token.
		out.Header.Set(rayAuthorization, callersOwn)
	}
}
