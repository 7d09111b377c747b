package signin

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/secrets/seal"
)

// SignOut ends the request's session, and returns whose it was, if anyone's.
func (f *Flow) SignOut(w http.ResponseWriter, r *http.Request, site Site) (ended Session, err error) {
	if brought, found := f.Brought(r, site); found {
		ended, err = f.Sessions.signOut(r.Context(), brought)
	}
	if err != nil {
		return Session{}, err
	}
	return ended, writeSession(w, r, "", 0)
}

// IsSignedIn reports whether the browser may have a session. Only the host for sign-in is sure to know.
func (s *Stored) IsSignedIn(r *http.Request) bool {
	brought, found := s.Brought(r, s.signInSite())
	if !found {
		return false
	}
	_, err := s.Get(r.Context(), brought.ID)
	return !errors.Is(err, ErrEnded)
}

// FinishSignOut is the last step, on the host for sign-in. From now on the provider must ask who is at this browser.
// It returns the address that ends the provider's own session, or is empty.
func (f *Flow) FinishSignOut(w http.ResponseWriter, r *http.Request) string {
	setCookie(w, signedOutCookie, "1", limits.SignOutKept)
	setCookie(w, hintCookie, "", 0)

	config, _, err := f.Provider.Client(r.Context())
	if err != nil {
		f.Problem("the provider's sign-out is not known", err)
		return ""
	}
	address, err := url.Parse(f.Provider.EndSessionURL(r.Context()))
	if err != nil || address.Scheme != "https" {
		return ""
	}
	query := address.Query()
	query.Set("client_id", config.ClientID)
	if hint := f.broughtHint(r); hint != "" {
		query.Set("id_token_hint", hint)
	}
	address.RawQuery = query.Encode()
	return address.String()
}

// noteSignIn forgets an earlier sign-out. It keeps the ID token in the browser, since some providers
// demand it for a sign-out, which may come long after the session has expired.
func (f *Flow) noteSignIn(w http.ResponseWriter, box *seal.Box, idToken string) {
	setCookie(w, signedOutCookie, "", 0)
	hint := box.Seal(hintCookie, []byte(idToken))
	if idToken == "" || len(hint) > chunkSize {
		hint = ""
	}
	setCookie(w, hintCookie, hint, limits.SignOutKept)
}

func (f *Flow) broughtHint(r *http.Request) string {
	cookie, cookieErr := r.Cookie(hintCookie)
	box, boxErr := f.Box()
	if cookieErr != nil || boxErr != nil {
		return ""
	}
	hint, _ := box.Open(hintCookie, cookie.Value)
	return string(hint)
}

func hasSignedOut(r *http.Request) bool {
	_, err := r.Cookie(signedOutCookie)
	return err == nil
}
