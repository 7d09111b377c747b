package integration

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/oauth2"
	"gotest.tools/v3/assert"
	authnv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/kube/lenient"
	"github.com/rayguard/rayguard/internal/plugin/keymaker"
	"github.com/rayguard/rayguard/internal/plugin/removal"
	grants "github.com/rayguard/rayguard/internal/protect/grant"
	"github.com/rayguard/rayguard/internal/proxy"
	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/keys"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/proxy/signin"
	"github.com/rayguard/rayguard/internal/secrets/seal"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/connector"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// clockedProxy is a Shared proxy's chain before the real API server, with a clock that the test moves.
type clockedProxy struct {
	*testenv.Env
	proxy.Config
	clock *clocktesting.FakeClock
	url   string
	// withheld stalls its watches for good, and down fails its other requests.
	withheld, down atomic.Bool
}

type oneDashboard struct {
	directory.Directory
	backend directory.Backend
}

func (d oneDashboard) Lookup(host string) (directory.Backend, bool) { return d.backend, host == "demo" }

// codeIsUser is a provider that gives no refresh token.
type codeIsUser struct{ signin.Provider }

func (codeIsUser) Client(context.Context) (oauth2.Config, *http.Client, error) {
	answer := func(r *http.Request) (*http.Response, error) {
		recorder := httptest.NewRecorder()
		_, err := recorder.WriteString("access_token=" + r.FormValue("code"))
		return recorder.Result(), err
	}
	return oauth2.Config{Endpoint: oauth2.Endpoint{AuthURL: "https://provider", TokenURL: "https://provider"}}, &http.Client{Transport: connector.RoundTripperFunc(answer)}, nil
}

func (codeIsUser) Identify(_ context.Context, token *oauth2.Token, _ string) (signin.Session, error) {
	return signin.Session{Username: token.AccessToken}, nil
}

// stallingWriter passes a watch's events on until they are withheld.
type stallingWriter struct {
	http.ResponseWriter
	withheld *atomic.Bool
}

func (w stallingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w stallingWriter) Write(event []byte) (int, error) {
	if w.withheld.Load() {
		return len(event), nil
	}
	return w.ResponseWriter.Write(event)
}

func (p *platform) clockedProxy(s *testenv.Env, grace time.Duration) *clockedProxy {
	ctx := s.T.Context()
	c := &clockedProxy{Env: s, clock: clocktesting.NewFakeClock(time.Now())}
	front, err := p.NewAPIProxy()
	s.Must(err)
	front.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case r.URL.Query().Has("watch"):
			next.ServeHTTP(stallingWriter{w, &c.withheld}, r)
		case c.down.Load():
			w.WriteHeader(http.StatusBadGateway)
		default:
			next.ServeHTTP(w, r)
		}
	})
	config := rest.CopyConfig(front.Config)
	config.BearerToken = s.User("proxy", "rayguard-route-reader")
	s.Create(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: s.Namespace},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: names.SharedProxyRole},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: s.Namespace, Name: "proxy"}},
	})

	api, err := lenient.NewOwnKindsClient(config)
	s.Must(err)
	budget := limits.NewBudget(32 << 20)
	watched, err := keys.Watch(ctx, api, budget)
	s.Must(err)
	key := seal.NewKey()
	box := func() (*seal.Box, error) { return seal.New(key) }
	sessions := signin.NewStore(ctx, api, signin.StoreConfig{Namespace: s.Namespace, Proxy: "proxy", Box: box, Clock: c.clock, Budget: budget, OutageGrace: grace})
	head := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	backend := directory.DashboardOf(s.Namespace, "demo", "")
	backend.Address, backend.UID = head.Listener.Addr().String(), "uid"
	c.Config = proxy.Config{
		Directory:   oneDashboard{backend: backend},
		Keys:        keys.NewStore(api, watched, c.clock, grace),
		Revocations: proxy.ReadRevocations(api, c.clock, grace),
		SignIn:      &signin.Flow{Provider: codeIsUser{}, Box: box, Clock: c.clock, CallbackHost: "sign-in", Problem: func(string, error) {}},
		Budget:      budget,
		Audit:       audit.New(slog.New(slog.DiscardHandler), c.clock, prometheus.NewRegistry()),
		Usage:       audit.NewUsage(c.clock, prometheus.NewRegistry()),
		Clock:       c.clock,
	}
	c.SignIn.Sessions = &signin.Stored{Flow: c.SignIn, Store: sessions}
	c.Reviewer, err = auth.New(config, c.clock, auth.Options{OutageGrace: grace})
	s.Must(err)

	server := httptest.NewUnstartedServer(proxy.NewHandler(c.Config))
	server.Listener = limits.NewListener(server.Listener, 64<<20)
	server.Config.ConnContext = limits.WithConnection
	server.Start()
	s.T.Cleanup(func() { server.Close(); head.Close() })
	c.url = server.URL
	return c
}

func (c *clockedProxy) send(address string, header http.Header) harness.Answer {
	to, err := url.Parse(address)
	c.Must(err)
	request, err := http.NewRequestWithContext(c.Ctx(), http.MethodGet, c.url+to.RequestURI(), nil)
	c.Must(err)
	request.Host, request.Header = to.Host, header
	answer, err := harness.Send(&http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, request)
	c.Must(err)
	return answer
}

