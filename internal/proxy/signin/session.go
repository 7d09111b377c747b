package signin

import (
	"context"
	"errors"
	"net/http"
	"time"

	"golang.org/x/oauth2"
	authnv1 "k8s.io/api/authentication/v1"

	"github.com/rayguard/rayguard/internal/secrets/seal"
)

// ErrEnded means that a session has expired, was signed out, or is no longer confirmed by the provider.
var ErrEnded = errors.New("the session has ended")

// Session is who signed in. Where there is a Token, the API server's review of it counts, and not the name.
type Session struct {
	// ID names the stored session. A Shared proxy's cookies hold only this and Expires.
	ID      string    `json:"i,omitempty"`
	Expires time.Time `json:"e"`
	Started time.Time `json:"s,omitzero"`
	// Browser is the same for the sessions of tabs that signed in at the same moment.
	Browser string `json:"w,omitempty"`

	Username      string                        `json:"u,omitempty"`
	Groups        []string                      `json:"g,omitempty"`
	Extra         map[string]authnv1.ExtraValue `json:"x,omitempty"`
	GroupsProblem GroupsProblem                 `json:"p,omitempty"`
	Token         string                        `json:"t,omitempty"`

	// Refresh is an OIDC provider's refresh token, if it gave one. Confirmed is when it last stated the name and groups.
	Refresh   string    `json:"r,omitempty"`
	Confirmed time.Time `json:"c,omitzero"`
	// NextRefresh is when a replica may next use that token. Refreshing is set while one does.
	NextRefresh time.Time `json:"n,omitzero"`
	Refreshing  bool      `json:"b,omitempty"`
	// AuthStyle is how the provider took the client's secret, so that the refresh token need be sent only once.
	AuthStyle oauth2.AuthStyle `json:"a,omitempty"`

	// idToken is set only during a sign-in, and is not stored.
	idToken string
}

// Site is one dashboard, published port or home page. A cookie is good for one site only.
type Site struct {
	Host string
	// UID tells a re-created Ray object from its predecessor, where keys do not. The home page has HomeUID.
	UID string
}

// HomeUID is part of the cookies of the home page, so it must not change.
const HomeUID = "home"

func (s Site) purpose(what string) string { return what + " " + s.Host + " " + s.UID }

// Brought returns what a request's cookie holds for site. Current says whether that still counts.
func (f *Flow) Brought(r *http.Request, site Site) (Session, bool) {
	box, err := f.Box()
	if err != nil {
		return Session{}, false
	}
	session, err := openValue[Session](box, site.purpose(sessionCookie), readSession(r))
	return session, err == nil && f.Clock.Now().Before(session.Expires)
}

// Current returns a session as it is now. It asks the provider again when that is due.
func (f *Flow) Current(ctx context.Context, brought Session) (Session, error) {
	if !f.Clock.Now().Before(brought.Expires) {
		return Session{}, ErrEnded
	}
	return f.Sessions.current(ctx, brought)
}

// setCookieFor gives the browser a site's cookie.
func (f *Flow) setCookieFor(w http.ResponseWriter, r *http.Request, box *seal.Box, site Site, session Session) error {
	value, err := sealValue(box, site.purpose(sessionCookie), f.Sessions.cookieOf(session))
	if err != nil {
		return err
	}
	return writeSession(w, r, value, session.Expires.Sub(f.Clock.Now()))
}
