package signin

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/oauth2"
	"gotest.tools/v3/assert"
	clocktesting "k8s.io/utils/clock/testing"
)

// rotatingProvider accepts each refresh token once. Its access token holds the user's groups.
type rotatingProvider struct {
	fixedProvider
	current, groups string
	requests        int
}

func (p *rotatingProvider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/x-www-form-urlencoded")
	if p.requests++; r.FormValue("refresh_token") != p.current {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = fmt.Fprint(w, "error=invalid_grant&error_description="+r.FormValue("refresh_token"))
		return
	}
	p.current += "x"
	_, _ = fmt.Fprintf(w, "access_token=%s&refresh_token=%s", p.groups, p.current)
}

func (p *rotatingProvider) Identify(_ context.Context, token *oauth2.Token, _ string) (Session, error) {
	return Session{Username: "alice", Groups: strings.Split(token.AccessToken, ","), Refresh: token.RefreshToken}, nil
}

func TestSessionFollowsTheProviderWithinFifteenMinutes(t *testing.T) {
	provider, clock := &rotatingProvider{current: "secret", groups: "staff"}, clocktesting.NewFakeClock(time.Now())
	provider.server = httptest.NewServer(provider)
	defer provider.server.Close()
	replica, other := &Flow{Provider: provider, Clock: clock}, &Flow{Provider: provider, Clock: clock}
	first := Session{Username: "alice", Groups: []string{"staff", "admins"}, Refresh: "secret", ID: "1", Confirmed: clock.Now(), Expires: clock.Now().Add(time.Hour)}
	groups := func(flow *Flow, session Session) string {
		current, err := flow.Current(t.Context(), session)
		if err != nil {
			assert.Assert(t, !strings.Contains(err.Error(), "secret"), err)
			return "ended"
		}
		assert.Equal(t, current.Expires, first.Expires)
		return strings.Join(current.Groups, ",")
	}
	assert.Equal(t, groups(replica, first), "staff,admins")
	clock.Step(refreshAfter)
	_, err := replica.CurrentForStream(t.Context(), first)
	assert.Assert(t, err == nil && provider.requests == 0, "a stream leaves the token to the browser")
	var requests sync.WaitGroup
	for range 10 {
		requests.Go(func() { assert.Check(t, groups(replica, first) == "staff") })
	}
	requests.Wait()
	assert.Equal(t, provider.requests, 1)
	second, _ := replica.Current(t.Context(), first)
	assert.Equal(t, groups(other, first), "staff,admins", "losing the race for a rotated token signs no one out")
	clock.Step(refreshAfter)
	assert.Equal(t, groups(other, second), "staff")

	provider.current = "the account is disabled"
	clock.Step(unconfirmedLimit)
	assert.Equal(t, groups(replica, second)+groups(other, second), "endedended")
	assert.Equal(t, groups(replica, Session{Groups: []string{"without a refresh token"}, Expires: first.Expires}), "without a refresh token")
}
