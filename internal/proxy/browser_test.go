package proxy

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	authnv1 "k8s.io/api/authentication/v1"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/signin"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// resolve passes request through the step resolve to next, and returns the answer's status.
func (r *rig) resolve(next step[located], request *http.Request) int {
	answer := httptest.NewRecorder()
	s := resolver{Config: &r.config, next: next}
	s.dispatch(answer, s.findSite(located{r: request, audit: r.config.Audit, site: signin.Site{Host: request.Host}}))
	return answer.Code
}

func TestWhereACookieCounts(t *testing.T) {
	r := newRig(t, answers)
	mount := proxyconfig.InternalPath(names.Target{Namespace: "team", Resource: names.RayClusters, Name: "demo"})
	for name, c := range map[string]struct {
		url  string
		want bool
	}{
		"a dashboard's own host":          {"https://demo/api/jobs/", true},
		"a published port's own host":     {"https://app/", true},
		"a host that many sites share":    {"https://internal" + mount + "/api/jobs/", false},
		"a port below a dashboard's host": {"https://demo" + proxyconfig.AppsPrefix + "serve/", false},
		"the tunnel":                      {"https://demo" + proxyconfig.TunnelPath, false},
	} {
		var counts []bool
		note := func(_ http.ResponseWriter, call located) { counts = append(counts, call.takesCookies()) }
		r.resolve(note, httptest.NewRequestWithContext(t.Context(), http.MethodGet, c.url, nil))
		assert.Check(t, is.DeepEqual(counts, []bool{c.want}), name)
	}
}

func TestWhatAnotherSitesPageMayDoWithASession(t *testing.T) {
	r := newRig(t, answers)
	r.config.SignIn = &signin.Flow{Sessions: signin.InCookies{}}
	authorize := authorizer{
		identifier: identifier{Config: &r.config},
		next:       func(w http.ResponseWriter, _ authorized) { w.WriteHeader(http.StatusOK) },
	}
	signedIn := func(w http.ResponseWriter, call located) {
		alice := auth.NewUser(authnv1.UserInfo{Username: "alice"})
		authorize.serve(w, reserved{identified: identified{located: call, credentials: credentials{session: &signin.Session{}}, caller: alice}})
	}
	for name, c := range map[string]struct {
		method, site, mode, dest string
		want                     int
	}{
		"its own page submits a job": {http.MethodPost, "same-origin", "cors", "empty", http.StatusOK},
		"a link is followed":         {http.MethodGet, "cross-site", "navigate", "document", http.StatusOK},
		"a form is posted":           {http.MethodPost, "cross-site", "navigate", "document", http.StatusForbidden},
		"a neighbour's script reads": {http.MethodGet, "same-site", "cors", "empty", http.StatusForbidden},
		"a frame shows it":           {http.MethodGet, "cross-site", "navigate", "iframe", http.StatusForbidden},
	} {
		request := httptest.NewRequestWithContext(t.Context(), c.method, "https://demo/api/jobs/", nil)
		request.Header = http.Header{"Sec-Fetch-Site": {c.site}, "Sec-Fetch-Mode": {c.mode}, "Sec-Fetch-Dest": {c.dest}}
		assert.Check(t, is.Equal(r.resolve(signedIn, request), c.want), name)
	}
}
