package keymaker

import (
	"fmt"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
)

func TestOnlyARevokedKeyGivesUpItsName(t *testing.T) {
	for revoked, want := range map[bool]string{true: "<nil>", false: "already has a key ci"} {
		api := fixture.API(fixture.Key("team", "ci", func(k *v1alpha1.RayAccessKey) { k.Spec.Revoked = revoked }))
		key := New("ci", names.Target{Namespace: "team", Resource: names.RayClusters, Name: "demo"}, nil, time.Now())
		assert.Check(t, is.Contains(fmt.Sprint(store(t.Context(), api, key)), want))
	}
}

func TestNewKeyDoesNotWipeACustomersUsage(t *testing.T) {
	expired := fixture.Key("team", "acme", func(k *v1alpha1.RayAccessKey) { k.Spec.Service, k.Spec.Expires = true, metav1.Unix(1000, 0) })
	usage := &v1alpha1.RayKeyUsage{ObjectMeta: expired.ObjectMeta}
	key := New("acme", names.Target{Namespace: "team", Resource: names.RayClusters, Name: "demo"}, nil, time.Now())
	assert.ErrorContains(t, store(t.Context(), fixture.API(expired, usage), key.DeepCopy()), "still holds the counts")
	assert.NilError(t, store(t.Context(), fixture.API(expired.DeepCopy()), key))
}

func TestKeyIsExtendedAsFarAsThePolicyAllows(t *testing.T) {
	for name, c := range map[string]struct{ asked, want int64 }{"within the limit": {500, 500}, "past it": {2000, 1000}} {
		key := fixture.Key("team", "ci", func(k *v1alpha1.RayAccessKey) { k.Status.NotAfter = metav1.Unix(1000, 0) })
		assert.NilError(t, Extend(t.Context(), fixture.API(key), key, time.Unix(c.asked, 0)))
		assert.Check(t, is.Equal(key.Spec.Expires.Unix(), c.want), name)
	}
}

func TestRevokedKeyIsNeitherRenewedNorRotated(t *testing.T) {
	key := fixture.Key("team", "ci", func(k *v1alpha1.RayAccessKey) { k.Spec.Revoked = true })
	temporary := &Temporary{API: fixture.API(key), Clock: clocktesting.NewFakeClock(key.Spec.Expires.Add(-time.Minute)), key: key}
	assert.ErrorIs(t, temporary.renew(t.Context()), errRevoked)
	_, err := Rotate(t.Context(), temporary.API, key, 0)
	assert.ErrorContains(t, err, "revoked or refused")
}
