// Package auth asks the API server who a token belongs to and what that
// user may do, and remembers the answers briefly.
package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	authnv1 "k8s.io/api/authentication/v1"
	authzv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	authnclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authzclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/faircache"
	"github.com/rayguard/rayguard/internal/shared/rates"
)

// knownFor is how long a token or a question that got a yes is exempt from the limits on new ones.
const knownFor = 24 * time.Hour

var (
	// ErrBadToken means that the API server does not accept the token.
	ErrBadToken = errors.New("the token is not valid")
	// ErrThrottled means that too many unknown tokens, or refused questions, are arriving.
	ErrThrottled = errors.New("too many reviews")

	errDenied = errors.New("RBAC does not allow it")
)

type question struct {
	user   [sha256.Size]byte
	action Action
}

// confirmation is a yes from the API server.
type confirmation struct {
	at time.Time
	// failedAt is when asking again last got no answer.
	failedAt atomic.Pointer[time.Time]

	// These are for a token. audiences is empty unless it is for some clusters only, and expires is zero unless it is a JWT.
	user      *User
	audiences []string
	expires   time.Time
}

// Options adapt a Reviewer.
type Options struct {
	// OutageGrace is how long a yes still counts, once it is too old, while the API server gives no answer.
	OutageGrace time.Duration
	// ManyRefusals lifts the limit on refused questions, for a caller that limits its own.
	ManyRefusals bool
	// OneNamespace is for an account that may review access only in its own namespace.
	OneNamespace bool
}

// Reviewer answers from bounded caches, else from the API server. It never caches a failure to answer.
type Reviewer struct {
	options Options
	tokens  authnclient.TokenReviewInterface
	access  authzclient.AuthorizationV1Interface
	// anonymous reaches the API server without our own credentials.
	anonymous *rest.Config
	clock     clock.PassiveClock

	// Refusals have a cache of their own, so that a flood of them evicts no one.
	goodTokens                 *faircache.Cache[[sha256.Size]byte, *confirmation]
	allowed                    *faircache.Cache[question, *confirmation]
	refused                    *cache.LRUExpireCache
	buckets                    *rates.Buckets
	firstReviews, laterReviews *flights
}

// New returns a Reviewer that asks the API server at config.
func New(config *rest.Config, clk clock.PassiveClock, options Options) (*Reviewer, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // A shared client-side limit would let bad tokens delay good ones.
	authn, authnErr := authnclient.NewForConfig(config)
	authz, authzErr := authzclient.NewForConfig(config)
	if err := errors.Join(authnErr, authzErr); err != nil {
		return nil, err
	}
	return &Reviewer{
		options:      options,
		tokens:       authn.TokenReviews(),
		access:       authz,
		anonymous:    rest.AnonymousClientConfig(config),
		clock:        clk,
		goodTokens:   faircache.New[[sha256.Size]byte, *confirmation](tokenBytes),
		allowed:      faircache.New[question, *confirmation](answerBytes),
		refused:      cache.NewLRUExpireCacheWithClock(remembered, clk),
		buckets:      rates.New(remembered),
		firstReviews: newFlights(),
		laterReviews: newFlights(),
	}, nil
}

// Authenticate returns the owner of a token that is good for scope. source returns where it comes from.
// It is nil for a token from our own sign-in, which is never throttled.
func (r *Reviewer) Authenticate(ctx context.Context, token string, scope Scope, source func() rates.Source) (*User, error) {
	known, err := r.confirmToken(ctx, token, source)
	if err != nil {
		return nil, err
	}
	if !scope.admits(known.audiences) {
		return nil, ErrBadToken
	}
	return known.user, nil
}

func (r *Reviewer) confirmToken(ctx context.Context, token string, source func() rates.Source) (*confirmation, error) {
	key := sha256.Sum256([]byte(token))
	earlier := r.stillKnown(r.goodTokens.Get(key))
	if r.isFresh(earlier) {
		return earlier, nil
	}
	_, isBad := r.refused.Get(key)
	if isBad || token == "" || accesskey.IsOurs(token) { // A review would show a key to every authenticator.
		return nil, ErrBadToken
	}
	return r.ask(ctx, "token"+string(key[:]), earlier, func(ctx context.Context) (*confirmation, error) {
		if earlier == nil && source != nil && !r.AllowUnknown(source()) {
			return nil, ErrThrottled
		}
		confirmed, err := r.reviewToken(ctx, token)
		if errors.Is(err, ErrBadToken) {
			r.goodTokens.Remove(key)
			r.refused.Add(key, struct{}{}, refusalTTL)
		} else if err == nil {
			r.goodTokens.Add(rates.TenantOf(confirmed.user.Username), key, confirmed, confirmed.user.Size())
		}
		return confirmed, err
	})
}

