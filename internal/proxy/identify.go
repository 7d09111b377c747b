package proxy

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	authnv1 "k8s.io/api/authentication/v1"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/keys"
	"github.com/rayguard/rayguard/internal/proxy/signin"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
)

var errNoCredentials = errors.New("no credentials")

// credentials has at most one of token, secret and session set.
type credentials struct {
	token   string
	session *signin.Session
	// secret is the secret of a RayAccessKey.
	secret string
	// leavesAuthorization is set if Authorization is the application's.
	leavesAuthorization bool
}

// isIn reports whether text holds the caller's token, or the secret of any key.
func (c credentials) isIn(text string) bool {
	return (c.token != "" && strings.Contains(text, c.token)) || accesskey.IsIn(text)
}

// removeFrom deletes each header that holds the caller's token or a key's secret.
func (c credentials) removeFrom(header http.Header) {
	maps.DeleteFunc(header, func(_ string, values []string) bool { return slices.ContainsFunc(values, c.isIn) })
}

// identified is a request whose caller is known.
type identified struct {
	located
	credentials
	caller *auth.User
}

// identifier finds out who is calling.
type identifier struct{ *Config }

// before returns the step identify, followed by next. askToSignIn answers a request without valid credentials.
func (i identifier) before(next step[identified], askToSignIn step[located]) step[located] {
	return func(w http.ResponseWriter, call located) {
		brought := i.credentialsOf(call)
		if brought.secret != "" {
			i.serveKey(w, identified{located: call, credentials: brought}, next)
			return
		}
		caller, brought, err := i.identify(call, brought)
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
	_, isBadKey := errors.AsType[keys.Refusal](err)
	return isBadKey || errors.Is(err, errRevoked) || errors.Is(err, errNoCredentials) || errors.Is(err, signin.ErrEnded) || errors.Is(err, auth.ErrBadToken)
}

// credentialsOf never falls back from a bad Authorization header to a cookie.
func (i identifier) credentialsOf(call located) credentials {
	if secret := accesskey.InOwnHeader(call.r.Header); secret != "" {
		// Connectors call published ports below a mount, and put their user's credential into Authorization.
		return credentials{secret: secret, leavesAuthorization: call.mount == ""}
	}
	if _, hasHeader := call.r.Header["Authorization"]; hasHeader {
		bearer := auth.BearerToken(call.r)
		if accesskey.IsOurs(bearer) {
			return credentials{secret: bearer}
		}
		return credentials{token: bearer}
	}
	if secret := secretInProtocol(call.r); secret != "" {
		return credentials{secret: secret}
	}
	if i.SignIn == nil || !call.takesCookies() {
		return credentials{}
	}
	if session, found := i.SignIn.Brought(call.r, call.site); found {
		return credentials{session: &session}
	}
	return credentials{}
}

// identify is for a token or a session. It also returns the credentials as they are now, since a cookie may only refer to its session.
func (i identifier) identify(call located, brought credentials) (*auth.User, credentials, error) {
	ctx := call.r.Context()
	if brought.token != "" {
		scope := auth.Scope{Namespace: call.backend.Namespace, Objects: call.backend.Right.Objects}
		user, err := i.Reviewer.Authenticate(ctx, brought.token, scope, call.source)
		return user, brought, err
	}
	if brought.session == nil {
		return nil, brought, errNoCredentials
	}
	session, err := i.SignIn.Current(ctx, *brought.session)
	if err != nil {
		return nil, brought, err
	}
	user, err := userOfSession(ctx, i.Reviewer, session)
	if err == nil {
		err = i.Revocations.check(call, user, session.Started)
	}
	if errors.Is(err, errRevoked) {
		err = i.SignIn.Sessions.End(ctx, session)
	}
	return user, credentials{session: &session}, err
}

func userOfSession(ctx context.Context, reviewer *auth.Reviewer, session signin.Session) (*auth.User, error) {
	if session.Token == "" {
		return auth.NewUser(authnv1.UserInfo{Username: session.Username, Groups: session.Groups, Extra: session.Extra}), nil
	}
	user, err := reviewer.Authenticate(ctx, session.Token, auth.Scope{}, nil)
	if err != nil {
		return nil, err
	}
	return auth.NewUser(signin.WithoutScopes(user.UserInfo)), nil
}
