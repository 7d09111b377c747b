// Package proxy is `rayguard proxy`: it lets a request through to Ray's dashboard
// or client port only if Kubernetes RBAC allows its caller that kind of request.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	authnv1 "k8s.io/api/authentication/v1"
	"k8s.io/utils/clock"

	"github.com/rayguard/rayguard/internal/kubeauth"
	"github.com/rayguard/rayguard/internal/proxy/signin"
	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/webguard"
)

const (
	// With the reviewer's cache, a revoked right ends an open stream within 35 s.
	recheckEvery = 15 * time.Second
	// How long an open stream outlasts the last answer of the API server.
	unconfirmedGrace = 30 * time.Second
)

var (
	errNoCredentials = errors.New("no credentials")
	errForbidden     = errors.New("forbidden")
)

// Handler is the proxy. Its exported fields are set after NewHandler.
type Handler struct {
	Directory Directory
	// InternalHosts are the names of a Shared proxy's Service, under which the path names the cluster.
	InternalHosts []string
	Reviewer      *kubeauth.Reviewer
	// SignIn is nil where browsers cannot sign in.
	SignIn  *signin.Flow
	Clock   clock.WithDelayedExecution
	Log     *slog.Logger
	Metrics *Metrics

	transport http.RoundTripper
	buffers   bufferPool
	slots     *slots
	reads     *readSampler
	// Each ray:// session holds sessions for reading, and ends with running.
	sessions sync.RWMutex
	running  context.Context
	stop     func()
}

// NewHandler returns a Handler whose open requests take at most memory bytes. A shared one keeps room for each namespace.
func NewHandler(memory int64, shared bool) *Handler {
	h := &Handler{transport: newTransport(nil), slots: newSlots(memory, shared), reads: newReadSampler()}
	h.running, h.stop = context.WithCancel(context.Background())
	return h
}

// call is one request on its way through the proxy.
type call struct {
	w       http.ResponseWriter
	r       *http.Request
	host    string
	backend Backend
	verb    string
	// tokensOnly is set where a cookie does not count.
	tokensOnly   bool
	submissionID string
	// At most one of these is set.
	token   string
	session *signin.Session
	user    *kubeauth.User
}

func (c *call) site() signin.Site { return signin.Site{Host: c.host, Cluster: c.backend.UID} }

func (c *call) source() kubeauth.Source { return kubeauth.SourceOf(c.r, c.backend.cluster()) }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == proxyconfig.HealthPath {
		w.WriteHeader(http.StatusOK)
		return
	}
	c := &call{w: w, r: r, host: hostOf(r)}
	known := h.findBackend(c)
	r, c.verb = c.r, verbFor(c.r)
	switch {
	case !known:
		c.backend = Backend{}
		h.serveOtherHost(c)
	case !strings.HasPrefix(r.URL.Path, "/"):
		h.refuse(c, resultBadRequest, Page{Status: http.StatusBadRequest, Title: "Bad request", Message: "The request has no path."})
	case countFields(r.Header) > maxHeaderFields:
		h.refuse(c, resultBadRequest, tooManyHeadersPage)
	case webguard.RefusesServiceWorker(w, r):
		h.refuse(c, resultBadRequest, serviceWorkerPage)
	case r.URL.Path == proxyconfig.TunnelPath:
		c.tokensOnly = true
		h.serveRay(c, h.serveTunnel)
	case strings.HasPrefix(r.URL.Path, ownPaths):
		h.serveOwn(c)
	default:
		h.serveRay(c, h.forward)
	}
}

// findBackend takes the cluster's name off the path of a request to a Shared proxy's own Service.
func (h *Handler) findBackend(c *call) (known bool) {
	if !slices.Contains(h.InternalHosts, c.host) {
		c.backend, known = h.Directory.Lookup(c.host)
		return known
	}
	rest, hasPrefix := strings.CutPrefix(c.r.URL.EscapedPath(), proxyconfig.InternalPrefix)
	namespace, rest, _ := strings.Cut(rest, "/")
	name, rest, _ := strings.Cut(rest, "/")
	if c.backend, known = h.Directory.LookupCluster(namespace + "/" + name); !hasPrefix || !known {
		return false
	}
	target := *c.r.URL
	target.RawPath = "/" + rest
	target.Path, _ = url.PathUnescape(target.RawPath) // It came from EscapedPath.
	c.r, c.tokensOnly = c.r.WithContext(c.r.Context()), true
	c.r.URL = &target
	return true
}

