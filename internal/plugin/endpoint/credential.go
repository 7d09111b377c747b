package endpoint

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/rayguard/rayguard/internal/plugin/keymaker"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/connector"
)

// Credential says how the user proves to the proxy who they are.
type Credential string

// The choices.
const (
	Auto  Credential = "auto"
	Token Credential = "token"
	Key   Credential = "key"
)

// keyPropagation is how long a proxy may take to learn of a new key.
const keyPropagation = 20 * time.Second

// googlePrefix starts GKE's tokens, which are also good for all that their user may do in Google Cloud.
const googlePrefix = "ya29."

// readyCredential is one credential that is ready for use.
type readyCredential struct {
	// description completes "with".
	description string
	addTo       func(http.RoundTripper) (http.RoundTripper, error)
	// retryFor is how long to try again while the proxy does not accept it.
	retryFor time.Duration
}

// unusableError means that one credential does not work, while another may.
type unusableError struct{ error }

// IsUnusableCredential reports whether Find reached no proxy for lack of a credential that it accepts.
func IsUnusableCredential(err error) bool {
	_, isUnusable := errors.AsType[unusableError](err)
	return isUnusable
}

func (c Cluster) throughProxy(ctx context.Context) (Endpoint, error) {
	if c.Access.Status.DashboardURL == "" {
		return Endpoint{}, errors.New("the cluster has no dashboard URL")
	}
	var failures []string
	for _, attempt := range c.attempts(ctx) {
		endpoint, err := attempt(ctx)
		if err == nil || isRefusal(err) {
			return endpoint, err
		}
		failures = append(failures, err.Error())
		if !IsUnusableCredential(err) {
			return Endpoint{}, errors.New(strings.Join(failures, "; "))
		}
	}
	return Endpoint{}, unusableError{errors.New(strings.Join(failures, "; "))}
}

// PrefersToken reports whether the plugin would start with the kubeconfig's token.
func (c Cluster) PrefersToken(ctx context.Context) bool {
	token, err := c.tokenForProxy(ctx)
	return err == nil && !strings.HasPrefix(token, googlePrefix)
}

type attempt func(context.Context) (Endpoint, error)

func (c Cluster) attempts(ctx context.Context) []attempt {
	switch c.Credential {
	case Token:
		return []attempt{c.withToken}
	case Key:
		return []attempt{c.withKey}
	}
	if token, _ := c.token(ctx); strings.HasPrefix(token, googlePrefix) {
		return []attempt{c.withKey, c.withToken}
	}
	return []attempt{c.withToken, c.withKey}
}

func (c Cluster) withToken(ctx context.Context) (Endpoint, error) {
	if _, err := c.tokenForProxy(ctx); err != nil {
		return Endpoint{}, unusableError{err}
	}
	return c.tryEachWay(ctx, readyCredential{
		description: "your token",
		// These wrappers also refresh a token that expires.
		addTo: func(next http.RoundTripper) (http.RoundTripper, error) {
			return rest.HTTPWrappersForConfig(c.Config, next)
		},
	})
}

// tokenForProxy fails unless the proxy is a Shared one. Editors of the cluster's namespace can read the private keys of any other.
func (c Cluster) tokenForProxy(ctx context.Context) (string, error) {
	proxy, _, err := c.proxyService(ctx)
	if err != nil {
		return "", err
	}
	if proxy.Namespace == c.Access.Namespace {
		return "", fmt.Errorf("your token is not sent to a proxy in the namespace %s, whose editors could capture it", proxy.Namespace)
	}
	return c.token(ctx)
}

// token asks client-go what it would send, which covers every way in which a kubeconfig can provide a token.
func (c Cluster) token(ctx context.Context) (string, error) {
	if c.Config.Impersonate.UserName != "" {
		return "", errors.New("the proxy does not honour --as with a token")
	}
	var authorization string
	recorder, err := rest.HTTPWrappersForConfig(c.Config, connector.RoundTripperFunc(func(r *http.Request) (*http.Response, error) {
		authorization = r.Header.Get("Authorization")
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	}))
	if err == nil {
		_, err = connector.Get(ctx, recorder, &url.URL{Scheme: "https", Host: "unused.invalid"}) //nolint:bodyclose // It has none.
	}
	token, found := strings.CutPrefix(authorization, "Bearer ")
	if err == nil && !found {
		return "", errors.New("your kubeconfig has no token")
	}
	return token, err
}

func (c Cluster) withKey(ctx context.Context) (Endpoint, error) {
	target := names.Target{Namespace: c.Access.Namespace, Resource: names.RayClusters, Name: c.Access.Name}
	if connector.FollowsParent(c.Access, c.Target) {
		target = c.Target
	}
	key := &keymaker.Temporary{API: c.Client, Target: target, Clock: clock.RealClock{}, Warn: c.Warn}
	remove, err := key.Start(ctx)
	if err != nil {
		return Endpoint{}, unusableError{fmt.Errorf("no key can be made: %w", err)}
	}

	endpoint, err := c.tryEachWay(ctx, readyCredential{
		description: "a short-lived key",
		retryFor:    keyPropagation,
		addTo:       func(next http.RoundTripper) (http.RoundTripper, error) { return withBearer(next, key.Secret), nil },
	})
	if err != nil {
		remove()
		return Endpoint{}, err
	}
	endpoint.release = remove
	return endpoint, nil
}

// WithOwnKey reaches the dashboard's URL with a key that the user holds. It does not talk to the API server.
func (c Cluster) WithOwnKey(ctx context.Context, secret string) (Endpoint, error) {
	address, addressErr := url.Parse(c.Access.Status.DashboardURL)
	roots, rootsErr := c.Roots()
	if err := errors.Join(addressErr, rootsErr); err != nil {
		return Endpoint{}, err
	}
	w := way{description: "through " + address.String(), url: address, transport: connector.NewTransport(roots)}
	return c.try(ctx, w, readyCredential{
		description: "the key " + accesskey.NameIn(secret),
		addTo: func(next http.RoundTripper) (http.RoundTripper, error) {
			return withBearer(next, func() string { return secret }), nil
		},
	})
}

func withBearer(next http.RoundTripper, secret func() string) http.RoundTripper {
	return connector.RoundTripperFunc(func(r *http.Request) (*http.Response, error) {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+secret())
		return next.RoundTrip(r)
	})
}
