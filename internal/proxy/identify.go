package proxy

import (
	"errors"
	"net/http"

	authnv1 "k8s.io/api/authentication/v1"
	"k8s.io/utils/clock"

	"github.com/rayguard/rayguard/internal/kubeauth"
	"github.com/rayguard/rayguard/internal/proxy/signin"
)

var errNoCredentials = errors.New("no credentials")

// credentials has at most one of its fields set.
type credentials struct {
	token   string
	session *signin.Session
}

// identified is a request whose caller is known.
type identified struct {
	located
	credentials
	caller *kubeauth.User
}

// identifier finds out who is calling.
type identifier struct {
	reviewer *kubeauth.Reviewer
	// signIn is nil where browsers cannot sign in.
	signIn *signin.Flow
	clock  clock.WithDelayedExecution
}

// before returns the second step. askToSignIn answers a request without valid credentials.
func (i identifier) before(next step[identified], askToSignIn step[located]) step[located] {
	return func(w http.ResponseWriter, call located) {
		brought := i.credentialsOf(w, call)
		caller, err := i.userOf(call, brought)
		switch {
		case isUnauthenticated(err):
			askToSignIn(w, call)
		case err != nil:
			call.refuseUnchecked(w, err)
		default:
			call.user = caller.Username
			next(w, identified{located: call, credentials: brought, caller: caller})
		}
	}
}

func isUnauthenticated(err error) bool {
	return errors.Is(err, errNoCredentials) || errors.Is(err, kubeauth.ErrBadToken)
}

// credentialsOf never falls back from a bad Authorization header to a cookie.
func (i identifier) credentialsOf(w http.ResponseWriter, call located) credentials {
	if _, hasHeader := call.r.Header["Authorization"]; hasHeader {
		return credentials{token: kubeauth.BearerToken(call.r)}
	}
	if i.signIn == nil || !call.takesCookies() {
		return credentials{}
	}
	return credentials{session: i.currentSession(w, call)}
}

// currentSession returns nil where there is none. It gives the browser a session that was refreshed.
func (i identifier) currentSession(w http.ResponseWriter, call located) *signin.Session {
	brought, ok := i.signIn.Session(call.r, call.site)
	if !ok {
		return nil
	}
	session, err := i.signIn.Current(call.r.Context(), brought)
	if err == nil && !session.Confirmed.Equal(brought.Confirmed) {
		err = i.signIn.Save(w, call.r, call.site, session)
	}
	if err != nil {
		call.audit.Problem("a session has ended", err)
		signin.SignOut(w, call.r)
		return nil
	}
	return &session
}

func (i identifier) userOf(call located, brought credentials) (*kubeauth.User, error) {
	ctx, session := call.r.Context(), brought.session
	switch {
	case brought.token != "":
		scope := kubeauth.Scope{Namespace: call.backend.Namespace, Objects: call.backend.Right.Objects}
		return i.reviewer.Authenticate(ctx, brought.token, scope, call.source)
	case session == nil || i.clock.Now().After(session.Expires):
		return nil, errNoCredentials
	case session.Token == "":
		current, err := i.signIn.CurrentForStream(ctx, *session) // A new request's is current already.
		if err != nil {
			return nil, errNoCredentials
		}
		return kubeauth.NewUser(authnv1.UserInfo{Username: current.Username, Groups: current.Groups}), nil
	}
	user, err := i.reviewer.Authenticate(ctx, session.Token, kubeauth.Scope{}, nil)
	if err != nil {
		return nil, err
	}
	return kubeauth.NewUser(signin.WithoutScopes(user.UserInfo)), nil
}
