package proxy

import (
	"bufio"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	_ "github.com/rayguard/rayguard/tests/seeded"
)

var verbCases = map[string]string{
	"GET /":                                       verbLook,
	"HEAD /static/js/main.1a2b.js":                verbLook,
	"GET /api/jobs/":                              verbLook,
	"GET /api/jobs/my%20job/logs?lines=5":         verbLook,
	"GET /nodes?view=summary":                     verbLook,
	"GET /api/prometheus/sd":                      verbLook,
	"GET /api/component_activities":               verbLook,
	"GET /api/profiling_enabled":                  verbLook,
	"GET /api/v0/platform_events":                 verbLook,
	"GET /api/v0/logs?glob=serve/*a..b*":          verbLook,
	"GET /api/v0/logs?glob=../../**":              verbAct,
	"GET /api/v0/logs?glob=*&glob=a%2F%2e%2e/*":   verbAct,
	"GET /api/v0/logs?a=b;glob=../*":              verbAct,
	"GET /api/v0/logs/file?filename=/etc/hosts":   verbAct,
	"GET /api/v0/logs/stream?submission_id=/../a": verbAct,
	"GET /api/data/datasets/01000000":             verbAct,
	"POST /api/jobs/":                             verbAct,
	"DELETE /api/jobs/a":                          verbAct,
	"OPTIONS /":                                   verbAct,
	"GET /api/jobs/a/stop":                        verbAct,
	"GET /worker/cpu_profile?pid=1":               verbAct,
	"GET /task/traceback":                         verbAct,
	"GET /memory_profile":                         verbAct,
	"GET /api/packages/gcs/a.zip":                 verbAct,
	"GET /api/v9/from-the-future":                 verbAct,
	"GET /static/../worker/traceback":             verbAct,
	"GET /static/%2e%2e/worker/traceback":         verbAct,
	"GET /static/%252e%252e/worker/traceback":     verbAct,
	"GET /nodes/..%2Fworker%2Ftraceback":          verbAct,
	"GET /nodes/..%5Cmemory_profile":              verbAct,
	"GET //api/jobs/":                             verbAct,
	"GET /%6eodes":                                verbAct,
}

func TestVerbs(t *testing.T) {
	for line, want := range verbCases {
		method, target, _ := strings.Cut(line, " ")
		assert.Check(t, verbFor(httptest.NewRequestWithContext(t.Context(), method, target, nil)) == want, line)
	}
	for target, want := range map[string]string{"/api/jobs/a/logs/tail": verbLook, "/api/jobs/": verbAct} {
		upgrade := httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
		upgrade.Header.Set("Upgrade", "websocket")
		assert.Check(t, verbFor(upgrade) == want, target)
	}
	assert.Equal(t, verbFor(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", strings.NewReader("smuggled"))), verbAct)
}

var acting = regexp.MustCompile(`^/(worker|task|memory_profile|api/packages)`)

// checkLook holds that what is sent on for a look is what was judged, and acts under no reading of it.
func checkLook(t assert.TestingT, target string) {
	request, err := http.ReadRequest(bufio.NewReader(strings.NewReader("GET " + target + " HTTP/1.1\r\nHost: ray\r\n\r\n")))
	if err != nil || verbFor(request) != verbLook {
		return
	}
	outgoing := &httputil.ProxyRequest{In: request, Out: request.Clone(request.Context())}
	(&call{r: request, target: Target{Upstream: "head:8265"}}).rewrite(outgoing)
	sent, _, _ := strings.Cut(outgoing.Out.URL.RequestURI(), "?")
	assert.Equal(t, sent, request.URL.EscapedPath())
	for range 3 {
		cleaned := path.Clean(strings.ReplaceAll(sent, `\`, "/"))
		assert.Assert(t, !acting.MatchString(cleaned) && strings.TrimSuffix(cleaned, "/") == strings.TrimSuffix(sent, "/"), "%q reads as %q", target, cleaned)
		sent, err = url.PathUnescape(sent)
		assert.NilError(t, err)
	}
}

func TestNoSpellingOfALookActs(t *testing.T) {
	pieces := rapid.SampledFrom(strings.Fields(`/ / / .. . %2e %2E%2e %2f %252e %5c \ ; ? # %00 static nodes api jobs logs worker traceback memory_profile a`))
	rapid.Check(t, func(t *rapid.T) {
		start := rapid.SampledFrom([]string{"/static/", "/nodes/", "/api/jobs/", "http://other/nodes/", "/"}).Draw(t, "start")
		checkLook(t, start+strings.Join(rapid.SliceOfN(pieces, 0, 7).Draw(t, "rest"), ""))
	})
}

func FuzzLook(f *testing.F) {
	for line := range verbCases {
		_, target, _ := strings.Cut(line, " ")
		f.Add(target)
	}
	f.Fuzz(func(t *testing.T, target string) { checkLook(t, target) })
}
