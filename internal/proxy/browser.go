package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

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

// canSignIn is false on a proxy's addresses inside the cluster, to which no provider redirects.
func (h *Handler) canSignIn(c *call) bool {
	return h.SignIn != nil && !c.tokensOnly && (c.backend.UID != "" || c.host == h.SignIn.CallbackHost)
}

func (h *Handler) askToSignIn(c *call) {
	_, hasHeader := c.r.Header["Authorization"]
	switch {
	case hasHeader || !h.canSignIn(c) || c.r.Method != http.MethodGet || !page.WantsHTML(c.r):
		answer := page.NeedsToken
		answer.Detail = page.PluginCommand("dashboard", c.backend.Target)
		if c.backend.App != nil {
			answer.Title, answer.Detail = "Sign in to reach this application", answer.Detail+" --app "+cmp.Or(c.backend.App.Name, "NAME")
		} else if h.isHome(c) {
			answer.Title, answer.Detail = homeSignInTitle, "kubectl rayguard status"
		}
		h.refuse(c, resultUnauthenticated, answer)
	case c.r.Header.Get("Sec-Fetch-Mode") == "navigate":
		h.refuse(c, resultUnauthenticated, page.Page{
			Status: http.StatusUnauthorized, Title: "Sign in", Message: "Taking you to your organization's sign-in page.",
			Button: page.Button{Text: signInButton.Text, URL: signInPath + "?return=" + url.QueryEscape(c.r.URL.RequestURI()), Follow: true},
		})
	default:
		h.startSignIn(c, c.r.URL.RequestURI())
	}
}

func (h *Handler) startSignIn(c *call, returnTo string) {
	if err := h.SignIn.Start(c.w, c.r, c.site(), returnTo); err != nil {
		h.Log.Error("sign-in cannot start", "error", err)
		h.refuse(c, resultSignInFailed, page.Page{
			Status: http.StatusServiceUnavailable, RetryAfter: page.RetrySeconds, Title: "Sign-in is unavailable",
			Message: "The proxy cannot reach the identity provider. Its log tells an admin why. Tokens still work.",
		})
	}
}

func (h *Handler) serveOwn(c *call) {
	switch path := c.r.URL.Path; {
	case h.canSignIn(c) && path == signInPath:
		h.startSignIn(c, c.r.URL.Query().Get("return"))
	case h.canSignIn(c) && path == proxyconfig.CallbackPath:
		h.finishSignIn(c)
	case h.canSignIn(c) && path == signOutPath:
		h.signOut(c)
	default:
		h.refuse(c, resultBadRequest, page.NotFound)
	}
}

func (h *Handler) finishSignIn(c *call) {
	if !h.Reviewer.AllowUnknown(c.source()) { // Each callback is a request to the provider.
		h.refuse(c, resultThrottled, page.Throttled)
		return
	}
	session, err := h.SignIn.Finish(c.w, c.r, c.site())
	if err != nil {
		h.refuseSignIn(c, err)
		return
	}
	c.user, _ = h.identify(c.r.Context(), c, &session) // For the audit line only.
	h.record(c, resultSignedIn, http.StatusFound)
}

func (h *Handler) refuseSignIn(c *call, err error) {
	if !errors.Is(err, signin.ErrStale) {
		h.Log.Error("sign-in failed", "error", err)
	}
	answer := page.Page{Status: http.StatusUnauthorized, Title: "Sign-in failed", Message: "You are not signed in:", Detail: err.Error()}
	if h.canSignIn(c) && (c.backend.Name != "" || h.isHome(c)) {
		answer.Button = signInButton
	}
	h.refuse(c, resultSignInFailed, answer)
}

func (h *Handler) signOut(c *call) {
	switch {
	case c.r.Method != http.MethodPost:
		page.Page{
			Status: http.StatusOK, Title: "Sign out?", Button: signOutButton,
			Message: fmt.Sprintf("This ends your session for %s in this browser. It ends by itself %d hours after sign-in.",
				cmp.Or(c.backend.Target.Name, "the home page"), signin.SessionLifetime/time.Hour),
		}.Write(c.w, c.r)
	case !sameOrigin(c.r):
		h.refuse(c, resultCrossOrigin, page.CrossOrigin)
	default:
		signin.SignOut(c.w, c.r)
		page.Page{
			Status: http.StatusOK, Title: "You are signed out", Button: signInButton,
			Message: "Each dashboard and application has a session of its own, and so has your identity provider. On a shared computer, sign out of those too.",
		}.Write(c.w, c.r)
	}
}

// serveOtherHost answers on a host without a cluster, which only the Shared proxy's callback host may be.
func (h *Handler) serveOtherHost(c *call) {
	if h.SignIn == nil || c.host != h.SignIn.CallbackHost || c.r.URL.Path != proxyconfig.CallbackPath {
		h.refuse(c, resultUnknownHost, page.UnknownHost)
	} else if err := h.SignIn.Relay(c.w, c.r); err != nil {
		h.refuseSignIn(c, err)
	}
}
