// Package keymaker stores RayAccessKeys for the plugin's user. Their secrets never leave this machine on the way.
package keymaker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	authnv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/connector"
)

const (
	acceptTimeout = 30 * time.Second
	// newGuardPatience outlasts the 5 seconds for which the operator refuses keys after it has made their guard.
	newGuardPatience = 10 * time.Second
)

// New returns a key for target that is not stored yet.
func New(name string, target names.Target, access []v1alpha1.KeyAccess, expires time.Time) *v1alpha1.RayAccessKey {
	return &v1alpha1.RayAccessKey{
		ObjectMeta: metav1.ObjectMeta{Namespace: target.Namespace, Name: name},
		Spec: v1alpha1.RayAccessKeySpec{
			Target:  v1alpha1.KeyTarget{Kind: target.Kind(), Name: target.Name},
			Access:  access,
			Expires: metav1.NewTime(expires),
		},
	}
}

// Create gives key a secret, stores it, and waits until the operator has accepted it. After an error no key is left.
func Create(ctx context.Context, api client.Client, key *v1alpha1.RayAccessKey) (secret string, err error) {
	wanted := key.DeepCopy()
	giveUp := time.Now().Add(newGuardPatience)
	err = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (done bool, err error) {
		wanted.DeepCopyInto(key)
		secret, err = createOnce(ctx, api, key)
		if cameBeforeGuard(key) && time.Now().Before(giveUp) {
			return false, nil
		}
		return true, err
	})
	return secret, err
}

// cameBeforeGuard is true of a key that follows the first policy at once. Such a key stays refused, but a later one works.
func cameBeforeGuard(key *v1alpha1.RayAccessKey) bool {
	ready := meta.FindStatusCondition(key.Status.Conditions, v1alpha1.ConditionReady)
	return ready != nil && ready.Reason == v1alpha1.ReasonCreatorUnverified
}

func createOnce(ctx context.Context, api client.Client, key *v1alpha1.RayAccessKey) (secret string, err error) {
	secret = accesskey.NewSecret(key.Name)
	key.Spec.SecretHash = accesskey.Hash(secret)
	if err := store(ctx, api, key); err != nil {
		return "", err
	}
	if err := waitUntilAccepted(ctx, api, key, key.Spec.SecretHash); err != nil {
		return "", errors.Join(err, Remove(ctx, api, key))
	}
	return secret, nil
}

// Try finds out whether the user could store key, and stores nothing.
func Try(ctx context.Context, api client.Client, key *v1alpha1.RayAccessKey) error {
	return store(ctx, api, key, client.DryRunAll)
}

func store(ctx context.Context, api client.Client, key *v1alpha1.RayAccessKey, options ...client.CreateOption) error {
	// The webhook fills in the creator too, but it leaves out some namespaces.
	var self authnv1.SelfSubjectReview
	if err := api.Create(ctx, &self); err != nil {
		return err
	}
	key.Spec.Creator = &self.Status.UserInfo
	err := api.Create(ctx, key, options...)
	if apierrors.IsAlreadyExists(err) {
		if err := freeName(ctx, api, key); err != nil {
			return err
		}
		err = api.Create(ctx, key, options...)
	}
	if err != nil {
		return explain(err, key, self.Status.UserInfo.Username)
	}
	return nil
}

// freeName removes an earlier key of that name if it has ended, unless that would lose the counts of a customer's use.
func freeName(ctx context.Context, api client.Client, key *v1alpha1.RayAccessKey) error {
	name := client.ObjectKeyFromObject(key)
	earlier, err := Read(ctx, api, name)
	hasEnded := err == nil && (earlier.Spec.Revoked || earlier.Spec.Expires.Time.Before(time.Now()))
	switch {
	case !hasEnded:
		return fmt.Errorf("the namespace %s already has a key %s: choose another name, or rotate or revoke that one", key.Namespace, key.Name)
	case earlier.Spec.Service && !apierrors.IsNotFound(api.Get(ctx, name, &v1alpha1.RayKeyUsage{})):
		return fmt.Errorf("the key %s has ended, but still holds the counts of its use: choose another name, "+
			"or first run kubectl delete rayaccesskey %[1]s -n %s", key.Name, key.Namespace)
	default:
		return Remove(ctx, api, earlier)
	}
}

// Read returns a key. A user who may not get keys is shown her own by an empty patch, which the guard allows her for no other.
func Read(ctx context.Context, api client.Client, name client.ObjectKey) (*v1alpha1.RayAccessKey, error) {
	key := named(name)
	err := api.Get(ctx, name, key)
	if apierrors.IsForbidden(err) {
		err = api.Patch(ctx, key, client.RawPatch(types.MergePatchType, []byte("{}")), client.DryRunAll)
	}
	return key, err
}

// Revoke leaves the object, so that applying its manifest again does not bring it back.
func Revoke(ctx context.Context, api client.Client, name client.ObjectKey) error {
	revoked := named(name)
	revoked.Spec.Revoked = true
	return api.Patch(ctx, revoked, client.MergeFrom(named(name)))
}

func named(name client.ObjectKey) *v1alpha1.RayAccessKey {
	return &v1alpha1.RayAccessKey{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}
}

// explain replaces the API server's words where they give no remedy.
func explain(err error, key *v1alpha1.RayAccessKey, user string) error {
	switch {

	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot create "):
		return fmt.Errorf("you may not create keys. Ask an admin of the namespace %s to run: "+
			"kubectl create rolebinding %s-keys -n %[1]s --clusterrole rayguard-key-creator --user %[3]s",
			key.Namespace, names.UserBinding(user), connector.ShellQuote(user))
	default:
		return err
	}
}

// waitUntilAccepted updates key, until the operator has decided about the secret with this hash.
func waitUntilAccepted(ctx context.Context, api client.Client, key *v1alpha1.RayAccessKey, hash string) error {
	var ready *metav1.Condition
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, acceptTimeout, false, func(ctx context.Context) (bool, error) {
		stored, err := Read(ctx, api, client.ObjectKeyFromObject(key))
		if err != nil {
			return false, err
		}
		*key = *stored
		ready = meta.FindStatusCondition(key.Status.Conditions, v1alpha1.ConditionReady)
		return ready != nil && (accesskey.CurrentHash(key) == hash || !key.Status.CreatorVerified), nil
	})
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the operator has not accepted the key within %s: ask an admin whether it is running", acceptTimeout)
	case err != nil:
		return err
	case key.Status.NotAfter.IsZero():
		return fmt.Errorf("the operator refuses the key: %s", ready.Message)
	default:
		return nil
	}
}

// Remove deletes key, and never a later one of the same name. It works even after ctx has ended.
func Remove(ctx context.Context, api client.Client, key *v1alpha1.RayAccessKey) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	return client.IgnoreNotFound(api.Delete(ctx, key, client.Preconditions{UID: &key.UID}))
}