func (c *clockedProxy) status(credential http.Header) int {
	return c.send("https://demo/api/version", credential).Status
}

// signIn returns the headers of a browser in which user has signed in.
func (c *clockedProxy) signIn(user string) http.Header {
	jar, err := cookiejar.New(nil)
	c.Must(err)
	headersFor := func(address string) (*url.URL, http.Header) {
		to, err := url.Parse(address)
		c.Must(err)
		request := &http.Request{Header: http.Header{"Sec-Fetch-Site": {"same-origin"}}}
		for _, cookie := range jar.Cookies(to) {
			request.AddCookie(cookie)
		}
		return to, request.Header
	}
	visit := func(address string) string {
		to, header := headersFor(address)
		answer := c.send(address, header)
		assert.Equal(c.T, answer.Status, http.StatusFound, answer.Body)
		jar.SetCookies(to, (&http.Response{Header: answer.Header}).Cookies())
		return answer.Header.Get("Location")
	}
	atProvider, _ := headersFor(visit(visit("https://demo" + proxyconfig.SignInPath)))
	visit(visit("https://sign-in" + proxyconfig.CallbackPath + "?" + url.Values{"code": {user}, "state": atProvider.Query()["state"]}.Encode()))
	_, header := headersFor("https://demo/")
	return header
}

func bearer(secret string) http.Header { return http.Header{"Authorization": {"Bearer " + secret}} }

func (c *clockedProxy) signOutEveryone() {
	c.Must(c.Client.DeleteAllOf(c.Ctx(), &v1alpha1.RayGuardSession{}, client.InNamespace(c.Namespace)))
}

func TestStalledWatchDelaysNoEndAndFailsTheHealthCheck(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy()
	keysWork(s)
	const grace = 5 * time.Minute
	_, alice := p.certificateUser(s, "alice", userRole)
	newKey := func(name string) http.Header {
		secret, err := keymaker.Create(s.Ctx(), alice, clusterKey(s, name, "demo", v1alpha1.KeyRead))
		s.Must(err)
		return bearer(secret)
	}
	doomed, kept := newKey("doomed"), newKey("kept")
	c := p.clockedProxy(s, grace)
	session := c.signIn("alice")
	health := func() int {
		answer := httptest.NewRecorder()
		c.ServeHealth(answer, nil)
		return answer.Code
	}
	statuses := func() string { return fmt.Sprint(c.status(doomed), c.status(session), c.status(kept), health()) }
	assert.Equal(t, statuses(), "200 200 200 200")

	c.down.Store(true)
	c.clock.Step(grace)
	assert.Equal(t, statuses(), "200 200 200 200")
	c.clock.Step(auth.AnswerTTL)
	assert.Equal(t, statuses(), "503 503 503 200")
	c.down.Store(false)
	assert.Equal(t, statuses(), "200 200 200 200")

	c.withheld.Store(true)
	s.Delete(clusterKey(s, "doomed", "demo"))
	c.signOutEveryone()
	c.clock.Step(limits.ConfirmEvery)
	assert.Equal(t, statuses(), "401 401 200 200")
	c.clock.Step(limits.WatchLag)
	assert.Equal(t, statuses(), "401 401 200 503")
}

func TestSessionWithoutARefreshTokenLastsAnHour(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	p.certificateUser(s, "alice", viewerRole)
	c := p.clockedProxy(s, 0)
	session := c.signIn("alice")
	c.clock.Step(time.Hour - time.Second)
	assert.Equal(t, c.status(session), http.StatusOK)
	c.clock.Step(time.Second)
	assert.Equal(t, c.status(session), http.StatusUnauthorized)
}

// reason is a grant, a key or a session.
type reason struct {
	user string
	// endedAt is zero while it holds.
	endedAt time.Time
	// These are a key's or a session's.
	header http.Header
	key    *v1alpha1.RayAccessKey
}

// drawnRun is what one sequence of actions has done.
type drawnRun struct {
	*clockedProxy
	users       map[string]client.Client
	grants      map[string]*reason
	credentials []*reason
	steps       []string
}

func (h *drawnRun) end(matches func(*reason) bool) {
	for _, r := range h.credentials {
		if r.endedAt.IsZero() && matches(r) {
			r.endedAt = h.clock.Now()
		}
	}
}

func (h *drawnRun) grantOf(user string, expires time.Time) (*rbacv1.Role, *rbacv1.RoleBinding) {
	target := names.Target{Namespace: h.Namespace, Resource: names.RayClusters, Name: "demo"}
	return grants.New(target, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}, v1alpha1.KeyRead, expires)
}

// grantIs waits until RBAC follows.
func (h *drawnRun) grantIs(user string, holds bool) {
	h.Eventually(func() error {
		review := auth.AccessReview(authnv1.UserInfo{Username: user},
			auth.Action{Verb: "get", Group: "ray.io", Resource: names.RayClusters, Subresource: "dashboard", Namespace: h.Namespace, Name: "demo"})
		h.Must(h.Client.Create(h.Ctx(), review))
		return testenv.Expect("the grant holds", review.Status.Allowed, holds)
	})
	if holds {
		h.grants[user] = &reason{}
	} else if h.grants[user].endedAt.IsZero() {
		h.grants[user].endedAt = h.clock.Now()
	}
}