func (h *Handler) serveRay(c *call, serve func(context.Context, *call)) {
	h.readCredentials(c)
	var err error
	c.user, err = h.check(c.r.Context(), c)
	// The job page fails on a refusal, so a user who may only read is told that there are no datasets.
	noDatasets := errors.Is(err, errForbidden) && c.r.Method == http.MethodGet && matches(datasetsRoute, c.r.URL.EscapedPath())
	if noDatasets {
		c.verb = verbRead
		c.user, err = h.check(c.r.Context(), c)
	}
	switch {
	case err != nil && c.r.Context().Err() != nil:
		h.refuse(c, resultInterrupted, uncheckedPage)
	case errors.Is(err, errNoCredentials), errors.Is(err, kubeauth.ErrBadToken):
		h.askToSignIn(c)
	case errors.Is(err, kubeauth.ErrThrottled):
		h.refuse(c, resultThrottled, throttledPage)
	case errors.Is(err, errForbidden):
		h.refuse(c, resultForbidden, forbiddenPage(c))
	case err != nil:
		h.Log.Error("the API server did not answer", "error", err)
		h.refuse(c, resultUnchecked, uncheckedPage)
	case c.session != nil && !sameOrigin(c.r) && (c.verb == verbWrite || !isNavigation(c.r)):
		h.refuse(c, resultCrossOrigin, crossOriginPage)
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

// readCredentials never falls back from a bad Authorization header to a cookie.
func (h *Handler) readCredentials(c *call) {
	if _, hasHeader := c.r.Header["Authorization"]; hasHeader {
		c.token = kubeauth.BearerToken(c.r)
	} else if h.SignIn != nil && !c.tokensOnly {
		if session, ok := h.SignIn.Session(c.r, c.site()); ok {
			c.session = &session
		}
	}
}

// check returns the caller, also along with errForbidden.
func (h *Handler) check(ctx context.Context, c *call) (*kubeauth.User, error) {
	user, err := h.identify(ctx, c, c.session)
	if err != nil {
		return nil, err
	}
	return user, h.authorize(ctx, c, user)
}

func (h *Handler) authorize(ctx context.Context, c *call, user *kubeauth.User) error {
	for _, object := range c.backend.Right.Objects {
		resource, name, _ := strings.Cut(object, "/")
		allowed, err := h.Reviewer.Allowed(ctx, user, kubeauth.Action{
			Verb: c.verb, Group: "ray.io", Resource: resource, Subresource: c.backend.Right.Subresource, Namespace: c.backend.Namespace, Name: name,
		})
		if allowed || err != nil {
			return err
		}
	}
	return errForbidden
}

func (h *Handler) identify(ctx context.Context, c *call, session *signin.Session) (*kubeauth.User, error) {
	switch {
	case c.token != "":
		return h.Reviewer.Authenticate(ctx, c.token, kubeauth.Scope{Namespace: c.backend.Namespace, Objects: c.backend.Right.Objects}, new(c.source()))
	case session == nil || h.Clock.Now().After(session.Expires):
		return nil, errNoCredentials
	case session.Token == "":
		return kubeauth.NewUser(authnv1.UserInfo{Username: session.Username, Groups: session.Groups}), nil
	}
	user, err := h.Reviewer.Authenticate(ctx, session.Token, kubeauth.Scope{}, nil)
	if err != nil {
		return nil, err
	}
	return kubeauth.NewUser(signin.WithoutScopes(user.UserInfo)), nil
}

// whileAllowed returns a context that ends, and with it any stream, when the caller loses the right.
func (h *Handler) whileAllowed(c *call) (context.Context, func()) {
	ctx, cancel := context.WithCancel(c.r.Context())
	// Few requests last this long, so the rest cost a timer and no goroutine.
	timer := h.Clock.AfterFunc(recheckEvery, func() { go h.recheck(ctx, cancel, c) })
	return ctx, func() {
		timer.Stop()
		cancel()
	}
}

// recheck lets a stream outlive its token. From then on it asks RBAC about the user whom that token last named.
func (h *Handler) recheck(ctx context.Context, cancel func(), c *call) {
	confirmed, user, expired := h.Clock.Now().Add(-recheckEvery), c.user, false
	for {
		var err error
		if !expired {
			var current *kubeauth.User
			current, err = h.identify(ctx, c, c.session)
			user = cmp.Or(current, user)
			expired = c.token != "" && errors.Is(err, kubeauth.ErrBadToken) && kubeauth.MerelyExpired(c.token, h.Clock.Now())
		}
		if err == nil || expired {
			err = h.authorize(ctx, c, user)
		}
		refused := errors.Is(err, errForbidden) || errors.Is(err, errNoCredentials) || errors.Is(err, kubeauth.ErrBadToken)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			confirmed = h.Clock.Now()
		} else if refused || h.Clock.Since(confirmed) >= unconfirmedGrace {
			h.record(c, resultRevoked, 0)
			cancel()
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-h.Clock.After(recheckEvery):
		}
	}
}
