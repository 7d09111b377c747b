package proxy

import (
	"context"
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
		caller, brought, err := i.identify(call, i.credentialsOf(call))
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
	return errors.Is(err, errNoCredentials) || errors.Is(err, signin.ErrEnded) || errors.Is(err, kubeauth.ErrBadToken)
}

// credentialsOf never falls back from a bad Authorization header to a cookie.
func (i identifier) credentialsOf(call located) credentials {
	if _, hasHeader := call.r.Header["Authorization"]; hasHeader {
		return credentials{token: kubeauth.BearerToken(call.r)}
	}
	if i.signIn == nil || !call.takesCookies() {
		return credentials{}
	}
	if session, found := i.signIn.Brought(call.r, call.site); found {
		return credentials{session: &session}
	}
	return credentials{}
}

// identify also returns the credentials as they are now, since a cookie may only refer to its session.
func (i identifier) identify(call located, brought credentials) (*kubeauth.User, credentials, error) {
	ctx := call.r.Context()
	if brought.token != "" {
		scope := kubeauth.Scope{Namespace: call.backend.Namespace, Objects: call.backend.Right.Objects}
		user, err := i.reviewer.Authenticate(ctx, brought.token, scope, call.source)
		return user, brought, err
	}
	if brought.session == nil {
		return nil, brought, errNoCredentials
	}
	session, err := i.signIn.Current(ctx, *brought.session)
	if err != nil {
		return nil, brought, err
	}
	user, err := userOfSession(ctx, i.reviewer, session)
	return user, credentials{session: &session}, err
}

func userOfSession(ctx context.Context, reviewer *kubeauth.Reviewer, session signin.Session) (*kubeauth.User, error) {
	if session.Token == "" {
		return kubeauth.NewUser(authnv1.UserInfo{Username: session.Username, Groups: session.Groups, Extra: session.Extra}), nil
	}
	user, err := reviewer.Authenticate(ctx, session.Token, kubeauth.Scope{}, nil)
	if err != nil {
		return nil, err
	}
	return kubeauth.NewUser(signin.WithoutScopes(user.UserInfo)), nil
}
