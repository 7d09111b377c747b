package keymaker

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
)

// Rotate gives a stored key a new secret. The one that it replaces works for overlap more.
// It returns the secret also with an error, once that is stored and may thus take effect.
func Rotate(ctx context.Context, api client.Client, key *v1alpha1.RayAccessKey, overlap time.Duration) (secret string, err error) {
	if accesskey.ValidUntil(key).IsZero() {
		return "", fmt.Errorf("the key %s is revoked or refused: make a new one", key.Name)
	}
	secret = accesskey.NewSecret(key.Name)
	before := key.DeepCopy()
	key.Spec.Rotation = &v1alpha1.KeyRotation{SecretHash: accesskey.Hash(secret), OverlapSeconds: int32(overlap.Seconds())}
	if err := api.Patch(ctx, key, client.MergeFrom(before)); err != nil {
		return "", err
	}
	return secret, waitUntilAccepted(ctx, api, key, accesskey.Hash(secret))
}

// Extend moves the key's expiry to until, or as near to that as the policy allows.
func Extend(ctx context.Context, api client.Client, key *v1alpha1.RayAccessKey, until time.Time) error {
	before := key.DeepCopy()
	key.Spec.Expires = metav1.NewTime(until)
	if key.Status.NotAfter.Before(&key.Spec.Expires) {
		key.Spec.Expires = key.Status.NotAfter
	}
	return api.Patch(ctx, key, client.MergeFrom(before))
}
