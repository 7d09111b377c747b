package keys

import (
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	authnv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

type stored = v1alpha1.RayAccessKey

func accepted(edit func(*stored)) *Key {
	key := &stored{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci"}, Spec: v1alpha1.RayAccessKeySpec{
		Target:     v1alpha1.KeyTarget{Kind: "RayCluster", Name: "demo"},
		Access:     []v1alpha1.KeyAccess{v1alpha1.KeyRun},
		SecretHash: accesskey.Hash("first"),
		Expires:    metav1.NewTime(now.Add(time.Hour)),
		Creator:    &authnv1.UserInfo{Username: "alice", Groups: []string{"admins"}},
	}}
	key.Status = v1alpha1.RayAccessKeyStatus{CreatorVerified: true, NotAfter: key.Spec.Expires, GroupsUntil: metav1.NewTime(now.Add(time.Minute))}
	edit(key)
	return From(key)
}

func asItIs(*stored) {}

func TestWhichSecretsAreAccepted(t *testing.T) {
	rotated := func(overlap time.Duration) func(*stored) {
		return func(k *stored) {
			until := metav1.NewTime(now.Add(overlap))
			k.Status.Rotation = &v1alpha1.AcceptedRotation{SecretHash: accesskey.Hash("second"), PreviousHash: k.Spec.SecretHash, PreviousUntil: until}
		}
	}
	for name, c := range map[string]struct {
		edit   func(*stored)
		secret string
		want   error
	}{
		"its secret":                {asItIs, "first", nil},
		"another secret":            {asItIs, "second", ErrUnknown},
		"no secret":                 {asItIs, "", ErrUnknown},
		"revoked":                   {func(k *stored) { k.Spec.Revoked = true }, "first", ErrNotAccepted},
		"being deleted":             {func(k *stored) { k.DeletionTimestamp = &k.Spec.Expires }, "first", ErrNotAccepted},
		"an unverified creator":     {func(k *stored) { k.Status.CreatorVerified = false }, "first", ErrNotAccepted},
		"no creator":                {func(k *stored) { k.Spec.Creator = nil }, "first", ErrNotAccepted},
		"expired":                   {func(k *stored) { k.Spec.Expires.Time = now }, "first", ErrExpired},
		"past the policy's limit":   {func(k *stored) { k.Status.NotAfter.Time = now }, "first", ErrExpired},
		"the new secret":            {rotated(0), "second", nil},
		"the old one in overlap":    {rotated(time.Second), "first", nil},
		"the old one after overlap": {rotated(0), "first", ErrReplaced},
	} {
		assert.Check(t, is.Equal(accepted(c.edit).Check(c.secret, now), c.want), name)
	}
	assert.Equal(t, (*Key)(nil).Check("", now), error(ErrUnknown))
}

func TestWhatAKeyOpens(t *testing.T) {
	access := func(listed ...v1alpha1.KeyAccess) func(*stored) { return func(k *stored) { k.Spec.Access = listed } }
	service := func(k *stored) {
		access(v1alpha1.KeyRun, v1alpha1.KeyApp)(k)
		k.Spec.Service, k.Status.Service = true, true
	}
	for name, c := range map[string]struct {
		edit func(*stored)
		want string
	}{
		"Read":           {access(v1alpha1.KeyRead), "get/dashboard"},
		"Run":            {access(v1alpha1.KeyRun), "get/dashboard create/dashboard"},
		"App":            {access(v1alpha1.KeyApp), "create/apps"},
		"a service key":  {service, "create/apps"},
		"another target": {func(k *stored) { k.Spec.Target.Name = "other" }, ""},
		"another kind":   {func(k *stored) { k.Spec.Target.Kind = "RayJob" }, ""},
	} {
		var opened []string
		for _, use := range []string{"get/dashboard", "create/dashboard", "create/apps"} {
			if accepted(c.edit).Opens(directory.Right{Subresource: path.Base(use), Objects: []string{"rayclusters/demo"}}, path.Dir(use)) {
				opened = append(opened, use)
			}
		}
		assert.Check(t, is.Equal(strings.Join(opened, " "), c.want), name)
	}
}

func TestAsWhomAKeyActs(t *testing.T) {
	assert.Check(t, is.Contains(accepted(asItIs).User(now).Groups, "admins"))
	assert.Check(t, !slices.Contains(accepted(asItIs).User(now.Add(time.Minute)).Groups, "admins"))
	assert.Check(t, !accepted(func(k *stored) { k.Spec.Service = true }).IsService, "only the operator makes a service key")
}
