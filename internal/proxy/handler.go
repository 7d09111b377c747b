// Package proxy is `rayguard proxy`: it lets a request through to Ray's dashboard
// or client port only if Kubernetes RBAC allows its caller that kind of request.
package proxy

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"k8s.io/utils/clock"

	"github.com/rayguard/rayguard/internal/kubeauth"
	"github.com/rayguard/rayguard/internal/limits"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/home"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/proxy/signin"
	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/webguard"
)

// Handler is the proxy. Its exported fields are set after NewHandler.
type Handler struct {
	Directory directory.Directory
	// InternalHosts are the names of a Shared proxy's Service, under which the path names the cluster.
	InternalHosts []string
	Reviewer      *kubeauth.Reviewer
	// SignIn is nil where browsers cannot sign in.
	SignIn *signin.Flow
	// Home is nil for a proxy without a home page.
	Home *home.Home
	// HideSecrets masks runtime_env for callers who may only read.
	HideSecrets bool
	Clock       clock.WithDelayedExecution
	Log         *slog.Logger
	Metrics     *Metrics

	transport, tlsTransport, appTransport http.RoundTripper
	buffers                               bufferPool
	slots                                 *slots
	reads                                 *readSampler
	// Each ray:// session holds sessions for reading, and ends with running.
	sessions sync.RWMutex
	running  context.Context
	stop     func()
}

// NewHandler returns a Handler whose open requests take at most memory bytes. A shared one keeps room for each namespace.
func NewHandler(memory int64, shared bool) *Handler {
	h := &Handler{
		transport: newTransport((&net.Dialer{Timeout: limits.DialTimeout}).DialContext), tlsTransport: newTransport(dialWithTLS), appTransport: newAppTransport(),
		slots: newSlots(memory, shared), reads: newReadSampler(),
	}
	h.running, h.stop = context.WithCancel(context.Background())
	return h
}

// call is one request on its way through the proxy.
type call struct {
	w       http.ResponseWriter
	r       *http.Request
	host    string
	backend directory.Backend
	verb    string
	// tokensOnly is set where a cookie does not count.
	tokensOnly   bool
	submissionID string
	masksEnv     bool
	// At most one of these is set.
	token   string
	session *signin.Session
	user    *kubeauth.User
}

func (c *call) site() signin.Site { return signin.Site{Host: c.host, Cluster: c.backend.UID} }

func (c *call) source() kubeauth.Source { return kubeauth.SourceOf(c.r, c.backend.Cluster()) }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == proxyconfig.HealthPath {
		w.WriteHeader(http.StatusOK)
		return
	}
	c := &call{w: w, r: r, host: hostOf(r)}
	known := h.findBackend(c)
	if r, c.verb = c.r, verbFor(c.r); c.backend.App != nil {
		c.verb = directory.VerbWrite
	}
	isDashboard := c.backend.App == nil && !h.isHome(c)
	switch {
	case !known:
		c.backend = directory.Backend{}
		h.serveOtherHost(c)
	case !strings.HasPrefix(r.URL.Path, "/"):
		h.refuse(c, resultBadRequest, page.Page{Status: http.StatusBadRequest, Title: "Bad request", Message: "The request has no path."})
	case countFields(r.Header) > limits.HeaderFields:
		h.refuse(c, resultBadRequest, page.TooManyHeaders)
	case webguard.RefusesServiceWorker(w, r):
		h.refuse(c, resultBadRequest, page.ServiceWorker)
	case isDashboard && r.URL.Path == proxyconfig.TunnelPath:
		c.tokensOnly = true
		h.serveRay(c, h.serveTunnel)
	case isDashboard && strings.HasPrefix(r.URL.EscapedPath(), proxyconfig.AppsPrefix):
		h.enterApp(c)
	case strings.HasPrefix(r.URL.Path, ownPaths):
		h.serveOwn(c)
	case isDashboard:
		h.serveRay(c, h.forward)
	case h.isHome(c):
		h.serveHome(c)
	default:
		h.serveRay(c, h.forwardToApp)
	}
}

// findBackend takes the cluster's or owner's name off the path of a request to a Shared proxy's own Service.
func (h *Handler) findBackend(c *call) (known bool) {
	if h.isHome(c) {
		c.backend.UID = homeSite
		return true
	}
	if !slices.Contains(h.InternalHosts, c.host) {
		c.backend, known = h.Directory.Lookup(c.host)
		return known
	}
	target, rest := proxyconfig.CutInternalPath(c.r.URL.EscapedPath())
	if c.backend, known = h.Directory.LookupTarget(target); known {
		c.enter(rest)
	}
	return known
}

// enter continues with the rest of an escaped path. Many sites share such a host, so no cookie counts.
func (c *call) enter(rest string) {
	target := *c.r.URL
	target.RawPath = "/" + rest
	target.Path, _ = url.PathUnescape(target.RawPath) // It came from EscapedPath.
	c.r, c.tokensOnly = c.r.WithContext(c.r.Context()), true
	c.r.URL = &target
}

// acts reports whether the request may change something. Any request to an application needs directory.VerbWrite, so there the method decides.
func (c *call) acts() bool {
	if c.backend.App != nil {
		return c.r.Method != http.MethodGet && c.r.Method != http.MethodHead
	}
	return c.verb == directory.VerbWrite
}

func (h *Handler) serveRay(c *call, serve func(context.Context, *call)) {
	h.readCredentials(c)
	var err error
	c.user, err = h.check(c.r.Context(), c)
	// The job page fails on a refusal, so a user who may only read is told that there are no datasets.
	noDatasets := errors.Is(err, errForbidden) && c.backend.App == nil && c.r.Method == http.MethodGet && matches(datasetsRoute, c.r.URL.EscapedPath())
	if noDatasets {
		c.verb = directory.VerbRead
		c.user, err = h.check(c.r.Context(), c)
	}
	switch {
	case err != nil:
		h.refuseCaller(c, err)
	case c.session != nil && !sameOrigin(c.r) && (c.acts() || !isNavigation(c.r)):
		h.refuse(c, resultCrossOrigin, page.CrossOrigin)
	case noDatasets:
		h.record(c, resultAllowed, http.StatusOK)
		c.w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(c.w, `{"datasets": []}`)
	default:
		ctx, stop := h.whileAllowed(c)
		defer stop()
		serve(ctx, c)
	}
}
