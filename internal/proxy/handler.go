// Package proxy is `rayguard proxy`: it lets a request through to Ray's
// dashboard only if Kubernetes RBAC allows its caller that kind of request.
package proxy

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	authnv1 "k8s.io/api/authentication/v1"
	"k8s.io/utils/clock"

	"github.com/rayguard/rayguard/internal/kubeauth"
	"github.com/rayguard/rayguard/internal/pages"
	"github.com/rayguard/rayguard/internal/signin"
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

// Handler is the proxy.
type Handler struct {
	Directory Directory
	Reviewer  *kubeauth.Reviewer
	// SignIn is nil where browsers cannot sign in.
	SignIn  *signin.Flow
	Clock   clock.WithDelayedExecution
	Log     *slog.Logger
	Metrics *Metrics

	backends backends
}

// call is one request on its way through the proxy.
type call struct {
	w      http.ResponseWriter
	r      *http.Request
	host   string
	target Target
	verb   string
	// At most one of these is set.
	token   string
	session *signin.Session
	user    *kubeauth.User
}

func (c *call) site() signin.Site { return signin.Site{Host: c.host, Cluster: c.target.UID} }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &call{w: w, r: r, host: hostOf(r), verb: verbFor(r)}
	var known bool
	c.target, known = h.Directory(c.host)
	switch {
	case !known:
		c.target = Target{}
		h.serveOtherHost(c)
	case !strings.HasPrefix(r.URL.Path, "/"):
		h.refuse(c, resultBadRequest, pages.Page{Status: http.StatusBadRequest, Title: "Bad request", Message: "The request has no path."})
	case strings.HasPrefix(r.URL.Path, ownPaths):
		h.serveOwn(c)
	default:
		h.serveRay(c)
	}
}

func (h *Handler) serveRay(c *call) {
	h.readCredentials(c)
	var err error
	c.user, err = h.check(c.r.Context(), c)
	switch {
	case errors.Is(err, errNoCredentials), errors.Is(err, kubeauth.ErrBadToken):
		h.askToSignIn(c)
	case errors.Is(err, kubeauth.ErrThrottled):
		h.refuse(c, resultThrottled, throttledPage)
	case errors.Is(err, errForbidden):
		h.refuse(c, resultForbidden, forbiddenPage(c))
	case err != nil:
		h.Log.Error("the API server did not answer", "error", err)
		h.refuse(c, resultUnchecked, uncheckedPage)
	case c.session != nil && (c.verb == verbAct || isUpgrade(c.r)) && !sameOrigin(c.r):
		h.refuse(c, resultCrossOrigin, crossOriginPage)
	default:
		ctx, stop := h.whileAllowed(c)
		defer stop()
		h.forward(ctx, c)
	}
}

// readCredentials never falls back from a bad Authorization header to a cookie.
func (h *Handler) readCredentials(c *call) {
	if _, hasHeader := c.r.Header["Authorization"]; hasHeader {
		c.token = kubeauth.BearerToken(c.r)
	} else if h.SignIn != nil {
		if session, ok := h.SignIn.Session(c.r, c.site()); ok {
			c.session = &session
		}
	}
}

// check returns the caller, also along with errForbidden.
func (h *Handler) check(ctx context.Context, c *call) (*kubeauth.User, error) {
	user, err := h.identify(ctx, c.token, c.session)
	if err != nil {
		return nil, err
	}
	for _, object := range [...]string{"rayclusters/" + c.target.Name, c.target.Owner} {
		resource, name, ok := strings.Cut(object, "/")
		if !ok {
			continue
		}
		allowed, err := h.Reviewer.Allowed(ctx, user, kubeauth.Action{
			Verb: c.verb, Group: "ray.io", Resource: resource, Subresource: "dashboard", Namespace: c.target.Namespace, Name: name,
		})
		if allowed || err != nil {
			return user, err
		}
	}
	return user, errForbidden
}

func (h *Handler) identify(ctx context.Context, token string, session *signin.Session) (*kubeauth.User, error) {
	switch {
	case token != "":
		return h.Reviewer.Authenticate(ctx, token)
	case session == nil || h.Clock.Now().After(session.Expires):
		return nil, errNoCredentials
	case session.Token == "":
		return kubeauth.NewUser(authnv1.UserInfo{Username: session.Username, Groups: session.Groups}), nil
	}
	user, err := h.Reviewer.AuthenticateOwn(ctx, session.Token)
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

func (h *Handler) recheck(ctx context.Context, cancel func(), c *call) {
	confirmed := h.Clock.Now().Add(-recheckEvery)
	for {
		_, err := h.check(ctx, c)
		refused := errors.Is(err, errForbidden) || errors.Is(err, errNoCredentials) || errors.Is(err, kubeauth.ErrBadToken)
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

// sameOrigin demands proof. SameSite cookies are not enough: all dashboards share one domain.
func sameOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site == "same-origin"
	}
	self := "https://" + strings.TrimSuffix(r.Host, ":443")
	if origin := r.Header.Get("Origin"); origin != "" {
		return origin == self
	}
	return strings.HasPrefix(r.Referer(), self+"/")
}

func hostOf(r *http.Request) string {
	host := r.Host
	if strings.Contains(host, ":") {
		if withoutPort, _, err := net.SplitHostPort(host); err == nil {
			host = withoutPort
		}
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}
