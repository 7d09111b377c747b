package proxy

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/proxy/signin"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// Paths that the proxy answers itself.
const (
	ownPaths    = "/.rayguard/"
	signInPath  = proxyconfig.SignInPath
	signOutPath = ownPaths + "sign-out"
	// signedOutPath is on the host for sign-in.
	signedOutPath = ownPaths + "signed-out"
)

var (
	signInButton  = page.Button{Text: "Sign in", URL: signInPath}
	signOutButton = page.Button{Text: "Sign out", URL: signOutPath, Post: true}
)

// signInPages signs browsers in and out. flow is nil where they cannot.
type signInPages struct {
	flow *signin.Flow
	// host is nil unless the proxy has a host for sign-in.
	host    *signin.Stored
	callers identifier
}

func newSignInPages(flow *signin.Flow, callers identifier) signInPages {
	pages := signInPages{flow: flow, callers: callers}
	if flow != nil {
		pages.host, _ = flow.Sessions.(*signin.Stored)
	}
	return pages
}

// canSignIn is false on a proxy's addresses inside the cluster, to which no provider redirects.
func (s signInPages) canSignIn(call located) bool {
	return s.flow != nil && call.takesCookies() && (call.site.UID != "" || call.site.Host == s.flow.CallbackHost)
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

// ask answers a request without valid credentials.
func (s signInPages) ask(w http.ResponseWriter, call located) {
	_, hasHeader := call.r.Header["Authorization"]
	switch {
	case hasHeader || !s.canSignIn(call) || !page.WantsHTML(call.r):
		call.refuse(w, audit.Unauthenticated, tokenPage(call))
	case call.r.Method != http.MethodGet:
		call.refuse(w, audit.Unauthenticated, page.Page{
			Status:  http.StatusUnauthorized,
			Title:   "Your session has ended",
			Button:  signInTo("Sign in", pageOfForm(call.r)),
			Message: "What you sent was not delivered. Sign in, and then send it again.",
		})
	case call.r.Header.Get("Sec-Fetch-Mode") == "navigate":
		button := signInTo("Sign in", call.r.URL.RequestURI())
		button.Follow = true
		call.refuse(w, audit.Unauthenticated, page.Page{
			Status:  http.StatusUnauthorized,
			Title:   "Sign in",
			Message: "Taking you to your organization's sign-in page.",
			Button:  button,
		})
	default:
		s.start(w, call, call.r.URL.RequestURI())
	}
}

func signInTo(text, path string) page.Button {
	return page.Button{Text: text, URL: signInPath + "?return=" + url.QueryEscape(path)}
}

// pageOfForm returns the page from which a form was sent, if that is on the same host.
func pageOfForm(r *http.Request) string {
	if from, err := url.Parse(r.Referer()); err == nil && from.Host == r.Host {
		return from.RequestURI()
	}
	return "/"
}

func (s signInPages) serve(w http.ResponseWriter, call located) {
	path := call.r.URL.Path
	switch {
	case call.destination == nowhere:
		s.serveSignInHost(w, call)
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

// serveSignInHost answers on a host without a cluster, which only a Shared proxy's host for sign-in may be.
func (s signInPages) serveSignInHost(w http.ResponseWriter, call located) {
	path := call.r.URL.Path
	isOurs := s.host != nil && call.site.Host == s.flow.CallbackHost
	var err error
	switch {
	case isOurs && path == signin.AuthorizePath:
		err = s.host.Authorize(w, call.r)
	case isOurs && path == proxyconfig.CallbackPath:
		if s.admitsCallback(w, call) {
			err = s.host.Callback(w, call.r)
		}
	case isOurs && path == signedOutPath && isNavigation(call.r) && !s.host.IsSignedIn(call.r):
		s.finishSignOut(w, call)
	case isOurs && (path == signOutPath || path == signedOutPath):
		s.signOut(w, call)
	default:
		call.refuse(w, audit.UnknownHost, page.UnknownHost)
	}
	if err != nil {
		call.refuse(w, audit.SignInFailed, failedSignIn(err, page.Button{}))
	}
}

// admitsCallback limits requests to the provider. It answers the caller itself unless it returns true.
func (s signInPages) admitsCallback(w http.ResponseWriter, call located) bool {
	allowed := s.callers.Reviewer.AllowUnknown(call.source())
	if !allowed {
		call.refuse(w, audit.Throttled, page.Throttled)
	}
	return allowed
}

func (s signInPages) start(w http.ResponseWriter, call located, returnTo string) {
	if err := s.flow.Start(w, call.r, call.site, returnTo); err != nil {
		call.refuse(w, audit.SignInFailed, failedSignIn(err, signInTo("Try again", returnTo)))
	}
}

func (s signInPages) finish(w http.ResponseWriter, call located) {
	if !s.admitsCallback(w, call) {
		return
	}
	session, returnTo, err := s.flow.Finish(w, call.r, call.site)
	if err == nil {
		call.user = session.Username
		call.record(audit.SignedIn, http.StatusFound)
		return
	}
	// A user who is signed in gets to a stale callback with the browser's Back button.
	user, _, identifyErr := s.callers.identify(call, s.callers.credentialsOf(call))
	if identifyErr == nil && errors.Is(err, signin.ErrStale) {
		call.answer(w, audit.Allowed, page.Page{
			Status:  http.StatusOK,
			Title:   "You are signed in",
			Message: "You are " + user.Username + ".",
			Button:  page.Button{Text: "Continue", URL: returnTo},
		})
		return
	}
	call.refuse(w, audit.SignInFailed, failedSignIn(err, signInTo("Try again", returnTo)))
}

// failedSignIn takes an error of package signin, whose text is for the user.
func failedSignIn(err error, next page.Button) page.Page {
	answer := page.Page{Status: http.StatusUnauthorized, Title: "Sign-in failed", Message: "You were not signed in, because:", Detail: err.Error()}
	if errors.Is(err, signin.ErrTooOften) {
		answer = page.Page{Status: http.StatusTooManyRequests, Title: "Too many sign-ins"}
		answer.Message = "You have signed in too often just now. Wait a few seconds."
	} else if errors.Is(err, signin.ErrUnavailable) {
		answer = page.Page{Status: http.StatusServiceUnavailable, Title: "Sign-in is unavailable"}
		answer.Message = "The identity provider or the Kubernetes API server did not answer the proxy. " +
			"The proxy's log tells an admin why. Tokens may still work."
	}
	answer.Button = next
	return answer
}
