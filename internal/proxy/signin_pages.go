package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/proxy/signin"
	"github.com/rayguard/rayguard/internal/proxyconfig"
)

// Paths that the proxy answers itself.
const (
	ownPaths    = "/.rayguard/"
	signInPath  = ownPaths + "sign-in"
	signOutPath = ownPaths + "sign-out"
)

var (
	signInButton  = page.Button{Text: "Sign in", URL: signInPath}
	signOutButton = page.Button{Text: "Sign out", URL: signOutPath, Post: true}
)

// signInPages signs browsers in and out. flow is nil where they cannot.
type signInPages struct {
	flow    *signin.Flow
	callers identifier
}

// canSignIn is false on a proxy's addresses inside the cluster, to which no provider redirects.
func (s signInPages) canSignIn(call located) bool {
	return s.flow != nil && call.takesCookies() && (call.site.Cluster != "" || call.site.Host == s.flow.CallbackHost)
}

// ask answers a request without valid credentials.
func (s signInPages) ask(w http.ResponseWriter, call located) {
	_, hasHeader := call.r.Header["Authorization"]
	switch {
	case hasHeader || !s.canSignIn(call) || call.r.Method != http.MethodGet || !page.WantsHTML(call.r):
		call.refuse(w, audit.Unauthenticated, tokenPage(call))
	case call.r.Header.Get("Sec-Fetch-Mode") == "navigate":
		call.refuse(w, audit.Unauthenticated, page.Page{
			Status: http.StatusUnauthorized, Title: "Sign in", Message: "Taking you to your organization's sign-in page.",
			Button: page.Button{Text: signInButton.Text, URL: signInPath + "?return=" + url.QueryEscape(call.r.URL.RequestURI()), Follow: true},
		})
	default:
		s.start(w, call, call.r.URL.RequestURI())
	}
}

func tokenPage(call located) page.Page {
	answer := page.NeedsToken
	answer.Detail = page.PluginCommand("dashboard", call.backend.Target)
	switch {
	case call.destination == toApp:
		answer.Title = "Sign in to reach this application"
		answer.Detail += " --app " + cmp.Or(call.backend.App.Name, "NAME")
	case call.isOnHomeHost():
		answer.Title = "Sign in to see your Ray clusters"
		answer.Detail = "kubectl rayguard status"
	}
	return answer
}

func (s signInPages) serve(w http.ResponseWriter, call located) {
	switch path := call.r.URL.Path; {
	case call.destination == nowhere:
		s.serveOtherHost(w, call)
	case s.canSignIn(call) && path == signInPath:
		s.start(w, call, call.r.URL.Query().Get("return"))
	case s.canSignIn(call) && path == proxyconfig.CallbackPath:
		s.finish(w, call)
	case s.canSignIn(call) && path == signOutPath:
		s.signOut(w, call)
	default:
		call.refuse(w, audit.BadRequest, page.NotFound)
	}
}

// serveOtherHost answers on a host without a cluster, which only the Shared proxy's callback host may be.
func (s signInPages) serveOtherHost(w http.ResponseWriter, call located) {
	if s.flow == nil || call.site.Host != s.flow.CallbackHost || call.r.URL.Path != proxyconfig.CallbackPath {
		call.refuse(w, audit.UnknownHost, page.UnknownHost)
	} else if err := s.flow.Relay(w, call.r); err != nil {
		s.refuse(w, call, err)
	}
}

func (s signInPages) start(w http.ResponseWriter, call located, returnTo string) {
	if err := s.flow.Start(w, call.r, call.site, returnTo); err != nil {
		call.audit.Problem("sign-in cannot start", err)
		call.refuse(w, audit.SignInFailed, page.Page{
			Status: http.StatusServiceUnavailable, RetryAfter: page.RetrySeconds, Title: "Sign-in is unavailable",
			Message: "The proxy cannot reach the identity provider. Its log tells an admin why. Tokens still work.",
		})
	}
}

func (s signInPages) finish(w http.ResponseWriter, call located) {
	if !s.callers.reviewer.AllowUnknown(call.source()) { // Each callback is a request to the provider.
		call.refuse(w, audit.Throttled, page.Throttled)
		return
	}
	session, err := s.flow.Finish(w, call.r, call.site)
	if err != nil {
		s.refuse(w, call, err)
		return
	}
	if user, err := s.callers.userOf(call, credentials{session: &session}); err == nil {
		call.user = user.Username
	}
	call.record(audit.SignedIn, http.StatusFound)
}

func (s signInPages) refuse(w http.ResponseWriter, call located, err error) {
	if !errors.Is(err, signin.ErrStale) {
		call.audit.Problem("sign-in failed", err)
	}
	answer := page.Page{Status: http.StatusUnauthorized, Title: "Sign-in failed", Message: "You are not signed in:", Detail: err.Error()}
	if call.destination != nowhere {
		answer.Button = signInButton
	}
	call.refuse(w, audit.SignInFailed, answer)
}

func (s signInPages) signOut(w http.ResponseWriter, call located) {
	switch {
	case call.r.Method != http.MethodPost:
		page.Page{
			Status: http.StatusOK, Title: "Sign out?", Button: signOutButton,
			Message: fmt.Sprintf("This ends your session for %s in this browser. It ends by itself %d hours after sign-in.",
				cmp.Or(call.backend.Target.Name, "the home page"), signin.SessionLifetime/time.Hour),
		}.Write(w, call.r)
	case !sameOrigin(call.r):
		call.refuse(w, audit.CrossOrigin, page.CrossOrigin)
	default:
		signin.SignOut(w, call.r)
		page.Page{
			Status: http.StatusOK, Title: "You are signed out", Button: signInButton,
			Message: "Each dashboard and application has a session of its own, and so has your identity provider. On a shared computer, sign out of those too.",
		}.Write(w, call.r)
	}
}
