package signin

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"
	"k8s.io/utils/lru"
)

const (
	refreshAfter, streamRefreshAfter = 5 * time.Minute, 12 * time.Minute
	// A refusal does not end a session at once: a provider that rotates its tokens refuses the second
	// of two replicas that ask together, and the browser gets the first one's cookie a moment later.
	unconfirmedLimit = 14 * time.Minute
	refreshRetry     = 30 * time.Second
	rememberedLimit  = 2048
)

// refreshes remembers the newest form of each session, for the requests and streams that still carry an older cookie.
type refreshes struct {
	once     sync.Once
	latest   *lru.Cache
	inFlight singleflight.Group
}

type refreshed struct {
	session Session
	triedAt time.Time
	err     error
}

// Current returns session as the provider last confirmed it, and asks again when that is due. It fails once the session is too old to trust.
func (f *Flow) Current(ctx context.Context, session Session) (Session, error) {
	return f.current(ctx, session, refreshAfter)
}

// CurrentForStream asks only as a last resort. It cannot give the browser a new cookie, so it leaves the refresh token to the browser's own requests.
func (f *Flow) CurrentForStream(ctx context.Context, session Session) (Session, error) {
	return f.current(ctx, session, streamRefreshAfter)
}

func (f *Flow) current(ctx context.Context, session Session, due time.Duration) (Session, error) {
	if session.Refresh == "" {
		return session, nil
	}
	f.refreshes.once.Do(func() { f.refreshes.latest = lru.New(rememberedLimit) })
	shared, _, _ := f.refreshes.inFlight.Do(session.ID, func() (any, error) {
		cached, _ := f.refreshes.latest.Get(session.ID)
		last, _ := cached.(refreshed)
		if last.session.Confirmed.Before(session.Confirmed) {
			last = refreshed{session: session}
		}
		if f.Clock.Since(last.session.Confirmed) >= due && f.Clock.Since(last.triedAt) >= refreshRetry {
			last = f.refresh(context.WithoutCancel(ctx), last.session) // The provider may void the old token as it answers.
		}
		f.refreshes.latest.Add(session.ID, last)
		return last, nil
	})
	last := shared.(refreshed)
	if last.session.Confirmed.Before(session.Confirmed) { // The answer was to a request with an older cookie.
		last.session = session
	}
	if f.Clock.Since(last.session.Confirmed) >= unconfirmedLimit {
		return Session{}, errors.Join(errors.New("the provider no longer confirms the session"), last.err)
	}
	return last.session, nil
}

func (f *Flow) refresh(ctx context.Context, old Session) refreshed {
	session, err := f.ask(ctx, "refresh token", "", func(ctx context.Context, config oauth2.Config) (*oauth2.Token, error) {
		return config.TokenSource(ctx, &oauth2.Token{RefreshToken: old.Refresh}).Token()
	})
	if err == nil && session.Username != old.Username {
		err = errors.New("the provider now names another user")
	}
	if err != nil {
		return refreshed{old, f.Clock.Now(), err}
	}
	session.ID, session.Expires, session.Confirmed = old.ID, old.Expires, f.Clock.Now()
	return refreshed{session, session.Confirmed, nil}
}