func (r *Reviewer) reviewToken(ctx context.Context, token string) (*confirmation, error) {
	claimed := ownAudiences(token)
	request := &authnv1.TokenReview{Spec: authnv1.TokenReviewSpec{Token: token, Audiences: claimed}}
	review, err := r.tokens.Create(ctx, request, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("TokenReview: %w", err)
	}
	if !review.Status.Authenticated && isOutage(review.Status.Error) {
		return nil, errors.New("TokenReview: the API server cannot reach an authenticator") // Its own words may quote the token.
	}
	// An authenticator that ignores audiences confirms none.
	audiences := slices.DeleteFunc(review.Status.Audiences, func(audience string) bool { return !slices.Contains(claimed, audience) })
	if !review.Status.Authenticated || (len(claimed) > 0 && len(audiences) == 0) {
		return nil, ErrBadToken
	}
	claims, _ := claimsOf(token)
	return &confirmation{
		at:        r.clock.Now(),
		user:      NewUser(review.Status.User),
		audiences: audiences,
		expires:   claims.Expiry.Time(),
	}, nil
}

// AllowedAny reports whether RBAC lets user take one of actions. It starts with one that got a yes before,
// so that the refusals of the others neither count against the user nor stand in the way during an outage.
func (r *Reviewer) AllowedAny(ctx context.Context, user *User, actions []Action) (bool, error) {
	known := slices.IndexFunc(actions, func(action Action) bool {
		_, found := r.allowed.Get(question{user: user.digest, action: action})
		return found
	})
	first := max(known, 0)
	for i := range actions {
		action := actions[(first+i)%len(actions)]
		if allowed, err := r.Allowed(ctx, user, action); allowed || err != nil {
			return allowed, err
		}
	}
	return false, nil
}

// Allowed reports whether RBAC lets user take action.
func (r *Reviewer) Allowed(ctx context.Context, user *User, action Action) (bool, error) {
	key := question{user: user.digest, action: action}
	earlier := r.stillKnown(r.allowed.Get(key))
	if r.isFresh(earlier) {
		return true, nil
	}
	if _, isDenied := r.refused.Get(key); isDenied {
		return false, nil
	}
	key.action = action.detached()
	_, err := r.ask(ctx, fmt.Sprintf("access%x%q", key.user, action), earlier, func(ctx context.Context) (*confirmation, error) {
		rateLimited := earlier == nil && !r.options.ManyRefusals
		if rateLimited && !r.takeQuestions(user.Username, 1) {
			return nil, ErrThrottled
		}
		confirmed, err := r.reviewAccess(ctx, user, action)
		if errors.Is(err, errDenied) {
			r.allowed.Remove(key)
			r.refused.Add(key, struct{}{}, refusalTTL)
		} else if err == nil {
			r.allowed.Add(key.action.Namespace, key, confirmed, len(action.Name)+len(action.Namespace))
		}
		if rateLimited && err == nil {
			r.takeQuestions(user.Username, -1)
		}
		return confirmed, err
	})
	if errors.Is(err, errDenied) {
		return false, nil
	}
	return err == nil, err
}

func (r *Reviewer) reviewAccess(ctx context.Context, user *User, action Action) (*confirmation, error) {
	verdict, err := r.verdictOn(ctx, AccessReview(user.UserInfo, action))
	switch {
	case err != nil:
		return nil, fmt.Errorf("SubjectAccessReview: %w", err)
	case verdict.Allowed:
		return &confirmation{at: r.clock.Now()}, nil
	case !verdict.Denied && isOutage(verdict.EvaluationError):
		return nil, fmt.Errorf("SubjectAccessReview: %.200s", verdict.EvaluationError)
	default:
		return nil, errDenied
	}
}

func (r *Reviewer) verdictOn(ctx context.Context, question *authzv1.SubjectAccessReview) (authzv1.SubjectAccessReviewStatus, error) {
	if !r.options.OneNamespace {
		review, err := r.access.SubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
		return review.Status, err
	}
	namespace := question.Spec.ResourceAttributes.Namespace
	local := &authzv1.LocalSubjectAccessReview{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Spec: question.Spec}
	review, err := r.access.LocalSubjectAccessReviews(namespace).Create(ctx, local, metav1.CreateOptions{})
	return review.Status, err
}

func (r *Reviewer) isFresh(earlier *confirmation) bool {
	return earlier != nil && r.clock.Since(earlier.at) < AnswerTTL
}

func (r *Reviewer) stillKnown(earlier *confirmation, found bool) *confirmation {
	if found && r.clock.Since(earlier.at) < knownFor {
		return earlier
	}
	return nil
}
