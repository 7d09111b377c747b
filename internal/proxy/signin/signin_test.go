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

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/secrets/seal"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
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

func (p fixedProvider) EndSessionURL(context.Context) string { return "" }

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

// This is a Dedicated proxy's flow. tests/browser has the Shared proxy's.
func TestSessionIsBoundToBrowserClusterAndTime(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "access_token=x") }))
	defer server.Close()
	user := Session{Username: "alice", Token: "hers"}
	for range 200 {
		user.Groups = append(user.Groups, rand.Text()+rand.Text()) // These hardly compress.
	}
	clock, key := clocktesting.NewFakeClock(time.Now()), seal.NewKey()
	site, none := Site{Host: "a.example", UID: "1"}, httptest.NewRecorder()
	flow := &Flow{
		Provider:     fixedProvider{server, user},
		Clock:        clock,
		CallbackHost: site.Host,
		Box:          func() (*seal.Box, error) { return seal.New(key) },
		Problem:      func(string, error) {},
	}
	flow.Sessions = InCookies{flow}
	const page = "/?x=1#/jobs"
	start := func() (string, *httptest.ResponseRecorder) {
		started := httptest.NewRecorder()
		assert.NilError(t, flow.Start(started, next(t, "/", none), site, page))
		location, err := url.Parse(started.Header().Get("Location"))
		assert.NilError(t, err)
		return "/?code=any&state=" + location.Query().Get("state"), started
	}
	finish := func(callback string, cookies *httptest.ResponseRecorder, at Site) (*httptest.ResponseRecorder, string, error) {
		finished := httptest.NewRecorder()
		_, returnTo, err := flow.Finish(finished, next(t, callback, cookies), at)
		return finished, returnTo, err
	}

	callback, started := start()
	_, otherBrowser := start()
	for name, c := range map[string]struct {
		callback string
		cookies  *httptest.ResponseRecorder
		site     Site
	}{
		"no cookie":       {callback, none, site},
		"another browser": {callback, otherBrowser, site},
		"a changed state": {callback + "x", started, site},
		"another site":    {callback, started, Site{Host: "b.example"}},
	} {
		_, _, err := finish(c.callback, c.cookies, c.site)
		assert.ErrorIs(t, err, ErrStale, name)
	}
	_, returnTo, err := finish(callback+"&error=access_denied&error_description=not+assigned", started, site)
	assert.ErrorContains(t, err, "access_denied: not assigned")
	assert.Equal(t, returnTo, page)

	finished, _, err := finish(callback, started, site)
	assert.NilError(t, err)
	assert.Equal(t, finished.Header().Get("Location"), page)
	signedIn := next(t, "/", finished)
	session, ok := flow.Brought(signedIn, site)
	assert.Assert(t, ok && slices.Equal(session.Groups, user.Groups))
	for _, other := range []Site{{Host: "b.example", UID: "1"}, {Host: "a.example", UID: "2"}} {
		_, ok = flow.Brought(signedIn, other)
		assert.Assert(t, !ok)
	}

	server.Close()
	_, _, err = finish(callback, started, site)
	assert.Error(t, err, ErrUnavailable.Error(), "the user is not shown Go's error")

	clock.Step(limits.SignInLifetime + time.Second)
	_, returnTo, err = finish(callback, started, site)
	assert.ErrorIs(t, err, ErrStale)
	assert.Equal(t, returnTo, page)
	clock.Step(proxyconfig.SessionLifetime)
	_, ok = flow.Brought(signedIn, site)
	assert.Assert(t, !ok)
}

func TestHandoverOpensOnlyForItsOwnAttemptAndSite(t *testing.T) {
	box, err := seal.New(seal.NewKey())
	assert.NilError(t, err)
	clock := clocktesting.NewFakeClock(time.Now())
	flow := &Flow{Clock: clock, Problem: func(string, error) {}}
	handed := httptest.NewRecorder()
	assert.NilError(t, flow.handOver(handed, next(t, "/", handed), box, state{ID: "1", Host: "tenant.example"}, Session{}, errors.New("it was opened")))
	callback, fragment, _ := strings.Cut(handed.Header().Get("Location"), "#")
	assert.Assert(t, fragment != "", "without a fragment, the browser would keep the provider's")
	open := func(id, host string) error {
		_, err := (&Stored{Flow: flow}).receive(next(t, callback, handed), box, Site{Host: host}, attempt{}, id)
		return err
	}
	assert.Error(t, open("1", "tenant.example"), "it was opened")
	assert.ErrorIs(t, open("2", "tenant.example"), ErrStale)
	assert.ErrorIs(t, open("1", "victim.example"), ErrStale)
	handed = httptest.NewRecorder()
	assert.NilError(t, flow.handOver(handed, next(t, "/", handed), box, state{ID: "1", Host: "tenant.example"}, Session{}, ErrTooOften))
	callback, _, _ = strings.Cut(handed.Header().Get("Location"), "#")
	assert.ErrorIs(t, open("1", "tenant.example"), ErrTooOften)
	clock.Step(2 * handoverLifetime)
	assert.ErrorIs(t, open("1", "tenant.example"), ErrStale)
}

func TestClaimsBecomeExtraValues(t *testing.T) {
	config := v1alpha1.OIDC{UsernameClaim: "email", ExtraClaims: map[string]string{"oid": "object", "roles": "roles", "absent": "absent"}}
	session, err := identityFrom(config, claims{"email": []byte(`"a@x"`), "object": []byte(`"1"`), "roles": []byte(`["a", "b"]`)})
	assert.NilError(t, err)
	assert.Equal(t, fmt.Sprint(session.Extra), "map[oid:[1] roles:[a b]]")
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
		session, err := identityFrom(v1alpha1.OIDC{UsernameClaim: "email", GroupsClaim: "groups", UsernamePrefix: c.prefix, GroupsPrefix: c.prefix}, claims)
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

func TestCookieThatATenantSealedHerselfIsNoSession(t *testing.T) {
	flow := &Flow{Clock: clocktesting.NewFakeClock(time.Now())}
	flow.Sessions = InCookies{flow}
	forged := Session{Username: "admin", Groups: []string{"system:masters"}, Expires: time.Now().Add(time.Hour)}
	_, err := flow.Current(t.Context(), forged)
	assert.ErrorIs(t, err, ErrEnded)
}
