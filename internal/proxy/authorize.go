package proxy

import (
	"errors"
	"net/http"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
)

var errForbidden = errors.New("forbidden")

// authorized is a request that may be served.
type authorized struct {
	reserved
	// hidesSecrets is set if the answer must not show any runtime_env.
	hidesSecrets bool
}

// authorizer is the step authorize.
type authorizer struct {
	identifier
	renewals *renewals
	next     step[authorized]
}

func (a authorizer) serve(w http.ResponseWriter, call reserved) {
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
func (a authorizer) serveWhileAllowed(w http.ResponseWriter, call reserved) {
	// Few requests last until the first recheck, so the rest cost a timer and no goroutine.
	started := a.Clock.Now()
	timer := a.Clock.AfterFunc(call.recheckEvery(), func() { go a.recheck(call.identified, started) })
	defer timer.Stop()
	if call.session != nil {
		stopWatching := a.SignIn.Sessions.WhenEnded(*call.session, call.revoke)
		defer stopWatching()
	}
	a.next(w, authorized{reserved: call, hidesSecrets: a.hidesSecretsFrom(call)})
}

// check returns errForbidden unless user may use verb on the request's target.
// Any user may open the home page and the history, which check each of their entries themselves.
func (a authorizer) check(call located, user *auth.User, verb string) error {
	if call.destination == toHome || call.destination == toHistory {
		return nil
	}
	if call.key != nil && !call.key.Opens(call.right, verb) {
		return errForbidden
	}
	if call.key != nil && call.key.IsService {
		return nil
	}

	actions := make([]auth.Action, len(call.right.Objects))
	for i, object := range call.right.Objects {
		actions[i] = auth.OnRay(call.backend.Namespace, object, accesskey.Right{Verb: verb, Subresource: call.right.Subresource})
	}
	allowed, err := a.Reviewer.AllowedAny(call.r.Context(), user, actions)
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
func (a authorizer) hidesSecretsFrom(call reserved) bool {
	if call.backend.ShowsSecrets || call.destination != toDashboard || call.verb != directory.VerbRead {
		return false
	}
	mayShowSecrets := !matchesAny(unmaskedRoutes, call.r) || readsRaysOwnLog(call.r)
	return mayShowSecrets && a.check(call.located, call.caller, directory.VerbWrite) != nil
}
