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

	"github.com/rayguard/rayguard/internal/proxy/directory"
	_ "github.com/rayguard/rayguard/tests/seeded"
)

var verbCases = map[string]string{
	"GET /":                                       directory.VerbRead,
	"HEAD /static/js/main.1a2b.js":                directory.VerbRead,
	"GET /api/jobs/":                              directory.VerbRead,
	"GET /api/jobs/my%20job/logs?lines=5":         directory.VerbRead,
	"GET /nodes?view=summary":                     directory.VerbRead,
	"GET /api/prometheus/sd":                      directory.VerbRead,
	"GET /api/component_activities":               directory.VerbRead,
	"GET /api/profiling_enabled":                  directory.VerbRead,
	"GET /api/v0/platform_events":                 directory.VerbRead,
	"GET /api/v0/logs?glob=serve/*a..b*":          directory.VerbRead,
	"GET /api/v0/logs?glob=../../**":              directory.VerbWrite,
	"GET /api/v0/logs?glob=*&glob=a%2F%2e%2e/*":   directory.VerbWrite,
	"GET /api/v0/logs?a=b;glob=../*":              directory.VerbWrite,
	"GET /api/v0/logs/file?filename=/etc/hosts":   directory.VerbWrite,
	"GET /api/v0/logs/stream?submission_id=/../a": directory.VerbWrite,
	"GET /api/data/datasets/01000000":             directory.VerbWrite,
	"POST /api/jobs/":                             directory.VerbWrite,
	"DELETE /api/jobs/a":                          directory.VerbWrite,
	"OPTIONS /":                                   directory.VerbWrite,
	"GET /api/jobs/a/stop":                        directory.VerbWrite,
	"GET /worker/cpu_profile?pid=1":               directory.VerbWrite,
	"GET /task/traceback":                         directory.VerbWrite,
	"GET /memory_profile":                         directory.VerbWrite,
	"GET /api/packages/gcs/a.zip":                 directory.VerbWrite,
	"GET /api/v9/from-the-future":                 directory.VerbWrite,
	"GET /static/../worker/traceback":             directory.VerbWrite,
	"GET /static/%2e%2e/worker/traceback":         directory.VerbWrite,
	"GET /static/%252e%252e/worker/traceback":     directory.VerbWrite,
	"GET /nodes/..%2Fworker%2Ftraceback":          directory.VerbWrite,
	"GET /nodes/..%5Cmemory_profile":              directory.VerbWrite,
	"GET //api/jobs/":                             directory.VerbWrite,
	"GET /%6eodes":                                directory.VerbWrite,
}

func TestVerbs(t *testing.T) {
	for line, want := range verbCases {
		method, target, _ := strings.Cut(line, " ")
		assert.Check(t, verbFor(httptest.NewRequestWithContext(t.Context(), method, target, nil)) == want, line)
	}
	for target, want := range map[string]string{"/api/jobs/a/logs/tail": directory.VerbRead, "/api/jobs/": directory.VerbWrite} {
		upgrade := httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
		upgrade.Header.Set("Upgrade", "websocket")
		assert.Check(t, verbFor(upgrade) == want, target)
	}
	assert.Equal(t, verbFor(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", strings.NewReader("smuggled"))), directory.VerbWrite)
}

var acting = regexp.MustCompile(`^/(worker|task|memory_profile|api/packages)`)

// checkRead holds that what is sent on for a look is what was judged, and acts under no reading of it.
func checkRead(t assert.TestingT, target string) {
	request, err := http.ReadRequest(bufio.NewReader(strings.NewReader("GET " + target + " HTTP/1.1\r\nHost: ray\r\n\r\n")))
	if err != nil || verbFor(request) != directory.VerbRead {
		return
	}
	outgoing := &httputil.ProxyRequest{In: request, Out: request.Clone(request.Context())}
	rewriteForDashboard(outgoing, identified{located: located{backend: directory.Backend{Address: "head:8265"}}})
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
