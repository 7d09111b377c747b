package proxy

import (
	"cmp"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/shared/kubeauth"
	"github.com/rayguard/rayguard/internal/shared/limits"
)

var errForbidden = errors.New("forbidden")

// authorized is a request that may be served.
type authorized struct {
	admitted
	// hidesSecrets is set if the answer must not show any runtime_env.
	hidesSecrets bool
}

// authorizer is the step authorize.
type authorizer struct {
	callers     identifier
	hideSecrets bool
	next        step[authorized]
}

func (a authorizer) serve(w http.ResponseWriter, call admitted) {
	err := a.check(call.located, call.caller, call.verb)
	// The job page fails on a refusal, so a user who may only read is told that there are no datasets.
	if errors.Is(err, errForbidden) && call.destination == toDashboard && asksForDatasets(call.r) {
		call.verb = directory.VerbRead
		err = a.check(call.located, call.caller, call.verb)
	}
	switch {
	case errors.Is(err, errForbidden):
		call.refuse(w, audit.Forbidden, a.forbiddenPage(call.identified))
	case err != nil:
		call.refuseUnchecked(w, err)
	case call.session != nil && !sameOrigin(call.r) && (call.acts() || !isNavigation(call.r)):
		call.refuse(w, audit.CrossOrigin, page.CrossOrigin)
	default:
		a.serveWhileAllowed(w, call)
	}
}

// serveWhileAllowed passes the request on, and cuts it if its caller loses the right or signs out.
func (a authorizer) serveWhileAllowed(w http.ResponseWriter, call admitted) {
	// Few requests last until the first recheck, so the rest cost a timer and no goroutine.
	timer := a.callers.clock.AfterFunc(call.recheckEvery(), func() { go a.recheck(call.identified) })
	defer timer.Stop()
	if call.session != nil {
		stopWatching := a.callers.signIn.WhenEnded(*call.session, call.revoke)
		defer stopWatching()
	}
	a.next(w, authorized{admitted: call, hidesSecrets: a.hidesSecretsFrom(call)})
}

// check returns errForbidden unless user may use verb on the request's target.
// Any user may open the home page, which checks each of its entries itself.
func (a authorizer) check(call located, user *kubeauth.User, verb string) error {
	if call.destination == toHome {
		return nil
	}
	if call.key != nil && !call.key.Opens(call.right, verb) {
		return errForbidden
	}
	actions := make([]kubeauth.Action, len(call.right.Objects))
	for i, object := range call.right.Objects {
		resource, name, _ := strings.Cut(object, "/")
		actions[i] = kubeauth.Action{
			Verb:        verb,
			Group:       directory.RayGroup,
			Resource:    resource,
			Subresource: call.right.Subresource,
			Namespace:   call.backend.Namespace,
			Name:        name,
		}
	}
	allowed, err := a.callers.reviewer.AllowedAny(call.r.Context(), user, actions)
	if err == nil && !allowed {
		return errForbidden
	}
	return err
}

// acts reports whether the request may change something.
// Any request to an application needs the verb create, so there the method decides.
func (l located) acts() bool {
	if l.destination == toApp {
		return !isRead(l.r)
	}
	return l.verb == directory.VerbWrite
}

// hidesSecretsFrom is also true when the API server does not say whether the caller may run code.
func (a authorizer) hidesSecretsFrom(call admitted) bool {
	if !a.hideSecrets || call.destination != toDashboard || call.verb != directory.VerbRead {
		return false
	}
	mayShowSecrets := !matchesAny(unmaskedRoutes, call.r) || readsRaysOwnLog(call.r)
	return mayShowSecrets && a.check(call.located, call.caller, directory.VerbWrite) != nil
}

// recheck cuts a stream whose caller has lost the right. It lets a stream outlive its token,
// and from then on asks RBAC about the user whom that token last named.
func (a authorizer) recheck(call identified) {
	ctx := call.r.Context()
	clock := a.callers.clock
	confirmedAt := clock.Now().Add(-call.recheckEvery())
	user := call.caller
	tokenExpired := false
	for {
		var err error
		if !tokenExpired {
			var current *kubeauth.User
			current, _, err = a.callers.identify(call.located, call.credentials)
			user = cmp.Or(current, user)
			tokenExpired = call.token != "" && errors.Is(err, kubeauth.ErrBadToken) && kubeauth.MerelyExpired(call.token, clock.Now())
		}
		if err == nil || tokenExpired {
			err = a.check(call.located, user, call.verb)
		}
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
		case <-clock.After(call.recheckEvery()):
		}
	}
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
