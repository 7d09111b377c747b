package controllers

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/apply"
	"github.com/rayguard/rayguard/internal/rayspec"
	"github.com/rayguard/rayguard/internal/render"
)

// restoredCA returns the content of the CA that restored pods mount, or nil. A restore
// gives the cluster a new UID, and so its CA a new name, but those pods know only the old key.
func (p *pass) restoredCA(ctx context.Context) (map[string][]byte, error) {
	for _, pod := range p.seen.Pods {
		if name := rayspec.CASecretOf(pod); p.names.IsCASecret(name) {
			var secret corev1.Secret
			err := p.applier.Get(ctx, client.ObjectKey{Namespace: p.names.Namespace, Name: name}, &secret)
			if len(secret.OwnerReferences) > 0 { // Only once, so that deleting the new CA voids the key.
				return nil, nil
			}
			return secret.Data, client.IgnoreNotFound(err)
		}
	}
	return nil, nil
}

// removeLeftovers removes what a restore brought under names that the cluster no longer has.
// A CA that a pod still mounts stays until that pod goes, or until the cluster does.
func (p *pass) removeLeftovers(ctx context.Context) error {
	ownerless, err := p.view.Ownerless(ctx, p.names)
	if err != nil {
		return err
	}
	var leftovers []client.Object
	for _, obj := range ownerless {
		switch {
		case !render.IsLeftOver(obj, p.names, p.seen.Ray.UID):
		case !slices.ContainsFunc(p.seen.Pods, func(pod *corev1.Pod) bool { return rayspec.CASecretOf(pod) == obj.GetName() }):
			leftovers = append(leftovers, obj)
		default:
			secret := &corev1.Secret{}
			if err = p.applier.Get(ctx, client.ObjectKeyFromObject(obj), secret); err == nil {
				err = p.addAsOwner(ctx, secret)
			}
			if client.IgnoreNotFound(err) != nil {
				return apply.Failure(obj, err)
			}
		}
	}
	return p.applier.Prune(ctx, leftovers, nil)
}
