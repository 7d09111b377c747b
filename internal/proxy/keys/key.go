// Package keys finds the RayAccessKey that a secret belongs to.
//
// A key counts only once the operator has marked its creator as verified. The operator also accepts each rotation, and looks every
// 20 seconds whether a personal key's creator is still there.
package keys

import (
	"slices"
	"time"

	authnv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/charged"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/heapsize"
	"github.com/rayguard/rayguard/internal/shared/names"
)

const resource = "rayaccesskeys"

// Key is what the proxy keeps of a RayAccessKey. Do not change it.
type Key struct {
	// ObjectMeta holds only what identifies the key.
	metav1.ObjectMeta
	Target names.Target
	Access []v1alpha1.KeyAccess
	Limits limits.Quota
	// IsService is set for a key that rests on no one's rights.
	IsService bool

	// lasting is what counts of creator from groupsUntil on.
	creator, lasting *auth.User
	groupsUntil      time.Time

	hash, previousHash        string
	validUntil, previousUntil time.Time
}

// Refusal says why a secret is not accepted, in words for its holder.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// The refusals. Only the holder of the right secret gets another one than ErrUnknown.
const (
	ErrUnknown     Refusal = "It is mistyped, has been revoked, has expired, or is for another namespace. Ask whoever gave it to you for a new one."
	ErrExpired     Refusal = "It has expired. Ask whoever gave it to you for a new one."
	ErrReplaced    Refusal = "It has been replaced by a new one. Ask whoever gave it to you for that."
	ErrNotAccepted Refusal = "It has been revoked, or is no longer accepted. Ask whoever gave it to you for a new one."
)

// Check returns a Refusal unless secret is the key's and the key is valid now. k is nil for a key that does not exist.
func (k *Key) Check(secret string, now time.Time) error {
	if k == nil {
		k = &Key{}
	}
	isCurrent := accesskey.Matches(secret, k.hash)
	switch {
	case !isCurrent && !accesskey.Matches(secret, k.previousHash):
		return ErrUnknown
	case k.validUntil.IsZero():
		return ErrNotAccepted
	case k.HasExpired(now):
		return ErrExpired
	case !isCurrent && !now.Before(k.previousUntil):
		return ErrReplaced
	default:
		return nil
	}
}

// HasExpired is false of a key that ended in another way.
func (k *Key) HasExpired(now time.Time) bool {
	return !k.validUntil.IsZero() && !now.Before(k.validUntil)
}

// User returns as whom the key's holder acts.
func (k *Key) User(now time.Time) *auth.User {
	if k.groupsUntil.IsZero() || now.Before(k.groupsUntil) { // The operator sets it when it first sees a key of release 0.3.
		return k.creator
	}
	return k.lasting
}

// Opens reports whether the key is meant for this use. Its creator's rights are checked apart from that.
func (k *Key) Opens(right directory.Right, verb string) bool {
	wanted := v1alpha1.KeyRead
	if right.Subresource == directory.SubresourceApps {
		wanted = v1alpha1.KeyApp
	} else if verb == directory.VerbWrite {
		wanted = v1alpha1.KeyRun
	}
	isOfItsSort := !k.IsService || wanted == v1alpha1.KeyApp
	return isOfItsSort && accesskey.Allows(k.Access, wanted) && slices.Contains(right.Objects, k.Target.Object())
}

// From takes what the proxy needs from a stored key.
func From(stored *v1alpha1.RayAccessKey) *Key {
	key := &Key{
		ObjectMeta: charged.Version(stored),
		Target:     accesskey.TargetOf(stored),
		Access:     stored.Spec.Access,
		Limits:     limits.Quota{PerMinute: int(stored.Spec.Limits.RequestsPerMinute), Open: int(stored.Spec.Limits.OpenRequests)},
		IsService:  stored.Spec.Service && stored.Status.Service,
		hash:       accesskey.CurrentHash(stored),
	}
	if rotation := stored.Status.Rotation; rotation != nil {
		key.previousHash = rotation.PreviousHash
		key.previousUntil = rotation.PreviousUntil.Time
	}

	switch {
	case key.IsService:
		key.creator = auth.NewUser(authnv1.UserInfo{Username: accesskey.ServiceUser(stored.Namespace, stored.Name)})
	case stored.Spec.Creator != nil:
		key.creator = auth.NewUser(*stored.Spec.Creator)
		key.lasting = auth.NewUser(accesskey.Lasting(*stored.Spec.Creator))
		key.groupsUntil = stored.Status.GroupsUntil.Time
	default:
		return key
	}
	key.validUntil = accesskey.ValidUntil(stored)
	return key
}

func (k *Key) size() int {
	size := heapsize.Of(k)
	for _, user := range []*auth.User{k.creator, k.lasting} {
		if user != nil {
			size += user.Size()
		}
	}
	return size
}
