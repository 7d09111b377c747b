package proxy

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	authnv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/proxy/keys"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/tests/harness"
)

// newKey stores a key for the RayService that owns every cluster of the rig, and returns its secret.
func (r *rig) newKey(name string, access v1alpha1.KeyAccess, edits ...func(*v1alpha1.RayAccessKey)) string {
	secret := accesskey.NewSecret(name)
	expires := metav1.NewTime(r.clock.Now().Add(time.Hour))
	stored := &v1alpha1.RayAccessKey{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID(name)},
		Spec: v1alpha1.RayAccessKeySpec{
			Target:     v1alpha1.KeyTarget{Kind: "RayService", Name: "chat"},
			Access:     []v1alpha1.KeyAccess{access},
			SecretHash: accesskey.Hash(secret),
			Expires:    expires,
			Creator:    &authnv1.UserInfo{Username: "alice"},
		},
		Status: v1alpha1.RayAccessKeyStatus{CreatorVerified: true, NotAfter: expires},
	}
	for _, edit := range edits {
		edit(stored)
	}
	r.keys.Store(name, keys.From(stored))
	return secret
}

func (r *rig) send(t *testing.T, method, target, token string, headers ...string) harness.Answer {
	request := r.request(t, method, target, token, nil)
	if token == "" {
		request.Header.Del("Authorization")
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	answer, err := harness.Send(http.DefaultClient, request)
	assert.NilError(t, err)
	return answer
}

func showsHeaders(w http.ResponseWriter, request *http.Request) {
	w.Header().Set(headerAllowOrigin, "*")
	_ = request.Header.Write(w)
}

func TestKeyOpensOnlyWhatItWasMadeFor(t *testing.T) {
	r := newRig(t, answers)
	for name, c := range map[string]struct {
		access            v1alpha1.KeyAccess
		edit              func(*v1alpha1.RayAccessKey)
		read, run, useApp int
	}{
		"read":           {access: v1alpha1.KeyRead, read: 200, run: 403, useApp: 403},
		"run":            {access: v1alpha1.KeyRun, read: 200, run: 200, useApp: 403},
		"app":            {access: v1alpha1.KeyApp, read: 403, run: 403, useApp: 200},
		"another-target": {v1alpha1.KeyRun, func(k *v1alpha1.RayAccessKey) { k.Spec.Target.Name = "other" }, 403, 403, 403},
		"another-kind":   {v1alpha1.KeyRun, func(k *v1alpha1.RayAccessKey) { k.Spec.Target.Kind = "RayJob" }, 403, 403, 403},
		"by-a-viewer":    {v1alpha1.KeyRun, func(k *v1alpha1.RayAccessKey) { k.Spec.Creator.Username = "viewer" }, 200, 403, 403},
		"unverified":     {v1alpha1.KeyRun, func(k *v1alpha1.RayAccessKey) { k.Status.CreatorVerified = false }, 401, 401, 401},
		"no-creator":     {v1alpha1.KeyRun, func(k *v1alpha1.RayAccessKey) { k.Spec.Creator = nil }, 401, 401, 401},
		"keys-are-off":   {v1alpha1.KeyRun, func(k *v1alpha1.RayAccessKey) { k.Status.NotAfter = metav1.Time{} }, 401, 401, 401},
		"being-deleted":  {v1alpha1.KeyRun, func(k *v1alpha1.RayAccessKey) { k.DeletionTimestamp = new(metav1.Now()) }, 401, 401, 401},
	} {
		t.Run(name, func(t *testing.T) {
			var edits []func(*v1alpha1.RayAccessKey)
			if c.edit != nil {
				edits = append(edits, c.edit)
			}
			secret := r.newKey(name, c.access, edits...)
			assert.Check(t, is.Equal(r.send(t, "GET", "demo/api/version", secret).Status, c.read))
			assert.Check(t, is.Equal(r.send(t, "PUT", "demo/api/packages/x", secret).Status, c.run))
			assert.Check(t, is.Equal(r.send(t, "GET", "app/", secret).Status, c.useApp))
		})
	}
	assert.Equal(t, r.reviews.Load(), int32(0), "no key goes to a TokenReview")
}

func TestBadKeysAreExplainedAndThrottledLikeUnknownTokens(t *testing.T) {
	r := newRig(t, answers)
	good := r.newKey("good", v1alpha1.KeyApp)
	short := r.newKey("short", v1alpha1.KeyApp, func(k *v1alpha1.RayAccessKey) { k.Spec.Expires.Time = r.clock.Now().Add(time.Minute) })
	r.clock.Step(time.Minute)

	assert.Check(t, is.Contains(r.send(t, "GET", "app/", short).Body, "401 The key is not valid. It has expired"))
	for _, wrong := range []string{accesskey.NewSecret("short"), accesskey.NewSecret("absent"), accesskey.Prefix, good + "x"} {
		assert.Check(t, is.Contains(r.send(t, "GET", "app/", wrong).Body, "401 The key is not valid. It is mistyped"))
	}
	for range 100 {
		r.get(t, "app/", accesskey.NewSecret("good"))
	}
	assert.Equal(t, r.get(t, "app/", accesskey.NewSecret("good")), http.StatusTooManyRequests)
	assert.Equal(t, r.get(t, "app/", "a-new-token"), http.StatusTooManyRequests)
	assert.Equal(t, r.get(t, "app/", good), http.StatusOK)
}

func TestNoSecretReachesRayAnAppOrTheLog(t *testing.T) {
	r := newRig(t, showsHeaders)
	app, run := r.newKey("acme", v1alpha1.KeyApp), r.newKey("ci", v1alpha1.KeyRun)

	seen := r.send(t, "GET", "app/", "the-apps-own", "X-Api-Key", app, "X-Forwarded-Key", "forged", "Api-Key", run).Body
	assert.Check(t, is.Regexp(`(?s)Authorization: Bearer the-apps-own.*X-Forwarded-Key: acme\r.*X-Forwarded-User: alice`, seen))
	seen += r.send(t, "GET", "app/", app, "X-Api-Key", app).Body
	seen += r.send(t, "GET", "demo/api/version", run, rayAuthorization, "Bearer "+run, "Referer", "https://x/?"+run).Body
	seen += r.send(t, "GET", "demo/api/version", "its-kubernetes-token", "X-Api-Key", run).Body
	assert.Check(t, !strings.Contains(seen, accesskey.Prefix) && !strings.Contains(seen, "forged") && !strings.Contains(seen, "kubernetes-token"), seen)

	foreign := r.send(t, "GET", "app/", "a-token", "X-Api-Key", "sk-123", "X-Forwarded-Key", "forged").Body
	assert.Check(t, strings.Contains(foreign, "X-Api-Key: sk-123") && !strings.Contains(foreign, "Authorization") && !strings.Contains(foreign, "X-Forwarded-Key"), foreign)

	assert.Equal(t, r.send(t, "GET", "app/"+app, app).Status, http.StatusBadRequest)
	assert.Equal(t, r.log.count(app), 0)
	assert.Equal(t, r.log.count(`"app":"serve","key":"acme"`), 1)
}

func TestRevokingAKeyEndsItsStreamsAtTheNextCheck(t *testing.T) {
	r := newRig(t, quietSocket)
	conn := r.dial(t, "GET /", "app", r.newKey("acme", v1alpha1.KeyApp),
		"Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13", "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==")
	assert.Equal(t, statusOn(t, conn), http.StatusSwitchingProtocols)

	r.newKey("acme", v1alpha1.KeyApp) // Another secret under the same name.
	r.clock.Step(limits.RecheckKeyEvery)
	_, _ = io.Copy(io.Discard, conn)
	assert.Equal(t, r.log.count(`"result":"revoked"`), 1)
	assert.Assert(t, limits.RecheckKeyEvery+limits.KeyTTL < 5*time.Second)
}

func TestKeysLimitsHoldForThatKeyAloneAndAreCounted(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.WriteString(w, "answer")
		if request.URL.Path == "/hold" {
			_ = http.NewResponseController(w).Flush()
			<-request.Context().Done()
		}
	})
	slow := r.newKey("slow", v1alpha1.KeyApp, func(k *v1alpha1.RayAccessKey) { k.Spec.Limits.RequestsPerMinute = 2 })
	single := r.newKey("single", v1alpha1.KeyApp, func(k *v1alpha1.RayAccessKey) { k.Spec.Limits.OpenRequests = 1 })

	assert.Equal(t, r.get(t, "app/", slow)+r.get(t, "app/", slow), 2*http.StatusOK)
	refusal := r.send(t, "GET", "app/", slow)
	assert.Equal(t, fmt.Sprint(refusal.Status, " ", refusal.Header.Get("Retry-After")), "429 30")
	r.clock.Step(30 * time.Second)
	assert.Equal(t, r.get(t, "app/", slow), http.StatusOK)

	held := r.dial(t, "GET /hold", "app", single)
	assert.Equal(t, statusOn(t, held), http.StatusOK)
	assert.Equal(t, r.get(t, "app/", single), http.StatusTooManyRequests)
	assert.NilError(t, held.Close())
	eventually(t, "the key has room again", func() bool { return r.get(t, "app/", single) == http.StatusOK })

	scraped := httptest.NewRecorder()
	promhttp.HandlerFor(r.metrics, promhttp.HandlerOpts{}).ServeHTTP(scraped, httptest.NewRequestWithContext(t.Context(), "GET", "/", nil))
	metrics := harness.Metrics(scraped.Body.String())
	assert.Equal(t, metrics.Sum("rayguard_proxy_usage_requests_total", `key="slow"`, `code="2xx"`, `app="serve"`, `target="team/app"`), 3.0)
	assert.Equal(t, metrics.Sum("rayguard_proxy_usage_requests_total", `key="slow"`, `code="4xx"`), 1.0)
	assert.Equal(t, metrics.Sum("rayguard_proxy_usage_seconds_count", `key="slow"`), 4.0)
	assert.Equal(t, int(metrics.Sum("rayguard_proxy_usage_bytes_total", `key="slow"`, "sent")), 3*len("answer")+len(refusal.Body))
}

func TestOnlyListedOriginsMayCallAnApp(t *testing.T) {
	const listed = "https://chat.example"
	r := newRig(t, showsHeaders)
	preflight := func(target, origin string) harness.Answer {
		return r.send(t, "OPTIONS", target, "", "Origin", origin, "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization")
	}

	allowed := preflight("app/v1", listed)
	assert.Equal(t, allowed.Status, http.StatusNoContent)
	assert.Equal(t, allowed.Header.Get(headerAllowOrigin)+" "+allowed.Header.Get("Access-Control-Allow-Headers"), listed+" authorization")
	assert.Equal(t, allowed.Header.Get("Access-Control-Allow-Credentials"), "")
	for _, refused := range []harness.Answer{preflight("app/v1", listed+".evil"), preflight("app/v1", "null"), preflight("demo/api/jobs/", listed)} {
		assert.Check(t, refused.Status == http.StatusUnauthorized && refused.Header.Get(headerAllowOrigin) == "")
	}
	for _, secret := range []string{r.newKey("web", v1alpha1.KeyApp), accesskey.NewSecret("web")} {
		assert.DeepEqual(t, r.send(t, "POST", "app/v1", secret, "Origin", listed).Header[headerAllowOrigin], []string{listed})
	}
}
