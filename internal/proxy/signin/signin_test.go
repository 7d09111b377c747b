package signin

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/oauth2"
	"gotest.tools/v3/assert"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/rayguard/rayguard/internal/proxyconfig"
	"github.com/rayguard/rayguard/internal/seal"
)

type fixedProvider struct {
	server  *httptest.Server
	session Session
}

func (p fixedProvider) Client(context.Context) (oauth2.Config, *http.Client, error) {
	return oauth2.Config{Endpoint: oauth2.Endpoint{AuthURL: p.server.URL, TokenURL: p.server.URL}}, p.server.Client(), nil
}

func (p fixedProvider) Identify(context.Context, *oauth2.Token, string) (Session, error) {
	return p.session, nil
}

func next(t *testing.T, target string, previous *httptest.ResponseRecorder) *http.Request {
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
	for _, cookie := range previous.Result().Cookies() {
		assert.Assert(t, cookie.Secure && cookie.HttpOnly && cookie.Path == "/" && cookie.Domain == "" && len(cookie.String()) <= 4096)
		if cookie.MaxAge > 0 {
			request.AddCookie(cookie)
		}
	}
	return request
}

func TestSessionIsBoundToBrowserClusterAndTime(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "access_token=x") }))
	defer server.Close()
	user := Session{Username: "alice"}
	for range 200 {
		user.Groups = append(user.Groups, rand.Text()+rand.Text()) // These hardly compress.
	}
	clock, key := clocktesting.NewFakeClock(time.Now()), seal.NewKey()
	flow := &Flow{Provider: fixedProvider{server, user}, Clock: clock, CallbackHost: "sign-in.example", Box: func() (*seal.Box, error) { return seal.New(key) }}
	site, none := Site{Host: "a.example", Cluster: "1"}, httptest.NewRecorder()
	start := func() (string, *httptest.ResponseRecorder) {
		started := httptest.NewRecorder()
		assert.NilError(t, flow.Start(started, next(t, "/", none), site, "/?x=1#/jobs"))
		location, err := url.Parse(started.Header().Get("Location"))
		assert.NilError(t, err)
		relayed := httptest.NewRecorder()
		assert.NilError(t, flow.Relay(relayed, next(t, "/?code=in-the-clear&state="+location.Query().Get("state"), none)))
		callback, fragment, _ := strings.Cut(relayed.Header().Get("Location"), "#")
		assert.Check(t, !strings.Contains(callback, "in-the-clear") && fragment != "", "without a fragment, the browser would keep the provider's")
		return callback, started
	}
	finish := func(callback string, cookies *httptest.ResponseRecorder, at Site) (*httptest.ResponseRecorder, error) {
		finished := httptest.NewRecorder()
		_, err := flow.Finish(finished, next(t, callback, cookies), at)
		return finished, err
	}

	callback, started := start()
	otherCallback, otherBrowser := start()
	otherCode, _, _ := strings.Cut(otherCallback, "&state=")
	_, state, _ := strings.Cut(callback, "&state=")
	for _, attempt := range []struct {
		callback string
		cookies  *httptest.ResponseRecorder
		site     Site
	}{{otherCode + "&state=" + state, started, site}, {"/?code=in-the-clear&state=" + state, started, site},
		{callback, none, site}, {callback, otherBrowser, site}, {callback + "x", started, site}, {callback, started, Site{Host: "b.example"}}} {
		_, err := finish(attempt.callback, attempt.cookies, attempt.site)
		assert.ErrorIs(t, err, ErrStale)
	}
	assert.ErrorIs(t, flow.Relay(httptest.NewRecorder(), next(t, "/?state=evil.example", none)), ErrStale)
	assert.Check(t, errors.Is(flow.Relay(httptest.NewRecorder(), next(t, "/?state="+state, none)), ErrStale), "there is neither a code nor an error")
	assert.NilError(t, flow.Relay(httptest.NewRecorder(), next(t, "/?error=access_denied&state="+state, none)))

	finished, err := finish(callback, started, site)
	assert.NilError(t, err)
	assert.Equal(t, finished.Header().Get("Location"), "/?x=1#/jobs")
	signedIn := next(t, "/", finished)
	session, ok := flow.Session(signedIn, site)
	assert.Assert(t, ok && slices.Equal(session.Groups, user.Groups))
	for _, other := range []Site{{Host: "b.example", Cluster: "1"}, {Host: "a.example", Cluster: "2"}} {
		_, ok = flow.Session(signedIn, other)
		assert.Assert(t, !ok)
	}

	clock.Step(attemptLifetime + time.Second)
	_, err = finish(callback, started, site)
	assert.ErrorIs(t, err, ErrStale)
	assert.Check(t, errors.Is(flow.Relay(httptest.NewRecorder(), next(t, "/?code=late&state="+state, none)), ErrStale), "the state has expired")
	clock.Step(SessionLifetime)
	_, ok = flow.Session(signedIn, site)
	assert.Assert(t, !ok)
}

func TestClaimsCannotMakeASystemUserOrGroup(t *testing.T) {
	for _, c := range []struct{ claims, prefix, want string }{
		{`{"email": "a@x", "groups": ["dev", "system:masters"]}`, "", "a@x [dev]"},
		{`{"email": "a@x", "email_verified": "true", "groups": "dev"}`, "id:", "id:a@x [id:dev]"},
		{`{"email": "a@x", "groups": ["tem:masters"]}`, "sys", "sysa@x []"},
		{`{"email": "a@x", "groups": ["dev"]}`, "-", "a@x [-dev]"},
		{`{"email": "a@x"}`, "", "a@x []" + groupsAbsent.Explain()},
		{`{"email": "a@x", "_claim_names": {"groups": "src1"}}`, "", "a@x []" + groupsTooMany.Explain()},
		{`{"email": "system:admin"}`, "", "reserved"},
		{`{"email": "tem:admin"}`, "sys", "reserved"},
		{`{"email": "a@x", "email_verified": false}`, "", "not verified"},
		{`{"email": 7}`, "", "usernameClaim"},
		{`{"email": "a@x", "groups": {}}`, "", "groupsClaim"},
	} {
		var claims map[string]json.RawMessage
		assert.NilError(t, json.Unmarshal([]byte(c.claims), &claims))
		session, err := identityFrom(proxyconfig.OIDC{UsernameClaim: "email", GroupsClaim: "groups", UsernamePrefix: c.prefix, GroupsPrefix: c.prefix}, claims)
		if err != nil {
			assert.ErrorContains(t, err, c.want)
		} else {
			assert.Equal(t, fmt.Sprint(session.Username, " ", session.Groups, session.GroupsProblem.Explain()), c.want)
		}
	}
}

func FuzzLocalPath(f *testing.F) {
	for _, seed := range []string{"/ok?a=b#/c", "//evil.example", `/\evil.example`, "/\t/evil.example", "https://evil.example", "/.//evil.example", "/%2f", ""} {
		f.Add(seed)
	}
	home, _ := url.Parse("https://home.example/")
	f.Fuzz(func(t *testing.T, target string) {
		local := LocalPath(target)
		resolved, err := home.Parse(local)
		assert.NilError(t, err)
		assert.Equal(t, resolved.Host, home.Host)
		assert.Assert(t, len(local) == 1 || local[1] > ' ' && local[1] != '\\' && local[1] != '/')
	})
}
