package accesskey

import (
	"slices"
	"strings"
	"time"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// MaxPerNamespace bounds the memory that one namespace's keys take in the operator and the Shared proxies.
const MaxPerNamespace = 10_000

// TemporaryPrefix starts the names of the keys that the plugin makes for one connection.
const TemporaryPrefix = "kubectl-rayguard-"

// TargetOf returns the Ray object that a key opens.
func TargetOf(key *v1alpha1.RayAccessKey) names.Target {
	return names.Target{Namespace: key.Namespace, Resource: names.ResourceOf(key.Spec.Target.Kind), Name: key.Spec.Target.Name}
}

// IsTemporary reports whether the plugin made the key of this name, so that its holder is its creator.
func IsTemporary(name string) bool { return strings.HasPrefix(name, TemporaryPrefix) }

// IsRevoked is also true of a key that is being deleted.
func IsRevoked(key *v1alpha1.RayAccessKey) bool {
	return key.Spec.Revoked || key.DeletionTimestamp != nil
}

// CurrentHash returns the hash of the key's newest secret.
func CurrentHash(key *v1alpha1.RayAccessKey) string {
	if key.Status.Rotation != nil {
		return key.Status.Rotation.SecretHash
	}
	return key.Spec.SecretHash
}

// SecretSince returns when the key got its newest secret.
func SecretSince(key *v1alpha1.RayAccessKey) time.Time {
	if key.Status.Rotation != nil {
		return key.Status.Rotation.At.Time
	}
	return key.CreationTimestamp.Time
}

// KeptUntil returns when a key is deleted. The counts of its use go with it, so a service key stays until its last month can be billed.
func KeptUntil(key *v1alpha1.RayAccessKey) time.Time {
	if key.Spec.Service {
		return key.Spec.Expires.AddDate(0, 0, 45)
	}
	return key.Spec.Expires.Time
}

// ValidUntil returns when a key stops working. It is zero for one that is revoked, or that the operator has not accepted.
func ValidUntil(key *v1alpha1.RayAccessKey) time.Time {
	if IsRevoked(key) || !key.Status.CreatorVerified {
		return time.Time{}
	}
	if key.Status.NotAfter.Before(&key.Spec.Expires) {
		return key.Status.NotAfter.Time
	}
	return key.Spec.Expires.Time
}

// Allows reports whether a key with the listed access may be used in this way.
func Allows(listed []v1alpha1.KeyAccess, wanted v1alpha1.KeyAccess) bool {
	// Submitting a job also reads its status and its log.
	impliedByRun := wanted == v1alpha1.KeyRead && slices.Contains(listed, v1alpha1.KeyRun)
	return impliedByRun || slices.Contains(listed, wanted)
}

// Right is what RBAC must allow a key's creator: a verb on a subresource of the target.
type Right struct{ Verb, Subresource string }

// RightFor returns the right behind one way of using a key.
func RightFor(access v1alpha1.KeyAccess) Right {
	switch access {
	case v1alpha1.KeyApp:
		return Right{Verb: "create", Subresource: "apps"}
	case v1alpha1.KeyRun:
		return Right{Verb: "create", Subresource: "dashboard"}
	default:
		return Right{Verb: "get", Subresource: "dashboard"}
	}
}

// FormatAccess writes a list as the plugin's flag takes it.
func FormatAccess(access []v1alpha1.KeyAccess) string {
	words := make([]string, len(access))
	for i := range access {
		words[i] = string(access[i])
	}
	return strings.Join(words, ",")
}
