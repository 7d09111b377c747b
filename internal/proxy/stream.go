package proxy

import (
	"errors"
	"time"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
)

// stream is a request that has lasted until its first recheck.
type stream struct {
	identified
	started time.Time
	// identifiedAt is when a credential last named the caller.
	identifiedAt time.Time
	// tokenExpired is set once the API server no longer knows the token.
	tokenExpired bool
	renewal      *renewal
}

// recheck cuts a stream whose caller has lost the right.
func (a authorizer) recheck(call identified, started time.Time) {
	ctx := call.r.Context()
	clock := a.Clock
	renewal, leave := a.renewals.await(call)
	defer leave()
	open := &stream{identified: call, started: started, identifiedAt: started, renewal: renewal}
	confirmedAt := started

	for {
		err := a.confirm(open)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			confirmedAt = clock.Now()
		case errors.Is(err, errForbidden) || isUnauthenticated(err) || clock.Since(confirmedAt) >= limits.UnconfirmedStream:
			call.revoke()
			return
		}

		select {
		case <-ctx.Done():
			return
		case <-clock.After(open.recheckEvery()):
		}
	}
}

// confirm lets a stream outlive its token for a short while, and asks RBAC about the user whom that token last named.
func (a authorizer) confirm(open *stream) error {
	err := a.identifyAgain(open)
	if a.hasExpired(open, err) && open.adoptFreshCredential() {
		err = a.identifyAgain(open)
	}
	if open.tokenExpired && a.Clock.Since(open.identifiedAt) < limits.StaleStream {
		err = nil
	}
	if err != nil {
		return err
	}
	// A session's own check covers this, and keys are revoked one by one. An outage is left to the check of RBAC, which has a grace.
	if open.token != "" && errors.Is(a.Revocations.check(open.located, open.caller, open.started), errRevoked) {
		return errRevoked
	}
	return a.check(open.located, open.caller, open.verb)
}

func (a authorizer) identifyAgain(open *stream) (err error) {
	var user *auth.User
	switch {
	case open.tokenExpired:
		err = auth.ErrBadToken
	case open.key != nil:
		user, err = a.confirmKey(&open.located, open.secret)
	default:
		user, _, err = a.identify(open.located, open.credentials)
	}

	now := a.Clock.Now()
	if err == nil {
		open.caller = user
		open.identifiedAt = now
	}
	isRefusedToken := open.token != "" && errors.Is(err, auth.ErrBadToken)
	open.tokenExpired = open.tokenExpired || (isRefusedToken && auth.MerelyExpired(open.token, now))
	return err
}

// hasExpired tells a token or a plugin's key whose time is up from one that was revoked.
func (a authorizer) hasExpired(open *stream, err error) bool {
	isPluginsKey := open.key != nil && accesskey.IsTemporary(open.key.Name)
	return open.tokenExpired || (isPluginsKey && isUnauthenticated(err) && open.key.HasExpired(a.Clock.Now()))
}

// adoptFreshCredential reports whether the user has presented another one.
func (s *stream) adoptFreshCredential() bool {
	fresh := s.renewal.Load()
	if fresh == nil || (fresh.token == s.token && fresh.secret == s.secret) {
		return false
	}
	s.credentials = fresh.credentials
	s.key = fresh.key
	s.tokenExpired = false
	return true
}

func (l located) recheckEvery() time.Duration {
	if l.key != nil {
		return limits.RecheckKeyEvery
	}
	return limits.RecheckEvery
}

func (l located) revoke() {
	l.record(audit.Revoked, 0)
	l.presence.Cut()
}
