package proxy

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/prometheus/client_golang/prometheus"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/poll"
	authnv1 "k8s.io/api/authentication/v1"
	authzv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/rayguard/rayguard/internal/kubeauth"
	"github.com/rayguard/rayguard/internal/limits"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxyconfig"
)

// rig has a clock that tests move, to show what depends on time. tests/integration has the real API server.
type rig struct {
	clock           *clocktesting.FakeClock
	url             string
	reviews         atomic.Int32
	revoked, broken atomic.Bool
	// tokenRefused makes every token invalid.
	tokenRefused atomic.Bool
	log          logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) count(part string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Count(b.text.String(), part)
}

func (r *rig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	var review authnv1.TokenReview
	switch {
	case r.broken.Load():
		w.WriteHeader(http.StatusInternalServerError)
	case strings.HasSuffix(request.URL.Path, "tokenreviews"):
		r.reviews.Add(1)
		_ = json.NewDecoder(request.Body).Decode(&review)
		review.Status = authnv1.TokenReviewStatus{Authenticated: !r.tokenRefused.Load() && !strings.HasPrefix(review.Spec.Token, "bad"), User: authnv1.UserInfo{Username: review.Spec.Token}}
		_ = json.NewEncoder(w).Encode(review)
	default:
		_ = json.NewEncoder(w).Encode(authzv1.SubjectAccessReview{Status: authzv1.SubjectAccessReviewStatus{Allowed: !r.revoked.Load()}})
	}
}

type everyHost struct {
	directory.Directory
	head *httptest.Server
}

func (everyHost) Hosts() []string { return nil }

func (d everyHost) Lookup(host string) (directory.Backend, bool) {
	backend := directory.DashboardOf("team", host, "")
	backend.Address = d.head.Listener.Addr().String()
	backend.Client = directory.ClientPort{Served: true, Address: backend.Address}
	return backend, true
}

// newRig serves each cluster under the host of its name.
func newRig(t *testing.T, ray http.HandlerFunc) *rig {
	t.Helper()
	r := &rig{clock: clocktesting.NewFakeClock(time.Now())}
	api, head := httptest.NewServer(r), httptest.NewServer(ray)
	reviewer, err := kubeauth.New(&rest.Config{Host: api.URL, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}, r.clock)
	assert.NilError(t, err)
	handler := NewHandler(256<<20, true)
	handler.Reviewer, handler.Clock, handler.Log, handler.Metrics = reviewer, r.clock, slog.New(slog.NewJSONHandler(&r.log, nil)), NewMetrics(prometheus.NewRegistry())
	handler.Directory = everyHost{head: head}
	front := httptest.NewServer(handler)
	r.url = front.URL
	for _, server := range []*httptest.Server{api, head, front} {
		t.Cleanup(server.Close)
	}
	return r
}

