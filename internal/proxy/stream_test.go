package proxy

import (
	"cmp"
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/coder/websocket"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// stream returns a context that ends when the proxy cuts the stream.
func (r *rig) stream(t *testing.T, host, credential string) context.Context {
	options := &websocket.DialOptions{Host: host, HTTPHeader: http.Header{"Authorization": {"Bearer " + credential}}}
	conn, _, err := websocket.Dial(t.Context(), r.url+"/api/jobs/a/logs/tail", options) //nolint:bodyclose // Dial owns it.
	assert.NilError(t, err)
	t.Cleanup(func() { _ = conn.CloseNow() })
	return conn.CloseRead(t.Context())
}

func TestStreamOutlivesItsTokenOnlyWithAFreshOne(t *testing.T) {
	for name, c := range map[string]struct {
		host, fresh string
		lasts       bool
	}{
		"its user's":            {"demo", "alice-fresh", true},
		"another user's":        {"demo", "bob-fresh", false},
		"for another cluster":   {"other", "alice-fresh", false},
		"a key that she issued": {"demo", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, quietSocket)
			open := r.stream(t, "demo", "alice")
			r.pass(open, t, time.Minute)
			r.tokenRefused.Store(true)
			r.pass(open, t, limits.StaleStream-time.Minute)
			assert.NilError(t, open.Err())

			assert.Equal(t, r.get(t, c.host+proxyconfig.RenewPath, cmp.Or(c.fresh, r.newKey("customer", v1alpha1.KeyRun))), http.StatusNoContent)
			r.pass(open, t, 2*time.Minute)
			assert.Equal(t, open.Err() == nil, c.lasts)
		})
	}
}

func TestPluginsNextKeyTakesOverItsStreams(t *testing.T) {
	r := newRig(t, quietSocket)
	short := func(k *v1alpha1.RayAccessKey) { k.Spec.Expires.Time = r.clock.Now().Add(2 * time.Minute) }
	open := r.stream(t, "demo", r.newKey(accesskey.TemporaryPrefix+"1", v1alpha1.KeyRun, short))
	r.pass(open, t, time.Minute)
	assert.Equal(t, r.get(t, "demo"+proxyconfig.RenewPath, r.newKey(accesskey.TemporaryPrefix+"2", v1alpha1.KeyRun)), http.StatusNoContent)
	r.pass(open, t, 5*time.Minute)
	assert.NilError(t, open.Err())

	r.keys.Delete(accesskey.TemporaryPrefix + "2")
	r.pass(open, t, time.Second)
	assert.Assert(t, open.Err() != nil)
}

func TestStreamEndsWithItsKeyThoughAnotherHasTheSameNameAndHash(t *testing.T) {
	r := newRig(t, quietSocket)
	secret := r.newKey("acme", v1alpha1.KeyRun)
	open := r.stream(t, "demo", secret)
	r.newKey("acme", v1alpha1.KeyRun, func(k *v1alpha1.RayAccessKey) {
		k.UID = "another"
		k.Spec.SecretHash = accesskey.Hash(secret)
	})
	r.pass(open, t, time.Second)
	assert.Assert(t, open.Err() != nil)
}

func TestKeyLosesItsCreatorsGroupsAndTellsItsHolderNothing(t *testing.T) {
	r := newRig(t, quietSocket)
	secret := r.newKey("acme", v1alpha1.KeyRun, func(k *v1alpha1.RayAccessKey) {
		k.Spec.Creator.Username = "member"
		k.Spec.Creator.Groups = []string{"staff"}
		k.Status.GroupsUntil = metav1.NewTime(r.clock.Now().Add(2 * time.Minute))
	})
	open := r.stream(t, "demo", secret)
	r.pass(open, t, time.Minute)
	assert.NilError(t, open.Err())
	r.pass(open, t, time.Minute)
	assert.Assert(t, open.Err() != nil)
	assert.Check(t, is.Equal(r.send(t, "GET", "demo/api/version", secret).Body, "403 The key does not allow this now. Ask whoever gave it to you for a new one.\n"))
}