func (h *drawnRun) actions(draw *rand.Rand, user string) map[string]func() {
	var key *v1alpha1.RayAccessKey
	for _, r := range h.credentials {
		if r.key != nil && r.endedAt.IsZero() && (key == nil || draw.IntN(2) == 0) {
			key = r.key
		}
	}
	endKey := func() { h.end(func(r *reason) bool { return r.key == key }) }
	actions := map[string]func(){
		"make a key": func() {
			key := clusterKey(h.Env, fmt.Sprint("key-", len(h.steps)), "demo", v1alpha1.KeyRead)
			secret, err := keymaker.Create(h.Ctx(), h.users[user], key)
			h.Must(err)
			h.credentials = append(h.credentials, &reason{user: user, header: bearer(secret), key: key})
		},
		"sign in": func() {
			h.clock.Step(time.Second) // Sign-ins have a rate.
			h.credentials = append(h.credentials, &reason{user: user, header: h.signIn(user)})
		},
		"end the sessions": func() {
			h.signOutEveryone()
			h.end(func(r *reason) bool { return r.key == nil })
		},
		"revoke the user": func() {
			run := removal.New(h.users["lead"], user)
			run.Jobs = func(context.Context, *v1alpha1.RayAccess) ([]removal.Item, error) { return nil, nil }
			h.Must(run.Run(h.Ctx(), []string{h.Namespace}))
			h.grantIs(user, false)
			h.end(func(r *reason) bool { return r.user == user })
		},
		"wait": func() { h.clock.Step(time.Duration(draw.IntN(25)) * time.Second) },
	}

	role, binding := h.grantOf(user, time.Now().Add(time.Hour))
	if h.grants[user].endedAt.IsZero() {
		actions["let the grant expire"] = func() {
			role, binding := h.grantOf(user, time.Now())
			h.Must(errors.Join(h.Client.Update(h.Ctx(), role), h.Client.Update(h.Ctx(), binding)))
			h.Gone(role)
			h.Gone(binding)
			h.grantIs(user, false)
		}
	} else {
		delete(actions, "revoke the user")
		actions["grant"] = func() {
			h.Create(role, binding)
			h.grantIs(user, true)
		}
	}

	if key != nil {
		actions["delete a key"] = func() { h.Delete(key); endKey() }
		actions["revoke a key"] = func() { h.Must(keymaker.Revoke(h.Ctx(), h.Client, client.ObjectKeyFromObject(key))); endKey() }
		actions["rotate a key"] = func() {
			creator := key.Spec.Creator.Username
			rotated := key.DeepCopy()
			secret, err := keymaker.Rotate(h.Ctx(), h.users[creator], rotated, 0)
			h.Must(err)
			h.clock.SetTime(later(h.clock.Now(), time.Now())) // The operator has the real clock.
			endKey()
			h.credentials = append(h.credentials, &reason{user: creator, header: bearer(secret), key: rotated})
		}
	}
	return actions
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func TestNoRequestIsAllowedAfterItsReasonHasEnded(t *testing.T) {
	p := plain(t)
	var allowed, refused int
	for seed := range uint64(4) {
		s := p.env(t)
		s.Policy()
		keysWork(s)
		draw := rand.New(rand.NewPCG(seed, 35))
		h := &drawnRun{clockedProxy: p.clockedProxy(s, 0), users: map[string]client.Client{}, grants: map[string]*reason{}}
		_, h.users["lead"] = p.certificateUser(s, "lead", "cluster-admin")
		users := []string{"alice", "bob"}
		for _, user := range users {
			_, h.users[user] = p.certificateUser(s, user, keyRole)
			h.grants[user] = &reason{endedAt: time.Now().Add(-time.Hour)}
		}

		for step := range 60 {
			h.withheld.Store(seed%2 == 1 && step > 30)
			user := users[draw.IntN(len(users))]
			actions := h.actions(draw, user)
			name := slices.Sorted(maps.Keys(actions))[draw.IntN(len(actions))]
			h.steps = append(h.steps, user+": "+name)
			actions[name]()

			hasEnded := func(r *reason, delay time.Duration) bool {
				return !r.endedAt.IsZero() && h.clock.Since(r.endedAt) >= delay
			}
			for i, r := range h.credentials {
				isOver := hasEnded(r, limits.ConfirmEvery) || hasEnded(h.grants[r.user], auth.AnswerTTL)
				isAllowed := h.status(r.header) == http.StatusOK
				assert.Assert(t, !isOver || !isAllowed, "seed %d: credential %d is allowed after:\n%s", seed, i, strings.Join(h.steps, "\n"))
				if isAllowed {
					allowed++
				} else if isOver {
					refused++
				}
			}
		}
	}
	assert.Assert(t, allowed > 50 && refused > 50, "too few cases: %d allowed, %d refused", allowed, refused)
}
