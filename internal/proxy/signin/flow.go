// Package signin signs browsers in by the authorization code flow and keeps
// their sessions in encrypted cookies, so that any replica can serve them.
package signin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"k8s.io/utils/clock"

	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/seal"
)

const (
	// SessionLifetime is how long a sign-in lasts at most.
	SessionLifetime = 8 * time.Hour
	attemptLifetime = 10 * time.Minute
	maxReturnLength = 2000
	statePurpose    = "state"
)

// ErrStale means that a callback does not match a sign-in that this browser started lately.
var ErrStale = errors.New("this sign-in has expired, or was started in another browser")

// Session is who signed in: either a name with groups, or a token that the API server can review.
type Session struct {
	Username string    `json:"u,omitempty"`
	Groups   []string  `json:"g,omitempty"`
	Token    string    `json:"t,omitempty"`
	Expires  time.Time `json:"e"`

	GroupsProblem GroupsProblem `json:"p,omitempty"`

	// Refresh is an OIDC provider's refresh token, if it gave one. Confirmed is when it last stated the name and groups.
	Refresh   string    `json:"r,omitempty"`
	Confirmed time.Time `json:"c,omitzero"`
	// ID stays the same through refreshes.
	ID string `json:"i,omitempty"`
}

// attempt is one sign-in under way. Only the browser that started it holds it.
type attempt struct {
	Verifier, Nonce, Return string
	Expires                 time.Time
}

// state is what the provider hands back. A tenant can get one for its own host, so it must not last.
type state struct {
	ID, Host string
	Expires  time.Time
}

// Provider is an OAuth server.
type Provider interface {
	// Client returns the server's endpoints with our credentials, and the HTTP client that trusts it.
	Client(ctx context.Context) (oauth2.Config, *http.Client, error)
	// Identify turns the server's answer into a session. nonce is empty for the answer to a refresh.
	Identify(ctx context.Context, token *oauth2.Token, nonce string) (Session, error)
}

// Site is one cluster's dashboard. A session is good for one site only.
type Site struct {
	Host string
	// Cluster tells a re-created cluster from its predecessor, where keys do not.
	Cluster string
}

func (s Site) purpose(what string) string { return what + " " + s.Host + " " + s.Cluster }

// Flow is the sign-in of one proxy.
type Flow struct {
	Provider                 Provider
	Box                      func() (*seal.Box, error)
	Clock                    clock.PassiveClock
	CallbackHost, PublicPort string

	refreshes refreshes
}

func (f *Flow) client(ctx context.Context) (oauth2.Config, *http.Client, error) {
	config, client, err := f.Provider.Client(ctx)
	config.RedirectURL = proxyconfig.Origin(f.CallbackHost, f.PublicPort) + proxyconfig.CallbackPath
	return config, client, err
}

// Start sends the browser to the provider. It will come back to returnTo on site.
func (f *Flow) Start(w http.ResponseWriter, r *http.Request, site Site, returnTo string) error {
	config, _, err := f.client(r.Context())
	if err != nil {
		return err
	}
	box, err := f.Box()
	if err != nil {
		return err
	}
	id := rand.Text()
	try := attempt{Verifier: oauth2.GenerateVerifier(), Nonce: rand.Text(), Return: LocalPath(returnTo), Expires: f.Clock.Now().Add(attemptLifetime)}
	cookie, err := sealValue(box, site.purpose(attemptCookie+id), try)
	if err != nil {
		return err
	}
	sealedState, err := sealValue(box, statePurpose, state{ID: id, Host: site.Host, Expires: try.Expires})
	if err != nil {
		return err
	}
	forgetOldAttempts(w, r)
	setCookie(w, attemptCookie+id, cookie, attemptLifetime)
	redirect(w, config.AuthCodeURL(sealedState, oauth2.S256ChallengeOption(try.Verifier), oauth2.SetAuthURLParam("nonce", try.Nonce)))
	return nil
}

// forgetOldAttempts lets several tabs sign in at once without cookies piling up.
func forgetOldAttempts(w http.ResponseWriter, r *http.Request) {
	const keep = 4
	var attempts []string
	for _, cookie := range r.Cookies() { // Browsers send the oldest first.
		if strings.HasPrefix(cookie.Name, attemptCookie) {
			attempts = append(attempts, cookie.Name)
		}
	}
	for _, name := range attempts[:max(0, len(attempts)-keep)] {
		setCookie(w, name, "", 0)
	}
}

// openState also refuses a callback that is no answer in the code flow.
func (f *Flow) openState(r *http.Request) (box *seal.Box, id, host string, err error) {
	if box, err = f.Box(); err != nil {
		return nil, "", "", err
	}
	answer := r.URL.Query()
	opened, err := openValue[state](box, statePurpose, answer.Get("state"))
	if err != nil || f.Clock.Now().After(opened.Expires) || answer.Get("code")+answer.Get("error") == "" {
		return nil, "", "", ErrStale
	}
	return box, opened.ID, opened.Host, nil
}

