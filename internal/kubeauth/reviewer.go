// Package kubeauth asks the API server who a token belongs to and what that
// user may do, and remembers the answers briefly.
package kubeauth

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	authnv1 "k8s.io/api/authentication/v1"
	authzv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	authnclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authzclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
)

// The limits that docs/reference/limits.md states.
const (
	// AnswerTTL is how long a yes is remembered.
	AnswerTTL     = 20 * time.Second
	refusalTTL    = 5 * time.Second
	knownTokenTTL = 24 * time.Hour
	cacheSize     = 4096
	reviewTimeout = 10 * time.Second
)

var (
	// ErrBadToken means that the API server does not accept the token.
	ErrBadToken = errors.New("the token is not valid")
	// ErrThrottled means that too many unknown tokens are arriving.
	ErrThrottled = errors.New("too many unknown tokens")
)

// User is an authenticated caller. Make one with NewUser, and do not change it.
type User struct {
	authnv1.UserInfo
	digest [sha256.Size]byte
}

// NewUser wraps an identity for Allowed.
func NewUser(info authnv1.UserInfo) *User {
	encoded, _ := json.Marshal(info) //nolint:errchkjson // Strings only.
	return &User{UserInfo: info, digest: sha256.Sum256(encoded)}
}

// Action is a verb on a subresource of a named object, or on Path.
type Action struct {
	Verb, Group, Resource, Subresource, Namespace, Name, Path string
}

type question struct {
	user   [sha256.Size]byte
	action Action
}

type knownToken struct {
	user *User
	// audiences is empty unless the token is for some clusters only.
	audiences []string
	reviewed  time.Time
}

// Reviewer answers from bounded caches, else from the API server. It never caches a failure to answer.
type Reviewer struct {
	tokens authnclient.TokenReviewInterface
	access authzclient.SubjectAccessReviewInterface
	clock  clock.PassiveClock

	// Bad tokens have a cache of their own, so that a flood of them evicts no one.
	good, bad, decisions *cache.LRUExpireCache
	unknown              throttle
	inFlight             singleflight.Group
}

// New returns a Reviewer that asks the API server at config.
func New(config *rest.Config, clk clock.PassiveClock) (*Reviewer, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // A shared client-side limit would let bad tokens delay good ones.
	authn, authnErr := authnclient.NewForConfig(config)
	authz, authzErr := authzclient.NewForConfig(config)
	if err := errors.Join(authnErr, authzErr); err != nil {
		return nil, err
	}
	return &Reviewer{
		tokens:    authn.TokenReviews(),
		access:    authz.SubjectAccessReviews(),
		clock:     clk,
		good:      cache.NewLRUExpireCacheWithClock(cacheSize, clk),
		bad:       cache.NewLRUExpireCacheWithClock(cacheSize, clk),
		decisions: cache.NewLRUExpireCacheWithClock(cacheSize, clk),
		unknown:   throttle{buckets: lru.New(cacheSize)},
	}, nil
}

// AllowUnknown reports whether a caller who is not yet known may cause one more request to another server.
func (r *Reviewer) AllowUnknown(source Source) bool { return r.unknown.allow(source, r.clock.Now()) }

// Authenticate returns the owner of a token that is good for scope. source is nil for a token from our own sign-in, which is never throttled.
func (r *Reviewer) Authenticate(ctx context.Context, token string, scope Scope, source *Source) (*User, error) {
	known, err := r.review(ctx, token, source)
	if err == nil && !scope.admits(known.audiences) {
		return nil, ErrBadToken
	}
	return known.user, err
}

func (r *Reviewer) review(ctx context.Context, token string, source *Source) (knownToken, error) {
	key := sha256.Sum256([]byte(token))
	entry, _ := r.good.Get(key)
	known, wasValid := entry.(knownToken)
	if wasValid && r.clock.Since(known.reviewed) < AnswerTTL {
		return known, nil
	}
	if _, isBad := r.bad.Get(key); isBad || token == "" {
		return knownToken{}, ErrBadToken
	}
	return once(ctx, r, "token"+string(key[:]), func(ctx context.Context) (knownToken, error) {
		if !wasValid && source != nil && !r.AllowUnknown(*source) {
			return knownToken{}, ErrThrottled
		}
		claimed := ownAudiences(token)
		review, err := r.tokens.Create(ctx, &authnv1.TokenReview{Spec: authnv1.TokenReviewSpec{Token: token, Audiences: claimed}}, metav1.CreateOptions{})
		if err != nil {
			return knownToken{}, fmt.Errorf("TokenReview: %w", err)
		}
		// An authenticator that ignores audiences confirms none.
		confirmed := slices.DeleteFunc(review.Status.Audiences, func(audience string) bool { return !slices.Contains(claimed, audience) })
		if !review.Status.Authenticated || (len(claimed) > 0 && len(confirmed) == 0) {
			r.good.Remove(key)
			r.bad.Add(key, struct{}{}, refusalTTL)
			return knownToken{}, ErrBadToken
		}
		valid := knownToken{user: NewUser(review.Status.User), audiences: confirmed, reviewed: r.clock.Now()}
		r.good.Add(key, valid, knownTokenTTL)
		return valid, nil
	})
}

// Allowed reports whether RBAC lets user take action.
func (r *Reviewer) Allowed(ctx context.Context, user *User, action Action) (bool, error) {
	key := question{user.digest, action}
	if answer, ok := r.decisions.Get(key); ok {
		return answer == true, nil
	}
	return once(ctx, r, fmt.Sprintf("access%x%q", key.user, action), func(ctx context.Context) (bool, error) {
		review, err := r.access.Create(ctx, AccessReview(user.UserInfo, action), metav1.CreateOptions{})
		if err != nil {
			return false, fmt.Errorf("SubjectAccessReview: %w", err)
		}
		ttl := refusalTTL
		if review.Status.Allowed {
			ttl = AnswerTTL
		}
		r.decisions.Add(key, review.Status.Allowed, ttl)
		return review.Status.Allowed, nil
	})
}

// AccessReview builds the question whether user may take action.
func AccessReview(user authnv1.UserInfo, action Action) *authzv1.SubjectAccessReview {
	spec := authzv1.SubjectAccessReviewSpec{User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authzv1.ExtraValue{}}
	for name, values := range user.Extra {
		spec.Extra[name] = authzv1.ExtraValue(values)
	}
	if action.Path != "" {
		spec.NonResourceAttributes = &authzv1.NonResourceAttributes{Verb: action.Verb, Path: action.Path}
	} else {
		spec.ResourceAttributes = &authzv1.ResourceAttributes{
			Verb: action.Verb, Group: action.Group, Resource: action.Resource, Subresource: action.Subresource,
			Namespace: action.Namespace, Name: action.Name,
		}
	}
	return &authzv1.SubjectAccessReview{Spec: spec}
}

// once shares one review among concurrent callers. One of them leaving does not cancel it for the rest.
func once[T knownToken | bool](ctx context.Context, r *Reviewer, key string, ask func(context.Context) (T, error)) (T, error) {
	results := r.inFlight.DoChan(key, func() (any, error) {
		detached, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
		defer cancel()
		return ask(detached)
	})
	var answer T
	select {
	case result := <-results:
		answer, _ = result.Val.(T)
		return answer, result.Err
	case <-ctx.Done():
		return answer, ctx.Err()
	}
}

// BearerToken returns the token in a request's Authorization header, or is empty.
func BearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
