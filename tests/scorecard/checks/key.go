package checks

import (
	"context"
	"errors"
	"strings"
	"time"

	authnv1 "k8s.io/api/authentication/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/keymaker"
	"github.com/rayguard/rayguard/internal/shared/names"
)

func keyNamesItsCreator(ctx context.Context, c client.Client, namespace string) error {
	target := names.Target{Namespace: namespace, Resource: names.RayClusters, Name: "scorecard"}
	key := keymaker.New("scorecard", target, []v1alpha1.KeyAccess{v1alpha1.KeyRead}, time.Now().Add(time.Minute))
	forged := key.DeepCopy()
	if _, err := keymaker.Create(ctx, c, key); err != nil {
		return err
	}
	if err := keymaker.Remove(ctx, c, key); err != nil {
		return err
	}

	forged.Spec.SecretHash = key.Spec.SecretHash
	forged.Spec.Creator = &authnv1.UserInfo{Username: "someone-else"}
	if err := c.Create(ctx, forged, client.DryRunAll); err == nil || !strings.Contains(err.Error(), "spec.creator") {
		return errors.Join(errors.New("a key in another user's name was not refused at spec.creator"), err)
	}
	return nil
}
