package integration

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/oauth2"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/lenient"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/signin"
	"github.com/rayguard/rayguard/internal/secrets/seal"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// rotatingProvider accepts each refresh token once, and the client's secret only in the body. Its access token holds the user's groups.
type rotatingProvider struct {
	url string

	mu               sync.Mutex
	current, groups  string
	requests, status int
	// refusal is its error code for a token that is not the current one.
	refusal string
}

func (p *rotatingProvider) with(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *rotatingProvider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests++
	w.Header().Set("Content-Type", "application/x-www-form-urlencoded")
	switch {
	case p.status != 0:
		w.WriteHeader(p.status)
	case r.Header.Get("Authorization") != "":
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = fmt.Fprint(w, "error=invalid_client")
	case r.FormValue("refresh_token") != p.current:
		w.WriteHeader(http.StatusBadRequest)
		_, _ = fmt.Fprint(w, "error="+p.refusal)
	default:
		p.current += "x"
		_, _ = fmt.Fprintf(w, "access_token=%s&refresh_token=%s", p.groups, p.current)
	}
}

func (p *rotatingProvider) Client(context.Context) (oauth2.Config, *http.Client, error) {
	return oauth2.Config{Endpoint: oauth2.Endpoint{TokenURL: p.url}, ClientID: "ray"}, http.DefaultClient, nil
}

func (p *rotatingProvider) Identify(_ context.Context, token *oauth2.Token, _ string) (signin.Session, error) {
	return signin.Session{Username: "alice", Groups: []string{token.AccessToken}}, nil
}

func (p *rotatingProvider) EndSessionURL(context.Context) string { return "" }

// replicas returns two flows that share the sessions in the test's namespace.
func replicas(s *testenv.Env, p *platform, provider signin.Provider, clock *clocktesting.FakeClock) (flows []*signin.Stored) {
	key := seal.NewKey()
	box := func() (*seal.Box, error) { return seal.New(key) }
	api, err := lenient.NewOwnKindsClient(p.Config)
	s.Must(err)
	for range 2 {
		store := signin.NewStore(s.T.Context(), api, signin.StoreConfig{Namespace: s.Namespace, Proxy: "proxy", Box: box, Clock: clock, Budget: limits.NewBudget(32 << 20)})
		stored := &signin.Stored{Flow: &signin.Flow{Provider: provider, Box: box, Clock: clock, Problem: func(string, error) {}}, Store: store}
		stored.Sessions = stored
		flows = append(flows, stored)
	}
	return flows
}

func TestSessionFollowsTheProviderWithinFifteenMinutes(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	provider, clock := &rotatingProvider{current: "first", groups: "staff"}, clocktesting.NewFakeClock(time.Now())
	server := httptest.NewServer(provider)
	defer server.Close()
	provider.url = server.URL
	flows := replicas(s, p, provider, clock)
	signIn := func() (session signin.Session) {
		provider.with(func() {
			session = signin.Session{Username: "alice", Groups: []string{"admins"}, Refresh: provider.current, Confirmed: clock.Now()}
		})
		session.NextRefresh = clock.Now().Add(5 * time.Minute)
		session.Expires = clock.Now().Add(proxyconfig.SessionLifetime)
		session, err := flows[0].Create(s.Ctx(), session)
		s.Must(err)
		return session
	}
	groups := func(flow *signin.Stored, session signin.Session) string {
		current, err := flow.Current(s.Ctx(), session)
		if errors.Is(err, signin.ErrEnded) {
			return "ended"
		}
		return fmt.Sprint(current.Groups, err)
	}

	session := signIn()
	assert.Equal(t, groups(flows[1], session), "[admins] <nil>")
	clock.Step(time.Hour) // Too old to trust, so each request waits for the one refresh.
	var requests sync.WaitGroup
	for i := range 10 {
		requests.Go(func() { assert.Check(t, is.Equal(groups(flows[i%2], session), "[staff] <nil>")) })
	}
	requests.Wait()
	provider.with(func() {
		assert.Check(t, is.Equal(provider.requests, 2), "one in each style")
		provider.status = http.StatusGatewayTimeout
	})

	// A failed request is not sent again, and a short outage ends no session.
	clock.Step(time.Hour)
	assert.Equal(t, groups(flows[1], session), "[] "+signin.ErrUnavailable.Error())
	provider.with(func() {
		assert.Check(t, is.Equal(provider.requests, 3))
		provider.status = 0
	})
	clock.Step(5 * time.Second)
	assert.Equal(t, groups(flows[0], session), "[staff] <nil>")

	for _, refusal := range []string{"invalid_grant", "invalid_request", "token_inactive"} {
		provider.with(func() { provider.current, provider.refusal = "revoked with "+refusal, refusal })
		clock.Step(5 * time.Minute)
		eventuallyMatches(s, "^endedended$", func() string { return groups(flows[0], session) + groups(flows[1], session) })
		session = signIn()
	}

	provider.with(func() { provider.status = http.StatusBadGateway })
	clock.Step(10 * time.Minute)
	assert.Equal(t, groups(flows[0], session), "[admins] <nil>")
	clock.Step(5 * time.Minute)
	assert.Equal(t, groups(flows[1], session), "[] "+signin.ErrUnavailable.Error())
}

func TestSessionsAreBoundedExpireAndCanBeEndedByAnAdmin(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	clock := clocktesting.NewFakeClock(time.Now())
	flows := replicas(s, p, nil, clock)
	signIn := func(user string) signin.Session {
		clock.Step(time.Second)
		session, err := flows[0].Create(s.Ctx(), signin.Session{Username: user, Token: "not-for-admins", Expires: clock.Now().Add(proxyconfig.SessionLifetime)})
		s.Must(err)
		return session
	}
	leaves := func(want int) {
		s.Eventually(func() error {
			flows[1].Sweep(s.Ctx())
			var stored v1alpha1.RayGuardSessionList
			err := s.Client.List(s.Ctx(), &stored, client.InNamespace(s.Namespace))
			return errors.Join(err, testenv.Expect("sessions", len(stored.Items), want), testenv.Expect("a token is readable", strings.Contains(fmt.Sprint(stored), "not-for-admins"), false))
		})
	}
	var newest signin.Session
	for range 15 {
		newest = signIn("alice")
	}
	signIn("bob")
	leaves(limits.SessionsPerUser + 1)
	_, err := flows[1].Current(s.Ctx(), newest)
	s.Must(err)
	streamEnded := make(chan struct{})
	defer flows[1].WhenEnded(newest, func() { close(streamEnded) })()

	admin := p.pluginAs(t, s, "cluster-admin")
	admin.gets(0, `^USER +STARTED.*\nalice .*\nbob `, "session", "list")
	admin.gets(0, `"user": "bob"`, "session", "list", "--user=bob", "-o", "json")
	admin.gets(2, "--user", "session", "end")
	admin.gets(3, "has no session", "session", "end", "--user=nobody")
	p.pluginAs(t, s, "admin").gets(1, "forbidden", "session", "list")
	everywhere := pluginUser{harness.Plugin{Kubeconfig: p.Kubeconfig, Namespace: "default", Dir: t.TempDir()}, t}
	everywhere.gets(0, `\nbob `, "session", "list")
	elsewhere := p.env(t)
	p.pluginAs(t, elsewhere, "cluster-admin").gets(1, "sessions are in the operator's namespace", "session", "end", "--user", "alice")
	admin.gets(0, "were ended: 10", "session", "end", "--user", "alice")
	<-streamEnded
	leaves(1)
	clock.Step(proxyconfig.SessionLifetime)
	leaves(0)
}
