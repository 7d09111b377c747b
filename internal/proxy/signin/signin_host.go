package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/secrets/seal"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// AuthorizePath is where a site sends a browser on a Shared proxy's host for sign-in.
const AuthorizePath = "/.rayguard/authorize"

// handoverLifetime is enough for one redirect.
const handoverLifetime = time.Minute

// handover is what the sign-in host tells a site. That site's pages come from a tenant and may get to read it,
// so it is sealed for one attempt on that site.
type handover struct {
	Session string
	// Failure is the text of an error, if there is no Session. Known is its place in knownFailures, counted from 1, or 0.
	Failure string
	Known   int
	Expires time.Time
}

var knownFailures = []error{ErrStale, ErrUnavailable, ErrTooOften}

func handoverPurpose(waiting state) string { return "handover " + waiting.ID + " " + waiting.Host }

func (f *Flow) signInSite() Site { return Site{Host: f.CallbackHost} }

var errEmbedded = errors.New("sign-in was started inside another page; open the address in a tab of its own")

// isTopLevel is false for a frame or a script's request, whose page could read the address that a session is handed over in.
// No page can make a browser leave out this header.
func isTopLevel(r *http.Request) bool {
	destination := r.Header.Get("Sec-Fetch-Dest")
	return destination == "document" || destination == ""
}

// Authorize hands a browser's session to the site that asks for it. Without one, it sends the browser to the provider.
func (s *Stored) Authorize(w http.ResponseWriter, r *http.Request) error {
	if !isTopLevel(r) {
		return errEmbedded
	}
	box, waiting, err := s.openState(r)
	if err != nil {
		return s.forUser(err)
	}
	brought, hadSession := s.Brought(r, s.signInSite())
	if hadSession {
		session, err := s.stillSignedIn(r.Context(), brought)
		if !errors.Is(err, ErrEnded) {
			return s.handOver(w, r, box, waiting, session, err)
		}
	}
	if _, err := r.Cookie(browserCookie); err != nil {
		setCookie(w, browserCookie, rand.Text(), attemptKept)
	}
	try, err := s.beginAttempt(w, r, box, s.signInSite(), waiting.ID, "")
	if err == nil {
		// The next person at this browser must not come back as a user who signed out, or whose session was ended.
		err = s.sendToProvider(r.Context(), w, try, r.URL.Query().Get("state"), hadSession || hasSignedOut(r))
	}
	if err != nil {
		return s.handOver(w, r, box, waiting, Session{}, err)
	}
	return nil
}

// stillSignedIn also asks about OpenShift's token. A site would refuse one that is revoked, and send the browser back here for ever.
func (f *Flow) stillSignedIn(ctx context.Context, brought Session) (Session, error) {
	session, err := f.Current(ctx, brought)
	if err == nil && session.Token != "" {
		_, err = f.Provider.Identify(ctx, &oauth2.Token{AccessToken: session.Token}, "")
	}
	switch {
	case errors.Is(err, ErrEnded), errors.Is(err, auth.ErrBadToken):
		return Session{}, ErrEnded
	case err != nil:
		return Session{}, unavailable(err)
	default:
		return session, nil
	}
}

// Callback stores the session that the provider's answer leads to, and passes it or the failure on to the site.
func (s *Stored) Callback(w http.ResponseWriter, r *http.Request) error {
	if !isTopLevel(r) {
		return errEmbedded
	}
	box, waiting, err := s.openState(r)
	answer := r.URL.Query()
	isCodeFlowAnswer := cmp.Or(answer.Get("code"), answer.Get("error")) != ""
	if err != nil || !isCodeFlowAnswer {
		return s.forUser(cmp.Or(err, ErrStale))
	}
	var session Session
	try, err := s.endAttempt(w, r, box, s.signInSite(), waiting.ID)
	if err == nil {
		session, err = s.redeem(r, try)
	}
	if err != nil && !errors.Is(err, ErrStale) && !errors.Is(err, ErrUnavailable) { // The next try must let the user choose another account.
		setCookie(w, signedOutCookie, "1", limits.SignOutKept)
	}
	if err == nil {
		s.noteSignIn(w, box, session.idToken)
		session, err = s.storeSession(r, session)
	}
	if err == nil {
		err = s.setCookieFor(w, r, box, s.signInSite(), session)
	}
	return s.handOver(w, r, box, waiting, session, err)
}

// storeSession leaves a browser with one session, also when a second tab signs in later.
func (s *Stored) storeSession(r *http.Request, session Session) (Session, error) {
	ctx := r.Context()
	if browser, err := r.Cookie(browserCookie); err == nil {
		session.Browser = fmt.Sprintf("%.32s", browser.Value)
	}
	brought, hadSession := s.Brought(r, s.signInSite())
	if !hadSession {
		return s.Create(ctx, session)
	}
	earlier, err := s.change(ctx, brought.ID, func(stored *Session) bool {
		sameUser := stored.Username == session.Username
		if sameUser { // Some providers keep only the newest refresh token.
			session.ID = stored.ID
			session.Expires = stored.Expires
			*stored = session
		}
		return sameUser
	})
	if err == nil && earlier.Username == session.Username {
		return earlier, nil
	}
	if _, err := s.deleteWithSiblings(ctx, brought.ID); err != nil {
		return Session{}, unavailable(err)
	}
	return s.Create(ctx, session)
}

func (f *Flow) handOver(w http.ResponseWriter, r *http.Request, box *seal.Box, waiting state, session Session, failure error) error {
	message := handover{Session: session.ID, Expires: f.Clock.Now().Add(handoverLifetime)}
	if failure != nil {
		message.Session = ""
		message.Failure = f.forUser(failure).Error()
		message.Known = 1 + slices.IndexFunc(knownFailures, func(known error) bool { return errors.Is(failure, known) })
	}
	code, err := sealValue(box, handoverPurpose(waiting), message)
	if err != nil {
		return f.forUser(unavailable(err))
	}
	query := url.Values{"state": {r.URL.Query().Get("state")}, "code": {code}}
	callback := proxyconfig.Origin(waiting.Host, f.PublicPort) + proxyconfig.CallbackPath
	redirect(w, withFragment(callback+"?"+query.Encode()))
	return nil
}

// receive is the site's end of handOver.
func (s *Stored) receive(r *http.Request, box *seal.Box, site Site, _ attempt, id string) (Session, error) {
	purpose := handoverPurpose(state{ID: id, Host: site.Host})
	message, err := openValue[handover](box, purpose, r.URL.Query().Get("code"))
	switch {
	case err != nil || s.Clock.Now().After(message.Expires):
		return Session{}, ErrStale
	case message.Known > 0:
		return Session{}, knownFailures[message.Known-1]
	case message.Failure != "":
		return Session{}, errors.New(message.Failure)
	}
	session, err := s.Get(r.Context(), message.Session)
	if err != nil && !errors.Is(err, ErrEnded) {
		return Session{}, s.forUser(unavailable(err))
	}
	return session, err
}
