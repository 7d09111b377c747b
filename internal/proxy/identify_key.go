package proxy

import (
	"errors"
	"net/http"
	"strings"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/keys"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
)

// serveKey is the step identify for a caller who brings a key.
func (i identifier) serveKey(w http.ResponseWriter, call identified, next step[identified]) {
	// A bad key counts once against the limits on unknown tokens.
	counted := false
	mayTry := func() bool {
		counted = true
		return i.Reviewer.AllowUnknown(call.source())
	}
	key, err := i.findKey(call.located, call.secret, mayTry)
	refusal, isRefused := errors.AsType[keys.Refusal](err)
	switch {
	case isRefused && !counted && !mayTry():
		call.refuse(w, audit.Throttled, page.Throttled)
	case isRefused:
		call.refuse(w, audit.Unauthenticated, page.BadKey(refusal.Error()))
	case err != nil:
		call.refuseUnchecked(w, err)
	case strings.Contains(call.r.RequestURI, call.secret):
		call.refuse(w, audit.BadRequest, page.KeyInURL)
	default:
		call.key = key
		call.caller = key.User(i.Clock.Now())
		call.user = call.caller.Username
		next(w, call)
	}
}

// findKey looks only in the namespace of the site that is called.
func (i identifier) findKey(call located, secret string, mayAsk func() bool) (*keys.Key, error) {
	if call.isOnHomeHost() {
		return nil, keys.Refusal("A key opens only its own target. Use the address of that.")
	}
	name := accesskey.NameIn(secret)
	if name == "" {
		return nil, keys.ErrUnknown
	}
	key, err := i.Keys.Find(call.r.Context(), call.backend.Namespace, name, mayAsk)
	if err != nil {
		return nil, err
	}
	return key, key.Check(secret, i.Clock.Now())
}

// confirmKey looks again at the key of an open stream, and updates it. It was valid before, so it is never throttled.
func (i identifier) confirmKey(call *located, secret string) (*auth.User, error) {
	current, err := i.findKey(*call, secret, func() bool { return true })
	if err != nil {
		return nil, err
	}
	if current.UID != call.key.UID { // Its holder can store the same name and hash again.
		return nil, keys.ErrUnknown
	}
	call.key = current
	return current.User(i.Clock.Now()), nil
}
