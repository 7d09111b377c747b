package status

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
)

func TestKeyOfRelease03OpensAndSaysWhenItWillStop(t *testing.T) {
	const day = 24 * time.Hour
	upgrade := time.Now().Truncate(time.Second)
	for before, after := range map[Standing]Standing{HasRights: HasRights, HasRightsByGroups: LacksRights, PodGone: PodGone, Impersonated: Impersonated} {
		key := &v1alpha1.RayAccessKey{}
		key.CreationTimestamp = metav1.NewTime(upgrade.Add(-20 * day))
		key.Spec.Expires = metav1.NewTime(upgrade.Add(10 * day))
		key.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonReady}}
		in := KeyInput{Key: key, Settings: &policy.Settings{KeyLifetime: 90 * day}, Verified: true, Creator: before, Now: upgrade}

		for _, in.Now = range []time.Time{upgrade, upgrade.Add(11 * time.Hour)} {
			key.Status = Key(in)
			assert.Equal(t, key.Status.Conditions[0].Reason, v1alpha1.ReasonReady)
			assert.Assert(t, accesskey.ValidUntil(key).After(in.Now))
			assert.Equal(t, key.Status.StopsAt.Time.Equal(upgrade.Add(12*time.Hour)), before != HasRights)
		}

		in.Creator, in.Now = after, upgrade.Add(12*time.Hour)
		assert.Equal(t, Key(in).Conditions[0].Status == metav1.ConditionTrue, before == HasRights)
	}
}

func TestRestoredKeyDoesNotBringItsOldSecretBack(t *testing.T) {
	now := time.Now()
	key := &v1alpha1.RayAccessKey{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now)}}
	key.Spec = v1alpha1.RayAccessKeySpec{Service: true, SecretHash: "leaked", Rotation: &v1alpha1.KeyRotation{SecretHash: "new", OverlapSeconds: 3600}}
	key.Status = Key(KeyInput{Key: key, Settings: &policy.Settings{KeyLifetime: time.Hour}, Verified: true, Now: now})
	assert.Equal(t, accesskey.CurrentHash(key), "new")
	assert.Assert(t, !key.Status.Rotation.PreviousUntil.After(now))
}

func TestServiceKeyIsKeptAfterItExpires(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	key := &v1alpha1.RayAccessKey{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now.Add(-time.Minute))}}
	key.Spec = v1alpha1.RayAccessKeySpec{Service: true, Expires: metav1.NewTime(now)}
	key.Status = Key(KeyInput{Key: key, Settings: &policy.Settings{KeyLifetime: time.Hour}, Verified: true, Now: now})
	assert.Equal(t, key.Status.Conditions[0].Reason, v1alpha1.ReasonExpired)
	assert.Assert(t, !accesskey.ValidUntil(key).After(now))
	assert.Equal(t, accesskey.KeptUntil(key).Format(time.DateOnly), "2030-02-15")
}

func TestWhichKeysTheProxiesAreToldToAccept(t *testing.T) {
	now := time.Now().Truncate(time.Second)
	for reason, edit := range map[string]func(*KeyInput){
		v1alpha1.ReasonReady:             func(*KeyInput) {},
		v1alpha1.ReasonCreatorUnverified: func(in *KeyInput) { in.Verified = false },
		v1alpha1.ReasonRevoked:           func(in *KeyInput) { in.Key.Spec.Revoked = true },
		v1alpha1.ReasonNoPolicy:          func(in *KeyInput) { in.Settings = nil },
		v1alpha1.ReasonDisabled:          func(in *KeyInput) { in.Settings.KeyLifetime = 0 },
		v1alpha1.ReasonCreatorGone:       func(in *KeyInput) { in.Creator = AccountGone },
	} {
		key := &v1alpha1.RayAccessKey{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now)}}
		in := KeyInput{Key: key, Settings: &policy.Settings{KeyLifetime: time.Hour}, Verified: true, Now: now}
		edit(&in)
		got := Key(in)
		assert.Equal(t, got.Conditions[0].Reason, reason)
		assert.Equal(t, got.NotAfter.After(now), reason == v1alpha1.ReasonReady, reason)
	}
}
