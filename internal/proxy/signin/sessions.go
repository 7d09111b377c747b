package signin

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"golang.org/x/sync/singleflight"

	"github.com/rayguard/rayguard/internal/secrets/seal"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// Sessions is where a proxy keeps them: InCookies or Stored.
type Sessions interface {
	// End deletes a session that no longer counts. It returns ErrEnded, or else why it could not.
	End(ctx context.Context, session Session) error
	// WhenEnded calls end if the session is deleted before stop is called.
	WhenEnded(session Session, end func()) (stop func())
	// IsStalled reports whether news of deleted sessions no longer arrives.
	IsStalled() bool

	// send redirects a browser that is to sign in, and receive reads the answer that it comes back with.
	send(ctx context.Context, w http.ResponseWriter, try attempt, state string) error
	receive(r *http.Request, box *seal.Box, site Site, try attempt, id string) (Session, error)
	cookieOf(session Session) Session
	current(ctx context.Context, brought Session) (Session, error)
	signOut(ctx context.Context, brought Session) (Session, error)
}

// InCookies is for a Dedicated proxy. Its one site talks to the provider itself, and keeps the whole session in its cookie.
type InCookies struct{ *Flow }

// End implements Sessions.
func (InCookies) End(context.Context, Session) error { return ErrEnded }

// WhenEnded implements Sessions.
func (InCookies) WhenEnded(Session, func()) func() { return func() {} }

// IsStalled implements Sessions.
func (InCookies) IsStalled() bool { return false }

func (c InCookies) send(ctx context.Context, w http.ResponseWriter, try attempt, state string) error {
	return c.sendToProvider(ctx, w, try, state, false)
}

func (c InCookies) receive(r *http.Request, _ *seal.Box, _ Site, try attempt, _ string) (Session, error) {
	session, err := c.redeem(r, try)
	return session, c.forUser(err)
}

func (InCookies) cookieOf(session Session) Session { return session }

func (InCookies) current(_ context.Context, brought Session) (Session, error) {
	if brought.Token == "" { // The tenant can read the key that seals these cookies, so a name in one proves nothing.
		return Session{}, ErrEnded
	}
	return brought, nil
}

func (InCookies) signOut(_ context.Context, brought Session) (Session, error) { return brought, nil }

// Stored is for a Shared proxy. It stores each session once, and only its host for sign-in talks to the provider:
//
//	site: Start  →  sign-in host: Authorize  →  provider  →  sign-in host: Callback  →  site: Finish
//
// Authorize leaves out the provider for a browser that is signed in already.
type Stored struct {
	*Flow
	*Store
	refreshes singleflight.Group
}

// End implements Sessions.
func (s *Stored) End(ctx context.Context, session Session) error {
	return cmp.Or(s.Delete(ctx, session.ID), ErrEnded)
}

func (s *Stored) send(_ context.Context, w http.ResponseWriter, _ attempt, state string) error {
	redirect(w, proxyconfig.Origin(s.CallbackHost, s.PublicPort)+AuthorizePath+"?"+url.Values{"state": {state}}.Encode())
	return nil
}

func (*Stored) cookieOf(session Session) Session {
	return Session{ID: session.ID, Expires: session.Expires}
}

func (s *Stored) current(ctx context.Context, brought Session) (Session, error) {
	session, err := s.Get(ctx, brought.ID)
	if err != nil || session.Refresh == "" {
		return session, err
	}
	return s.refreshIfDue(ctx, session)
}

func (s *Stored) signOut(ctx context.Context, brought Session) (Session, error) {
	return s.deleteWithSiblings(ctx, brought.ID)
}
