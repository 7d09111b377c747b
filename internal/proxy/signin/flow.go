// Package signin signs browsers in by the authorization code flow.
//
// A Shared proxy's sessions are sealed RayGuardSessions that all replicas watch. Only the host for sign-in talks to the provider,
// and each other host gets its own cookie. A replica writes the object before it uses a refresh token, so no token is used twice.
//
// Only rayguard's admins can reach those objects. A namespace's admin ends sessions with a RayAccessRevocation, which the proxy
// looks up by the user's name.
package signin

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"k8s.io/utils/clock"

	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/secrets/seal"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

const (
	statePurpose = "state"
	// attemptKept is longer than an attempt is valid, so that a late user can be sent back to the right page.
	attemptKept = proxyconfig.SessionLifetime
)

// The text of each error that a Flow returns is for the user.
var (
	// ErrStale means that a callback does not match a sign-in that this browser started lately.
	ErrStale = errors.New("this sign-in took over 10 minutes, was finished before, or was started in another browser")
	// ErrUnavailable means that another server did not answer. The details have gone to Problem.
	ErrUnavailable = errors.New("sign-in is unavailable")
	// ErrTooOften means that the user is past the limit on new sessions.
	ErrTooOften = errors.New("you have signed in too often just now")
)

// attempt is one sign-in under way. Only the browser that started it holds it.
type attempt struct {
	Verifier, Nonce, Return string
	Expires                 time.Time
}

// state travels through the browser and the provider. It grants nothing, and only says which site waits for the answer.
type state struct{ ID, Host string }

// Flow is the sign-in of one proxy.
type Flow struct {
	Provider Provider
	// Parameters are added to the authorization request.
	Parameters               map[string]string
	Sessions                 Sessions
	Box                      func() (*seal.Box, error)
	Clock                    clock.PassiveClock
	CallbackHost, PublicPort string
	// SignOutURL is a further sign-out to link to, or is empty.
	SignOutURL string
	// Problem logs what only an admin should see.
	Problem func(message string, err error)

	// takesParams is set if the provider last took the client's secret in the request's body.
	takesParams atomic.Bool
}

// forUser logs a failure, and takes the details out of one that is not the user's to mend.
func (f *Flow) forUser(err error) error {
	if err != nil && !errors.Is(err, ErrStale) {
		f.Problem("sign-in failed", err)
	}
	if errors.Is(err, ErrUnavailable) {
		return ErrUnavailable
	}
	return err
}

func unavailable(err error) error { return fmt.Errorf("%w: %w", ErrUnavailable, err) }

// Start sends the browser off to sign in. It will come back to returnTo on site.
func (f *Flow) Start(w http.ResponseWriter, r *http.Request, site Site, returnTo string) error {
	box, err := f.Box()
	if err != nil {
		return f.forUser(unavailable(err))
	}
	waiting := state{ID: rand.Text(), Host: site.Host}
	try, tryErr := f.beginAttempt(w, r, box, site, waiting.ID, returnTo)
	sealedState, sealErr := sealValue(box, statePurpose, waiting)
	if err := errors.Join(tryErr, sealErr); err != nil {
		return f.forUser(unavailable(err))
	}
	return f.forUser(f.Sessions.send(r.Context(), w, try, sealedState))
}

// Finish gives site its cookie, and sends the browser back to its page. It returns that page also with an error.
func (f *Flow) Finish(w http.ResponseWriter, r *http.Request, site Site) (session Session, returnTo string, err error) {
	box, waiting, err := f.openState(r)
	if err != nil {
		return session, "/", f.forUser(err)
	}
	try, err := f.endAttempt(w, r, box, site, waiting.ID)
	returnTo = cmp.Or(try.Return, "/")
	if err != nil {
		return session, returnTo, err
	}
	session, err = f.Sessions.receive(r, box, site, try, waiting.ID)
	if err != nil {
		return session, returnTo, err
	}
	if err := f.setCookieFor(w, r, box, site, session); err != nil {
		return session, returnTo, err
	}
	redirect(w, withFragment(returnTo))
	return session, returnTo, nil
}

func (f *Flow) openState(r *http.Request) (*seal.Box, state, error) {
	box, err := f.Box()
	if err != nil {
		return nil, state{}, unavailable(err)
	}
	opened, err := openValue[state](box, statePurpose, r.URL.Query().Get("state"))
	if err != nil {
		return nil, state{}, ErrStale
	}
	return box, opened, nil
}

func (f *Flow) beginAttempt(w http.ResponseWriter, r *http.Request, box *seal.Box, site Site, id, returnTo string) (attempt, error) {
	try := attempt{
		Verifier: oauth2.GenerateVerifier(),
		Nonce:    rand.Text(),
		Return:   LocalPath(returnTo),
		Expires:  f.Clock.Now().Add(limits.SignInLifetime),
	}
	cookie, err := sealValue(box, site.purpose(attemptCookie+id), try)
	forgetOldAttempts(w, r)
	setCookie(w, attemptCookie+id, cookie, attemptKept)
	return try, err
}

// endAttempt reads and removes an attempt's cookie. It returns an expired attempt too, with ErrStale.
func (f *Flow) endAttempt(w http.ResponseWriter, r *http.Request, box *seal.Box, site Site, id string) (attempt, error) {
	cookie, err := r.Cookie(attemptCookie + id)
	if err != nil {
		return attempt{}, ErrStale
	}
	setCookie(w, cookie.Name, "", 0)
	try, err := openValue[attempt](box, site.purpose(cookie.Name), cookie.Value)
	if err != nil || f.Clock.Now().After(try.Expires) {
		return try, ErrStale
	}
	return try, nil
}