// Relay passes the provider's answer from the one callback host to the site
// that started the sign-in. That host comes from our own sealed state. A site's
// pages come from a tenant and can read this URL, so the code is sealed for that
// one sign-in: in the clear, it could finish a sign-in on another cluster.
func (f *Flow) Relay(w http.ResponseWriter, r *http.Request) error {
	box, id, host, err := f.openState(r)
	if err != nil {
		return err
	}
	answer := r.URL.Query()
	relayed := url.Values{"state": answer["state"], "error": answer["error"], "code": {box.Seal(codePurpose(id, host), []byte(answer.Get("code")))}}
	redirect(w, withFragment(proxyconfig.Origin(host, f.PublicPort)+proxyconfig.CallbackPath+"?"+relayed.Encode()))
	return nil
}

func codePurpose(id, host string) string { return "code " + id + " " + host }

// Finish redeems the provider's code, sets the session and sends the browser back to its page.
func (f *Flow) Finish(w http.ResponseWriter, r *http.Request, site Site) (Session, error) {
	box, id, _, err := f.openState(r)
	if err != nil {
		return Session{}, err
	}
	cookie, err := r.Cookie(attemptCookie + id)
	if err != nil {
		return Session{}, ErrStale
	}
	setCookie(w, cookie.Name, "", 0)
	try, err := openValue[attempt](box, site.purpose(cookie.Name), cookie.Value)
	if err != nil || f.Clock.Now().After(try.Expires) {
		return Session{}, ErrStale
	}
	code := []byte(r.URL.Query().Get("code"))
	if site.Host != f.CallbackHost {
		if code, err = box.Open(codePurpose(id, site.Host), string(code)); err != nil {
			return Session{}, ErrStale
		}
	}
	session, err := f.redeem(r, try, string(code))
	if err != nil {
		return Session{}, err
	}
	session.Expires = f.Clock.Now().Add(SessionLifetime)
	if session.Refresh != "" {
		session.ID, session.Confirmed = rand.Text(), f.Clock.Now()
	}
	if err := f.Save(w, r, site, session); err != nil {
		return Session{}, err
	}
	redirect(w, withFragment(try.Return))
	return session, nil
}

func (f *Flow) redeem(r *http.Request, try attempt, code string) (Session, error) {
	if refusal := r.URL.Query().Get("error"); refusal != "" {
		return Session{}, fmt.Errorf("the provider answered %.80q", refusal)
	}
	return f.ask(r.Context(), "code", try.Nonce, func(ctx context.Context, config oauth2.Config) (*oauth2.Token, error) {
		return config.Exchange(ctx, code, oauth2.VerifierOption(try.Verifier))
	})
}

// ask gives the provider a grant, and returns whom it names.
func (f *Flow) ask(ctx context.Context, grant, nonce string, request func(context.Context, oauth2.Config) (*oauth2.Token, error)) (Session, error) {
	config, client, err := f.client(ctx)
	if err != nil {
		return Session{}, err
	}
	ctx = context.WithValue(ctx, oauth2.HTTPClient, client)
	token, err := request(ctx, config)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The body is left out: some providers echo the grant or the client's secret.
		return Session{}, fmt.Errorf("the provider did not accept the %s: HTTP %d %.80q", grant, refusal.Response.StatusCode, refusal.ErrorCode)
	}
	if err != nil {
		return Session{}, fmt.Errorf("reaching the provider: %w", err)
	}
	return f.Provider.Identify(ctx, token, nonce)
}

// Save puts a session into the browser's cookies.
func (f *Flow) Save(w http.ResponseWriter, r *http.Request, site Site, session Session) error {
	box, err := f.Box()
	if err != nil {
		return err
	}
	value, err := sealValue(box, site.purpose(sessionCookie), session)
	if err != nil {
		return err
	}
	return writeSession(w, r, value, session.Expires.Sub(f.Clock.Now()))
}

// Session returns the request's session for site, if it has one that is still good.
func (f *Flow) Session(r *http.Request, site Site) (Session, bool) {
	box, err := f.Box()
	if err != nil {
		return Session{}, false
	}
	session, err := openValue[Session](box, site.purpose(sessionCookie), readSession(r))
	return session, err == nil && f.Clock.Now().Before(session.Expires)
}

// SignOut removes the session's cookies.
func SignOut(w http.ResponseWriter, r *http.Request) {
	_ = writeSession(w, r, "", 0) // An empty value always fits.
}

// LocalPath returns target if a browser would read it as a path on the same host, else "/".
func LocalPath(target string) string {
	hasOddByte := strings.ContainsFunc(target, func(c rune) bool { return c <= ' ' || c >= 0x7f || c == '\\' })
	if _, err := url.Parse(target); err != nil || hasOddByte || len(target) > maxReturnLength ||
		!strings.HasPrefix(target, "/") || strings.HasPrefix(target, "//") || strings.HasPrefix(target, "/.") {
		return "/"
	}
	return target
}

// withFragment keeps a browser from carrying the callback's fragment along to a
// tenant's page. OpenShift puts a token there for whoever asks for the implicit flow.
func withFragment(location string) string {
	if address, fragment, _ := strings.Cut(location, "#"); fragment == "" {
		return address + "#/"
	}
	return location
}

// redirect avoids http.Redirect, which would clean the path and could so make a host of it.
func redirect(w http.ResponseWriter, location string) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Location", location)
	w.WriteHeader(http.StatusFound)
}
