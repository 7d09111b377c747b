package proxy

import (
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestRedirectStaysBelowItsSitesMount(t *testing.T) {
	const victim = "/clusters/other/victim/api/jobs/x/stop"
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		w.Header()["Location"] = request.URL.Query()["to"]
		w.WriteHeader(http.StatusTemporaryRedirect)
	})
	for _, mount := range []string{"/clusters/team/a", "/clusters/team/a/.rayguard/apps/serve"} {
		for name, c := range map[string]struct{ from, to, want string }{
			"another cluster's path":   {"/api/jobs/", victim, "http://internal" + mount + victim},
			"the same, with the host":  {"/api/jobs/", "https://INTERNAL.:443" + victim, "http://internal" + mount + victim},
			"from the mount itself":    {"", "/new?a=b", "http://internal" + mount + "/new?a=b"},
			"a sibling":                {"/dir/old", "new/", "http://internal" + mount + "/dir/new/"},
			"dots":                     {"/a", "../../../other", "http://internal" + mount + "/other"},
			"encoded dots":             {"/a", "%2e%2e/%2E%2e/other", "http://internal" + mount + "/other"},
			"backslashes":              {"/a", `\\internal\victim`, "http://internal" + mount + "/victim"},
			"a path with empty pieces": {"/a//b/c", "/other", "http://internal" + mount + "/other"},
			"another host":             {"/a", "https://elsewhere.example/b", "https://elsewhere.example/b"},
		} {
			request := r.request(t, http.MethodGet, "internal"+mount+c.from+"?to="+url.QueryEscape(c.to), "good", nil)
			response, err := http.DefaultTransport.RoundTrip(request)
			assert.NilError(t, err)
			assert.NilError(t, response.Body.Close())
			request.URL.Host = "internal"
			next, err := response.Location()
			assert.NilError(t, err, name)
			assert.Check(t, is.Equal(next.String(), c.want), name)
		}
	}
}

func FuzzRedirect(f *testing.F) {
	f.Add("api/jobs/", "/clusters/other/victim")
	f.Add("a/%2e%2e/b", `https:..\..\x`)
	f.Add("a%2fb", "//internal/%5c..%5c../x")
	f.Fuzz(func(t *testing.T, rest, location string) {
		const mount = "/clusters/team/a"
		asked, err := url.ParseRequestURI(mount + "/" + rest)
		if err != nil {
			return
		}
		outer := &http.Request{Host: "internal", URL: asked, RequestURI: asked.RequestURI()}
		inner := located{r: outer}.below(mount, strings.TrimPrefix(asked.EscapedPath(), mount+"/"))
		header := http.Header{"Location": {location}}
		keepRedirectBelow(mount, inner.r, header)
		next, err := asked.Parse(header.Get("Location"))
		assert.NilError(t, err)
		if header.Get("Location") != "" && (next.Hostname() == "" || plainHost(next.Host) == "internal") {
			assert.Assert(t, strings.HasPrefix(path.Clean(strings.ReplaceAll(next.Path, `\`, "/"))+"/", mount+"/"), next)
		}
	})
}

func TestRedirectToTheSitesOwnHostStaysOnHTTPS(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		w.Header()["Location"] = request.URL.Query()["to"]
		w.WriteHeader(http.StatusTemporaryRedirect)
	})
	for to, want := range map[string]string{
		"http://app/items/?a=%zz#b": "https://app:8443/items/?a=%zz#b",
		"HTTP://APP.:80":            "https://app:8443",
		"http://user@app:8443/a":    "https://app:8443/a",
		`http:\\app\a`:              `https://app:8443\a`,
		"/items/":                   "/items/",
		"https://app/items/":        "https://app/items/",
		"http://app.example/":       "http://app.example/",
		"http://app@other/":         "http://app@other/",
	} {
		response, err := http.DefaultTransport.RoundTrip(r.request(t, http.MethodGet, "app:8443/items?to="+url.QueryEscape(to), "good", nil))
		assert.NilError(t, err)
		assert.NilError(t, response.Body.Close())
		assert.Check(t, is.Equal(response.Header.Get("Location"), want))
	}
}
