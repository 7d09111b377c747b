package auth

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
)

const (
	// patienceInGrace is how long a caller who may go on without an answer waits for one.
	patienceInGrace = 2 * time.Second
	retryInGrace    = 5 * time.Second
)

// A review carries the failure of another server only as text, in the field that also says why a token is invalid.
var (
	outageSigns = []string{
		"dial tcp", "connection refused", "connection reset", "no such host",
		"i/o timeout", "deadline exceeded", "Client.Timeout", "TLS handshake timeout", ": EOF",
		"not initialized", "fetching keys", "etcdserver:", "Internal error occurred", "an error on the server",
		"the server is currently unable", "the server was unable to return a response", "the server has received too many requests",
	}
	// These come from an authenticator that knows the token, so a later one's failure does not matter.
	verdictSigns = []string{"service account token has", "token is expired", "\" not found", "does not match claim", "has been deleted"}
)

func isOutage(reason string) bool {
	isIn := func(sign string) bool { return strings.Contains(reason, sign) }
	return slices.ContainsFunc(outageSigns, isIn) && !slices.ContainsFunc(verdictSigns, isIn)
}

type review func(context.Context) (*confirmation, error)

// ask runs a review. If that gets no answer, an earlier yes stands for as long as the grace lasts.
func (r *Reviewer) ask(ctx context.Context, key string, earlier *confirmation, run review) (*confirmation, error) {
	if earlier == nil {
		return r.firstReviews.share(ctx, key, run)
	}
	now := r.clock.Now()
	tokenHasExpired := !earlier.expires.IsZero() && now.After(earlier.expires)
	if tokenHasExpired || now.Sub(earlier.at) >= AnswerTTL+r.options.OutageGrace {
		return r.laterReviews.share(ctx, key, run)
	}
	if failed := earlier.failedAt.Load(); failed != nil && now.Sub(*failed) < retryInGrace {
		return earlier, nil
	}
	answered := make(chan result, 1)
	go func() { // It outlasts this caller, so that a slow refusal still counts.
		detached, cancel := context.WithTimeout(context.WithoutCancel(ctx), ReviewTimeout)
		defer cancel()
		confirmed, err := r.laterReviews.share(detached, key, run)
		answered <- result{confirmed: confirmed, err: err}
	}()
	select {
	case answer := <-answered:
		if answer.err == nil || errors.Is(answer.err, ErrBadToken) || errors.Is(answer.err, errDenied) {
			return answer.confirmed, answer.err
		}
	case <-time.After(patienceInGrace):
	}
	earlier.failedAt.Store(new(r.clock.Now()))
	return earlier, nil
}
