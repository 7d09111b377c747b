package proxy

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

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
		"an admin of the namespace revokes the user": {"good", nil, func(r *rig) {
			r.revocation.Store(&v1alpha1.RayAccessRevocation{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(r.clock.Now())}})
		}},
		"a user logs out of OpenShift": {"sha256~opaque", nil, refused},
	} {
		for _, path := range []string{"/api/jobs/a/logs/tail", proxyconfig.TunnelPath} {
			t.Run(name+" on "+path, func(t *testing.T) {
				r := newRig(t, quietSocket)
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
		r.clock.Step(limits.RecheckEvery)
		eventually(t, "the check has ended", func() bool { return r.clock.HasWaiters() || open.Err() != nil })
	}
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

func TestAllowedCallerOutlastsAnOutageForTheGrace(t *testing.T) {
	for name, outage := range map[string]func(*rig) *atomic.Bool{
		"the API server fails":     func(r *rig) *atomic.Bool { return &r.broken },
		"the API server hangs":     func(r *rig) *atomic.Bool { return &r.hangs },
		"an authenticator is down": func(r *rig) *atomic.Bool { return &r.authenticatorDown },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, answers, func(o *rigOptions) { o.OutageGrace = 10 * time.Minute })
			expiring := jwtExpiring(5 * time.Minute)
			assert.Equal(t, r.get(t, "app", "good"), http.StatusOK)
			assert.Equal(t, r.get(t, "app", expiring), http.StatusOK)
			assert.Equal(t, r.get(t, "app", "owners-user"), http.StatusOK)
			outage(r).Store(true)
			r.clock.Step(10 * time.Minute)
			assert.Equal(t, r.get(t, "app", "good"), http.StatusOK)
			if r.hangs.Swap(false) { // The rest would wait for the timeout.
				return
			}
			assert.Equal(t, r.get(t, "app", "owners-user"), http.StatusOK)
			assert.Equal(t, r.get(t, "app", "new"), http.StatusServiceUnavailable)
			assert.Equal(t, r.get(t, "app", expiring), http.StatusServiceUnavailable)
			r.clock.Step(time.Minute)
			assert.Equal(t, r.get(t, "app", "good"), http.StatusServiceUnavailable)
			outage(r).Store(false)
			assert.Equal(t, r.get(t, "app", "good"), http.StatusOK)
		})
	}
}

func TestGraceDoesNotDelayARevocation(t *testing.T) {
	r := newRig(t, answers, func(o *rigOptions) { o.OutageGrace = time.Hour })
	assert.Equal(t, r.get(t, "app", "good"), http.StatusOK)
	r.revoked.Store(true)
	r.clock.Step(auth.AnswerTTL)
	assert.Equal(t, r.get(t, "app", "good"), http.StatusForbidden)
	r.broken.Store(true)
	r.clock.Step(auth.AnswerTTL)
	assert.Equal(t, r.get(t, "app", "good"), http.StatusServiceUnavailable)
}

func TestCallerWithoutRightsCausesFewReviews(t *testing.T) {
	r := newRig(t, answers)
	for i := range 1000 {
		r.get(t, fmt.Sprint("cluster-", i), "stranger")
	}
	assert.Equal(t, r.accessReviews.Load(), int32(100))
	for i := range 200 {
		assert.Equal(t, r.get(t, fmt.Sprint("cluster-", i), "good"), http.StatusOK)
	}
}

func TestReviewsAreFewAndEndWithTheirCallers(t *testing.T) {
	r := newRig(t, answers)
	r.hangs.Store(true)
	ctx, hangUp := context.WithCancel(t.Context())
	var asking sync.WaitGroup
	for i := range 90 {
		asking.Go(func() {
			_, _ = r.config.Reviewer.Authenticate(ctx, fmt.Sprint(i, strings.Repeat("x", 60_000)), auth.Scope{}, nil)
		})
	}
	eventually(t, "the reviews hang", func() bool { return r.hanging.Load() >= auth.ReviewsAtOnce })
	assert.Equal(t, r.hanging.Load(), int32(auth.ReviewsAtOnce))
	hangUp()
	asking.Wait()
	eventually(t, "they have ended", func() bool { return r.hanging.Load() == 0 })
}

func TestViewerReadsOnlyWhatUsersCodeWrote(t *testing.T) {
	r := newRig(t, answers, func(o *rigOptions) { o.hidesSecrets = true })
	for query, want := range map[string]int{
		"file?filename=job-driver-raysubmit_1.log":                         http.StatusOK,
		"file?filename=worker-0a1b-01000000-123.err":                       http.StatusOK,
		"stream?filename=serve/replica_default_Model_a1.log":               http.StatusOK,
		"file?actor_id=1&suffix=out":                                       http.StatusOK,
		"file?filename=runtime_env_agent.log":                              http.StatusForbidden,
		"stream?filename=runtime_env_setup-01000000.log":                   http.StatusForbidden,
		"file?filename=raylet.out&submission_id=":                          http.StatusForbidden,
		"file?filename=job-driver-a.log&filename=dashboard.log":            http.StatusForbidden,
		"file?filename=job-driver-a/../runtime_env_agent.log":              http.StatusForbidden,
		"file?%66ilename=runtime_env_agent.log":                            http.StatusForbidden,
		"file?filename=python-core-worker-0a1b_123.log&node_id=job-driver": http.StatusForbidden,
	} {
		assert.Check(t, is.Equal(r.get(t, "a/api/v0/logs/"+query, "viewer"), want), query)
		assert.Check(t, is.Equal(r.get(t, "a/api/v0/logs/"+query, "good"), http.StatusOK), query)
	}
}

func TestViewerCannotOpenTheTunnel(t *testing.T) {
	r := newRig(t, answers)
	conn := r.dial(t, "GET "+proxyconfig.TunnelPath, "demo", "viewer", upgradeHeaders...)
	assert.Equal(t, statusOn(t, conn), http.StatusForbidden)
	assert.Equal(t, r.get(t, "demo/api/version", "viewer"), http.StatusOK)
}
