package status

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Standing is what has become of a personal key's creator.
type Standing int

// The standings.
const (
	// HasRights is also the standing of a service key.
	HasRights Standing = iota
	HasRightsByGroups
	LacksRights
	AccountGone
	PodGone
	// Impersonated is for a key that was made with --as a ServiceAccount.
	Impersonated
)

// KeyInput is all that was observed of one RayAccessKey.
type KeyInput struct {
	Key *v1alpha1.RayAccessKey
	// Settings is nil where no policy applies.
	Settings *policy.Settings
	// Verified is whether the guard was in force when the key was stored, and when it was rotated.
	Verified bool
	Creator  Standing
	Now      time.Time
}

// Key works out a key's status. The proxies accept a key only with CreatorVerified and NotAfter.
func Key(in KeyInput) v1alpha1.RayAccessKeyStatus {
	key := in.Key.DeepCopy()
	result := &key.Status
	isNew := len(result.Conditions) == 0
	result.CreatorVerified = in.Verified
	result.Service = result.Service || (isNew && key.Spec.Service)
	result.GroupsUntil = metav1.NewTime(GroupsUntil(in.Key, in.Now))
	result.NotAfter = metav1.Time{}
	result.StopsAt = metav1.Time{}
	if in.Verified && IsRotating(key) {
		result.Rotation = acceptRotation(key, in.Now)
	}

	ready, isRefused := refusalOf(in)
	if !isRefused {
		result.NotAfter = metav1.NewTime(accesskey.SecretSince(key).Add(in.Settings.KeyLifetime))
		ready = outlookOf(in, result)
	}
	// Nothing in it depends on an edit, so a renewal causes no write.
	const anyGeneration = 0
	result.Conditions = Merge(in.Key.Status.Conditions, []metav1.Condition{withType(v1alpha1.ConditionReady, ready)}, anyGeneration)
	return *result
}

// GroupsUntil is decided once. For a key that release 0.3 accepted, the time counts from the upgrade.
func GroupsUntil(key *v1alpha1.RayAccessKey, now time.Time) time.Time {
	since := key.CreationTimestamp.Time
	if len(key.Status.Conditions) > 0 {
		since = now.Truncate(time.Second)
	}
	return cmp.Or(key.Status.GroupsUntil.Time, since.Add(accesskey.GroupsLifetime))
}

// IsRotating reports whether the key asks for a secret that has not been accepted yet.
func IsRotating(key *v1alpha1.RayAccessKey) bool {
	return key.Spec.Rotation != nil && key.Spec.Rotation.SecretHash != accesskey.CurrentHash(key)
}

func acceptRotation(key *v1alpha1.RayAccessKey, now time.Time) *v1alpha1.AcceptedRotation {
	overlap := time.Duration(key.Spec.Rotation.OverlapSeconds) * time.Second
	if len(key.Status.Conditions) == 0 { // A restore must not bring an earlier secret back.
		overlap = 0
	}
	return &v1alpha1.AcceptedRotation{
		SecretHash:    key.Spec.Rotation.SecretHash,
		At:            metav1.NewTime(now),
		PreviousHash:  accesskey.CurrentHash(key),
		PreviousUntil: metav1.NewTime(now.Add(overlap)),
	}
}

// HasEnded reports whether the key is refused for a reason that nothing undoes.
func HasEnded(key *v1alpha1.RayAccessKey) bool {
	ready := meta.FindStatusCondition(key.Status.Conditions, v1alpha1.ConditionReady)
	return ready != nil && (ready.Reason == v1alpha1.ReasonRevoked || ready.Reason == v1alpha1.ReasonCreatorGone)
}

