package proxy

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	authnv1 "k8s.io/api/authentication/v1"

	"github.com/rayguard/rayguard/internal/kubeauth"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/proxy/signin"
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

// refuseCaller answers a request whose check has failed.
func (h *Handler) refuseCaller(c *call, err error) {
	switch {
	case c.r.Context().Err() != nil:
		h.refuse(c, resultInterrupted, page.Unchecked)
	case errors.Is(err, errNoCredentials), errors.Is(err, kubeauth.ErrBadToken):
		h.askToSignIn(c)
	case errors.Is(err, kubeauth.ErrThrottled):
		h.refuse(c, resultThrottled, page.Throttled)
	case errors.Is(err, errForbidden):
		h.refuse(c, resultForbidden, forbiddenPage(c))
	default:
		h.Log.Error("the API server did not answer", "error", err)
		h.refuse(c, resultUnchecked, page.Unchecked)
	}
}

// readCredentials never falls back from a bad Authorization header to a cookie.
func (h *Handler) readCredentials(c *call) {
	if _, hasHeader := c.r.Header["Authorization"]; hasHeader {
		c.token = kubeauth.BearerToken(c.r)
	} else if h.SignIn != nil && !c.tokensOnly {
		c.session = h.currentSession(c)
	}
}

// currentSession returns nil where there is none. It gives the browser a session that was refreshed.
func (h *Handler) currentSession(c *call) *signin.Session {
	brought, ok := h.SignIn.Session(c.r, c.site())
	if !ok {
		return nil
	}
	session, err := h.SignIn.Current(c.r.Context(), brought)
	if err == nil && !session.Confirmed.Equal(brought.Confirmed) {
		err = h.SignIn.Save(c.w, c.r, c.site(), session)
	}
	if err != nil {
		h.Log.Info("a session has ended", "user", clip(brought.Username), "reason", err)
		signin.SignOut(c.w, c.r)
		return nil
	}
	return &session
}

// check returns the caller, also along with errForbidden.
func (h *Handler) check(ctx context.Context, c *call) (*kubeauth.User, error) {
	user, err := h.identify(ctx, c, c.session)
	if err != nil {
		return nil, err
	}
	return user, h.authorize(ctx, user, c.backend, c.verb)
}

func (h *Handler) authorize(ctx context.Context, user *kubeauth.User, backend directory.Backend, verb string) error {
	for _, object := range backend.Right.Objects {
		resource, name, _ := strings.Cut(object, "/")
		allowed, err := h.Reviewer.Allowed(ctx, user, kubeauth.Action{
			Verb: verb, Group: directory.RayGroup, Resource: resource, Subresource: backend.Right.Subresource, Namespace: backend.Namespace, Name: name,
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
		current, err := h.SignIn.CurrentForStream(ctx, *session) // A new request's is current already.
		if err != nil {
			return nil, errNoCredentials
		}
		return kubeauth.NewUser(authnv1.UserInfo{Username: current.Username, Groups: current.Groups}), nil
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
			err = h.authorize(ctx, user, c.backend, c.verb)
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
