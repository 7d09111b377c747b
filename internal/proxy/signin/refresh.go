package signin

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/oauth2"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rayguard/rayguard/internal/proxy/limits"
)

const (
	minRefreshInterval = 5 * time.Second
	maxRefreshInterval = 5 * time.Minute
	// refreshTurn is how long one replica has the refresh token to itself. It is longer than the provider's timeouts.
	refreshTurn = 2 * time.Minute
	// retryAfter is the pause after a failure.
	retryAfter = 5 * time.Second
)

// refreshInterval follows a provider whose tokens are short-lived.
func refreshInterval(token *oauth2.Token) time.Duration {
	if token.Expiry.IsZero() {
		return maxRefreshInterval
	}
	return min(max(time.Until(token.Expiry), minRefreshInterval), maxRefreshInterval)
}

func (f *Flow) isConfirmed(session Session) bool {
	return f.Clock.Since(session.Confirmed) < limits.UnconfirmedSession
}

func (f *Flow) isDue(session Session) bool { return !f.Clock.Now().Before(session.NextRefresh) }

// refreshIfDue takes a session that has a refresh token.
// A request waits for the provider only if the session is too old to trust.
func (s *Stored) refreshIfDue(ctx context.Context, session Session) (Session, error) {
	if s.isConfirmed(session) && !s.isDue(session) {
		return session, nil
	}
	// The refresh outlasts this request, since the provider may void the old token as it answers.
	refreshed := s.refreshes.DoChan(session.ID, func() (any, error) {
		return s.refresh(context.WithoutCancel(ctx), session.ID)
	})
	if s.isConfirmed(session) {
		return session, nil
	}
	select {
	case <-ctx.Done():
		return Session{}, ctx.Err()
	case result := <-refreshed:
		session = result.Val.(Session)
		if result.Err == nil && !s.isConfirmed(session) {
			return Session{}, ErrUnavailable
		}
		return session, result.Err
	}
}

// refresh asks the provider, unless another replica has the turn. It then waits for that one's result.
func (s *Stored) refresh(ctx context.Context, id string) (session Session, err error) {
	const lookAgain = 200 * time.Millisecond
	ourTurn := false
	err = wait.PollUntilContextTimeout(ctx, lookAgain, 2*refreshTurn, true, func(ctx context.Context) (bool, error) {
		session, err = s.change(ctx, id, func(stored *Session) bool {
			ourTurn = s.isDue(*stored)
			if ourTurn {
				stored.Refreshing = true
				stored.NextRefresh = s.Clock.Now().Add(refreshTurn)
			}
			return ourTurn
		})
		return ourTurn || !session.Refreshing, err
	})
	if err != nil || !ourTurn {
		return session, err
	}
	return s.useTurn(ctx, session)
}

// useTurn spends the refresh token, and stores the result.
func (s *Stored) useTurn(ctx context.Context, old Session) (Session, error) {
	fresh, err := s.exchangeGrant(ctx, grant{style: old.AuthStyle, send: func(ctx context.Context, config oauth2.Config) (*oauth2.Token, error) {
		return config.TokenSource(ctx, &oauth2.Token{RefreshToken: old.Refresh}).Token()
	}})
	if errors.Is(err, errRevoked) || (err == nil && fresh.Username != old.Username) {
		return Session{}, s.End(ctx, old)
	}
	if err != nil {
		s.Problem("the provider did not confirm a session", err)
	}
	if err != nil && !errors.Is(err, ErrUnavailable) && !s.isConfirmed(old) { // Waiting would not help.
		return Session{}, s.End(ctx, old)
	}
	return s.change(ctx, old.ID, func(stored *Session) bool {
		if err == nil {
			fresh.ID = stored.ID
			fresh.Expires = stored.Expires
			fresh.Started = stored.Started
			fresh.Browser = stored.Browser
			*stored = fresh
		} else {
			stored.NextRefresh = s.Clock.Now().Add(retryAfter)
		}
		stored.Refresh = cmp.Or(fresh.Refresh, stored.Refresh)
		stored.Refreshing = false
		return true
	})
}
