// Package keys finds the RayAccessKey that a secret belongs to.
package keys

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/shared/accesskey"
	"github.com/rayguard/rayguard/internal/shared/kubeauth"
	"github.com/rayguard/rayguard/internal/shared/limits"
	"github.com/rayguard/rayguard/internal/shared/names"
)

const resource = "rayaccesskeys"

// Key is what the proxy keeps of a RayAccessKey. Do not change it.
type Key struct {
	// ObjectMeta holds only what identifies the key.
	metav1.ObjectMeta
	Target  names.Target
	Access  []v1alpha1.KeyAccess
	Limits  limits.Quota
	Creator *kubeauth.User

	hash       string
	validUntil time.Time
}

// Refusal says why a secret is not accepted, in words for its holder.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// The refusals. Only the holder of the right secret gets another one than ErrUnknown.
const (
	ErrUnknown     Refusal = "It is mistyped, has been revoked, has expired, or is for another namespace. Ask its creator for a new one."
	ErrExpired     Refusal = "It has expired. Ask its creator for a new one."
	ErrNotAccepted Refusal = "It is being revoked, or the operator has not accepted it. Its creator can see why with kubectl rayguard key list."
)

// Store holds the keys that a proxy may be shown.
type Store interface {
	// Find returns nil if there is no such key. It calls mayAsk before it asks the API server about a name that it does not know.
	Find(ctx context.Context, namespace, name string, mayAsk func() bool) (*Key, error)
}

// Check returns a Refusal unless secret is the key's and the key is valid now. k is nil for a key that does not exist.
func (k *Key) Check(secret string, now time.Time) error {
	var hash string
	if k != nil {
		hash = k.hash
	}
	switch {
	case !accesskey.Matches(secret, hash):
		return ErrUnknown
	case k.validUntil.IsZero():
		return ErrNotAccepted
	case !now.Before(k.validUntil):
		return ErrExpired
	default:
		return nil
	}
}

// Opens reports whether the key is meant for this use. Its creator's rights are checked apart from that.
func (k *Key) Opens(right directory.Right, verb string) bool {
	wanted := v1alpha1.KeyRead
	if right.Subresource == directory.SubresourceApps {
		wanted = v1alpha1.KeyApp
	} else if verb == directory.VerbWrite {
		wanted = v1alpha1.KeyRun
	}
	return accesskey.Allows(k.Access, wanted) && slices.Contains(right.Objects, k.Target.Object())
}

// From takes what the proxy needs from a stored key.
func From(stored *v1alpha1.RayAccessKey) *Key {
	key := &Key{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       stored.Namespace,
			Name:            stored.Name,
			UID:             stored.UID,
			ResourceVersion: stored.ResourceVersion,
		},
		Target: accesskey.TargetOf(stored),
		Access: stored.Spec.Access,
		Limits: limits.Quota{PerMinute: int(stored.Spec.Limits.RequestsPerMinute), Open: int(stored.Spec.Limits.OpenRequests)},
		hash:   stored.Spec.SecretHash,
	}
	if stored.Spec.Creator != nil {
		key.Creator = kubeauth.NewUser(*stored.Spec.Creator)
		key.validUntil = accesskey.ValidUntil(stored)
	}
	return key
}