func (r *rig) get(t *testing.T, target, token string, forwardedFor ...string) int {
	cluster, path, _ := strings.Cut(target, "/")
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, r.url+"/"+path, nil)
	request.Host, request.Header = cluster, http.Header{"Authorization": {"Bearer " + token}, "X-Forwarded-For": forwardedFor}
	response, err := http.DefaultClient.Do(request)
	if !assert.Check(t, err) {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

func answers(http.ResponseWriter, *http.Request) {}

func TestFloodOfBadTokensIsCappedAndLocksNoOneOut(t *testing.T) {
	r := newRig(t, answers)
	assert.Equal(t, r.get(t, "a", "good"), http.StatusOK)
	r.clock.Step(time.Hour) // Long past the cached answer.
	statuses := map[int]int{}
	for i := range 500 {
		statuses[r.get(t, "a", fmt.Sprint("bad", i))]++
	}
	assert.DeepEqual(t, statuses, map[int]int{http.StatusUnauthorized: 100, http.StatusTooManyRequests: 400})
	assert.Equal(t, r.get(t, "a", "good"), http.StatusOK)
	assert.Equal(t, r.reviews.Load(), int32(102))
	r.clock.Step(time.Second)
	assert.Equal(t, r.get(t, "a", "good-and-new"), http.StatusOK)
}

func TestMadeUpSourcesAndManyClustersStayBounded(t *testing.T) {
	r := newRig(t, answers)
	for i := range 700 {
		r.get(t, fmt.Sprint("c", i), fmt.Sprint("bad", i), "192.0.2.1")
	}
	assert.Equal(t, r.reviews.Swap(0), int32(500))
	assert.Equal(t, r.get(t, "c1", "good", "192.0.2.2"), http.StatusOK)
	r.clock.Step(time.Minute)
	for i := range 700 {
		r.get(t, "a", fmt.Sprint("bad", i), fmt.Sprintf("10.0.%d.%d", i/256, i%256))
	}
	assert.Equal(t, r.reviews.Load(), int32(501))
}

func TestReadsOfLogsAreAuditedAtABoundedRate(t *testing.T) {
	r := newRig(t, answers)
	for range 3 {
		r.get(t, "a/nodes", "good")
		r.get(t, "a/api/v0/logs/file?filename=raylet.out", "good")
	}
	assert.Assert(t, r.log.count(`"audit"`) == 1 && r.log.count(`"log":"raylet.out"`) == 1)
	for i := range 149 {
		r.get(t, fmt.Sprint("a/api/jobs/", i), "good")
	}
	r.get(t, "a/api/jobs/1", "good-too")
	assert.Equal(t, r.log.count(`"audit"`), readLinesBurst+1)
	r.clock.Step(sameReadInterval)
	r.get(t, "a/api/jobs/1", "good")
	assert.Equal(t, r.log.count(`"skipped":50`), 1)
}

func TestNoNamespaceTakesAllOpenRequests(t *testing.T) {
	slots := newSlots(1024*openRequestCost, true)
	var held []int
	for _, namespace := range []string{"a", "b", "c"} {
		count := 0
		for slots.acquire(directory.Backend{Namespace: namespace, Name: fmt.Sprint(count)}, 1) {
			count++
		}
		held = append(held, count)
	}
	assert.DeepEqual(t, held, []int{512, 256, 128})
}

// jwtExpiring has a signature that no one checks here.
func jwtExpiring(after time.Duration) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"RS256"}`)) + "." + encode(fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(after).Unix())) + ".c2ln"
}

func TestStreamLastsWhileAllowedAndEndsWithinAMinuteOtherwise(t *testing.T) {
	revoked, broken := func(r *rig) { r.revoked.Store(true) }, func(r *rig) { r.broken.Store(true) }
	refused := func(r *rig) { r.tokenRefused.Store(true) }
	for name, c := range map[string]struct {
		token string
		// harmless happens after ten minutes, and fatal after another two.
		harmless, fatal func(*rig)
	}{
		"a right is removed":                           {"good", nil, revoked},
		"the API server is down":                       {"good", nil, broken},
		"a JWT expires, and then a right is removed":   {jwtExpiring(10 * time.Minute), refused, revoked},
		"a cloud's token expires, and the same":        {"k8s-aws-v1.opaque", refused, revoked},
		"a JWT expires, and the API server is down":    {jwtExpiring(10 * time.Minute), refused, broken},
		"a JWT's account is deleted before it expires": {jwtExpiring(time.Hour), nil, refused},
		"a user logs out of OpenShift":                 {"sha256~opaque", nil, refused},
	} {
		for _, path := range []string{"/api/jobs/a/logs/tail", proxyconfig.TunnelPath} {
			t.Run(name+" on "+path, func(t *testing.T) {
				r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
					conn, err := websocket.Accept(w, request, nil)
					for err == nil {
						_, _, err = conn.Read(request.Context())
					}
				})
				conn, _, err := websocket.Dial(t.Context(), r.url+path, &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + c.token}}}) //nolint:bodyclose // Dial owns it.
				assert.NilError(t, err)
				defer func() { _ = conn.CloseNow() }()
				open := conn.CloseRead(t.Context())
				r.pass(open, t, 10*time.Minute)
				if c.harmless != nil {
					c.harmless(r)
				}
				r.pass(open, t, 2*time.Minute)
				assert.NilError(t, conn.Ping(t.Context()))
				c.fatal(r)
				r.pass(open, t, time.Minute)
				assert.Assert(t, open.Err() != nil)
			})
		}
	}
}

// pass moves the clock, and lets each check of the stream finish.
func (r *rig) pass(open context.Context, t *testing.T, span time.Duration) {
	for end := r.clock.Now().Add(span); r.clock.Now().Before(end) && open.Err() == nil; {
		r.clock.Step(recheckEvery)
		poll.WaitOn(t, func(poll.LogT) poll.Result {
			if r.clock.HasWaiters() || open.Err() != nil {
				return poll.Success()
			}
			return poll.Continue("the check is running")
		}, poll.WithDelay(time.Millisecond), poll.WithTimeout(time.Minute))
	}
}

// The test above steps a clock that the server's own timeouts do not follow.
func TestServerCutsNoRequestShort(t *testing.T) {
	server := newServer("", nil, nil, slog.Default())
	assert.Assert(t, server.ReadTimeout == 0 && server.WriteTimeout == 0)
}

func TestHeadThatNeverAnswersStarvesNoOtherCluster(t *testing.T) {
	var arrived, done sync.WaitGroup
	release := make(chan struct{})
	r := newRig(t, func(_ http.ResponseWriter, request *http.Request) {
		if request.Host == "stuck" {
			arrived.Done()
			<-release
		}
	})
	arrived.Add(limits.OpenPerCluster)
	for range limits.OpenPerCluster {
		done.Go(func() { r.get(t, "stuck", "good") })
	}
	arrived.Wait()
	assert.Check(t, r.get(t, "stuck", "good") == http.StatusServiceUnavailable)
	assert.Check(t, r.get(t, "healthy", "good") == http.StatusOK)
	close(release)
	done.Wait()
}

func TestSameOriginNeedsProof(t *testing.T) {
	for header, want := range map[string]bool{
		"Sec-Fetch-Site: same-origin": true, "Origin: https://a.example": true, "Referer: https://a.example/#/jobs": true,
		"Sec-Fetch-Site: same-site": false, "Sec-Fetch-Site: none": false, "Origin: https://b.example": false, "Origin: null": false,
		"Origin: http://a.example": false, "Referer: https://a.example.evil.example/": false, "Accept: */*": false,
	} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "https://a.example:443/", nil)
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
		assert.Check(t, sameOrigin(request) == want, header)
	}
}