func refusalOf(in KeyInput) (ready metav1.Condition, isRefused bool) {
	groupsUntil := GroupsUntil(in.Key, in.Now)
	isFromEarlierRelease := groupsUntil.After(in.Key.CreationTimestamp.Add(accesskey.GroupsLifetime))
	isInGrace := isFromEarlierRelease && in.Now.Before(groupsUntil)
	const remedy = " Make a new key, with --service if it must last."

	switch {
	case in.Key.Spec.Revoked:
		return conditionFalse(v1alpha1.ReasonRevoked, "The key has been revoked. It is deleted on "+accesskey.KeptUntil(in.Key).UTC().Format(time.DateOnly)+"."), true
	case HasEnded(in.Key):
		return *meta.FindStatusCondition(in.Key.Status.Conditions, v1alpha1.ConditionReady), true
	case !in.Verified:
		return conditionFalse(v1alpha1.ReasonCreatorUnverified, "The key was stored or changed while the guard "+names.KeysGuard+
			" was not in force, so nothing proves who did that. Delete it, and make a new one."), true
	case in.Settings == nil:
		return conditionFalse(v1alpha1.ReasonNoPolicy, "No RayGuardPolicy selects this namespace, so there is no proxy to accept the key."), true
	case in.Settings.KeyLifetime == 0:
		return conditionFalse(v1alpha1.ReasonDisabled, "The policy turns keys off, by keys.maxLifetime or dashboard.enabled."), true
	case in.Creator == AccountGone:
		return conditionFalse(v1alpha1.ReasonCreatorGone, "The ServiceAccount that made the key has been deleted."+remedy), true
	case in.Creator == PodGone && !isInGrace:
		return conditionFalse(v1alpha1.ReasonCreatorGone, "The pod whose token made the key has ended."+remedy), true
	case in.Creator == Impersonated && !isInGrace:
		return conditionFalse(v1alpha1.ReasonCreatorGone, "The key was made with --as a ServiceAccount, by someone unknown."+remedy), true
	default:
		return metav1.Condition{}, false
	}
}

// outlookOf is for a key that is not refused. It sets the time at which the key will stop early.
func outlookOf(in KeyInput, result *v1alpha1.RayAccessKeyStatus) metav1.Condition {
	stopsEarly := result.GroupsUntil.Before(&in.Key.Spec.Expires) && result.GroupsUntil.Before(&result.NotAfter)
	stopsAt := result.GroupsUntil.UTC().Format(time.RFC3339)

	switch {
	case in.Key.Spec.Service && !in.Now.Before(in.Key.Spec.Expires.Time):
		return conditionFalse(v1alpha1.ReasonExpired, "The key has expired. It is kept until "+accesskey.KeptUntil(in.Key).UTC().Format(time.DateOnly)+
			", with the counts of its use. To renew it, rotate it.")
	case !in.Now.Before(result.NotAfter.Time):
		return conditionFalse(v1alpha1.ReasonExpired, "The key's secret is older than the policy's keys.maxLifetime. Rotate it, or make a new key.")
	case in.Creator == LacksRights:
		return conditionFalse(v1alpha1.ReasonCreatorLacksRights, "The key's creator has none of the rights that it stands for, "+
			"or had them through a group, which counts for 12 hours. Bind a role to the creator's own name, or make a service key.")
	case in.Creator == HasRightsByGroups && stopsEarly:
		result.StopsAt = result.GroupsUntil
		return conditionTrue(v1alpha1.ReasonReady, "The key will stop at "+stopsAt+", because its creator has the right through a group, "+
			"which counts for 12 hours. For a key that lasts, make one with --service, have a ServiceAccount make one, "+
			"or bind a role to the creator's own name, as kubectl rayguard grant does.")
	case (in.Creator == PodGone || in.Creator == Impersonated) && stopsEarly:
		result.StopsAt = result.GroupsUntil
		result.NotAfter = result.GroupsUntil
		return conditionTrue(v1alpha1.ReasonReady, "The key will stop at "+stopsAt+", because it was made by a pod that has ended, "+
			"or with --as a ServiceAccount. Make a new key, with --service if it must last.")
	case result.Service:
		return conditionTrue(v1alpha1.ReasonReady, "The proxy accepts the key for its target's published ports.")
	default:
		return conditionTrue(v1alpha1.ReasonReady, "The proxy accepts the key for its target, as far as its creator's rights go.")
	}
}
