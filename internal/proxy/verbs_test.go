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
	"GET /":                                       verbRead,
	"HEAD /static/js/main.1a2b.js":                verbRead,
	"GET /api/jobs/":                              verbRead,
	"GET /api/jobs/my%20job/logs?lines=5":         verbRead,
	"GET /nodes?view=summary":                     verbRead,
	"GET /api/prometheus/sd":                      verbRead,
	"GET /api/component_activities":               verbRead,
	"GET /api/profiling_enabled":                  verbRead,
	"GET /api/v0/platform_events":                 verbRead,
	"GET /api/v0/logs?glob=serve/*a..b*":          verbRead,
	"GET /api/v0/logs?glob=../../**":              verbWrite,
	"GET /api/v0/logs?glob=*&glob=a%2F%2e%2e/*":   verbWrite,
	"GET /api/v0/logs?a=b;glob=../*":              verbWrite,
	"GET /api/v0/logs/file?filename=/etc/hosts":   verbWrite,
	"GET /api/v0/logs/stream?submission_id=/../a": verbWrite,
	"GET /api/data/datasets/01000000":             verbWrite,
	"POST /api/jobs/":                             verbWrite,
	"DELETE /api/jobs/a":                          verbWrite,
	"OPTIONS /":                                   verbWrite,
	"GET /api/jobs/a/stop":                        verbWrite,
	"GET /worker/cpu_profile?pid=1":               verbWrite,
	"GET /task/traceback":                         verbWrite,
	"GET /memory_profile":                         verbWrite,
	"GET /api/packages/gcs/a.zip":                 verbWrite,
	"GET /api/v9/from-the-future":                 verbWrite,
	"GET /static/../worker/traceback":             verbWrite,
	"GET /static/%2e%2e/worker/traceback":         verbWrite,
	"GET /static/%252e%252e/worker/traceback":     verbWrite,
	"GET /nodes/..%2Fworker%2Ftraceback":          verbWrite,
	"GET /nodes/..%5Cmemory_profile":              verbWrite,
	"GET //api/jobs/":                             verbWrite,
	"GET /%6eodes":                                verbWrite,
}

func TestVerbs(t *testing.T) {
	for line, want := range verbCases {
		method, target, _ := strings.Cut(line, " ")
		assert.Check(t, verbFor(httptest.NewRequestWithContext(t.Context(), method, target, nil)) == want, line)
	}
	for target, want := range map[string]string{"/api/jobs/a/logs/tail": verbRead, "/api/jobs/": verbWrite} {
		upgrade := httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
		upgrade.Header.Set("Upgrade", "websocket")
		assert.Check(t, verbFor(upgrade) == want, target)
	}
	assert.Equal(t, verbFor(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", strings.NewReader("smuggled"))), verbWrite)
}

var acting = regexp.MustCompile(`^/(worker|task|memory_profile|api/packages)`)

// checkRead holds that what is sent on for a look is what was judged, and acts under no reading of it.
func checkRead(t assert.TestingT, target string) {
	request, err := http.ReadRequest(bufio.NewReader(strings.NewReader("GET " + target + " HTTP/1.1\r\nHost: ray\r\n\r\n")))
	if err != nil || verbFor(request) != verbRead {
		return
	}
	outgoing := &httputil.ProxyRequest{In: request, Out: request.Clone(request.Context())}
	(&call{r: request, backend: Backend{Address: "head:8265"}}).rewrite(outgoing)
	sent, _, _ := strings.Cut(outgoing.Out.URL.RequestURI(), "?")
	assert.Equal(t, sent, request.URL.EscapedPath())
	for range 3 {
		cleaned := path.Clean(strings.ReplaceAll(sent, `\`, "/"))
		assert.Assert(t, !acting.MatchString(cleaned) && strings.TrimSuffix(cleaned, "/") == strings.TrimSuffix(sent, "/"), "%q reads as %q", target, cleaned)
		sent, err = url.PathUnescape(sent)
		assert.NilError(t, err)
	}
}

func TestNoSpellingOfAReadWrites(t *testing.T) {
	pieces := rapid.SampledFrom(strings.Fields(`/ / / .. . %2e %2E%2e %2f %252e %5c \ ; ? # %00 static nodes api jobs logs worker traceback memory_profile a`))
	rapid.Check(t, func(t *rapid.T) {
		start := rapid.SampledFrom([]string{"/static/", "/nodes/", "/api/jobs/", "http://other/nodes/", "/"}).Draw(t, "start")
		checkRead(t, start+strings.Join(rapid.SliceOfN(pieces, 0, 7).Draw(t, "rest"), ""))
	})
}

func FuzzReadOnlyPaths(f *testing.F) {
	for line := range verbCases {
		_, target, _ := strings.Cut(line, " ")
		f.Add(target)
	}
	f.Fuzz(func(t *testing.T, target string) { checkRead(t, target) })
}
