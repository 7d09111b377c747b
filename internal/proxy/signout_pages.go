package proxy

import (
	"net/http"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

func (s signInPages) signOutScope() string {
	if s.host == nil {
		return "this cluster. Other clusters have sessions of their own"
	}
	return "every dashboard and application"
}

func (s signInPages) signOut(w http.ResponseWriter, call located) {
	if call.r.Method != http.MethodPost {
		call.answer(w, audit.Allowed, page.Page{
			Status:  http.StatusOK,
			Title:   "Sign out?",
			Button:  signOutButton,
			Message: "This signs this browser out of " + s.signOutScope() + ".",
		})
		return
	}
	if !sameOrigin(call.r) {
		call.refuse(w, audit.CrossOrigin, page.CrossOrigin)
		return
	}

	ended, err := s.flow.SignOut(w, call.r, call.site)
	if err != nil {
		call.audit.Problem("a session cannot be deleted", err)
		call.refuse(w, audit.Unchecked, page.Page{
			Status:  http.StatusServiceUnavailable,
			Title:   "You are still signed in",
			Button:  signOutButton,
			Message: "The Kubernetes API server did not answer the proxy. Try again, or clear this browser's cookies.",
		})
		return
	}
	if ended.Username != "" {
		call.user = ended.Username
		call.record(audit.SignedOut, http.StatusOK)
	}

	switch {
	case s.host == nil:
		call.answer(w, audit.SignedOut, s.signedOutPage(signInButton))
	case call.destination == nowhere:
		s.finishSignOut(w, call)
	default:
		s.continueOnSignInHost(w, call)
	}
}

// continueOnSignInHost sends the browser to the one host that is sure to know its session, and that talks to the provider.
func (s signInPages) continueOnSignInHost(w http.ResponseWriter, call located) {
	call.answer(w, audit.Allowed, page.Page{
		Status:  http.StatusOK,
		Title:   "Signing out",
		Message: "This browser may still be signed in to other hosts.",
		Button: page.Button{
			Text:   "Continue",
			URL:    proxyconfig.Origin(s.flow.CallbackHost, s.flow.PublicPort) + signedOutPath + "?",
			Follow: true,
		},
	})
}

func (s signInPages) finishSignOut(w http.ResponseWriter, call located) {
	next := page.Button{Text: signInButton.Text, URL: call.homeURL()}
	if address := s.flow.FinishSignOut(w, call.r); address != "" {
		next = page.Button{Text: "Sign out of your identity provider", URL: address, Follow: true}
	}
	call.answer(w, audit.SignedOut, s.signedOutPage(next))
}

func (s signInPages) signedOutPage(next page.Button) page.Page {
	answer := page.Page{
		Status: http.StatusOK,
		Title:  "You are signed out",
		Button: next,
		Message: "This browser is signed out of " + s.signOutScope() + ". " +
			"Your identity provider may keep a session too. On a shared computer, sign out there as well.",
	}
	if s.flow.SignOutURL != "" {
		answer.Links = []page.Link{{Text: "Sign out of your organization's single sign-on", URL: s.flow.SignOutURL}}
	}
	return answer
}
