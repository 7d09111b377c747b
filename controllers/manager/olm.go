package manager

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	deploymentName = "rayguard-operator"
	olmSecretName  = deploymentName + "-service-cert"
)

// keepOLMCertificate makes the current ClusterServiceVersion an owner of the webhooks' certificate. In an upgrade OLM v0 reuses
// that Secret but leaves it to the old one, so it is garbage-collected, and OLM reinstalls the operator with another CA.
func keepOLMCertificate(ctx context.Context, reader client.Reader, writer client.Writer, namespace string) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var deployment appsv1.Deployment
		var secret corev1.Secret
		deploymentErr := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: deploymentName}, &deployment)
		secretErr := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: olmSecretName}, &secret)
		if err := errors.Join(deploymentErr, secretErr); err != nil {
			return err
		}
		known := len(secret.OwnerReferences)
		for _, owner := range deployment.OwnerReferences {
			isSameOwner := func(other metav1.OwnerReference) bool { return other.UID == owner.UID }
			if owner.Kind == "ClusterServiceVersion" && !slices.ContainsFunc(secret.OwnerReferences, isSameOwner) {
				secret.OwnerReferences = append(secret.OwnerReferences, metav1.OwnerReference{
					APIVersion: owner.APIVersion,
					Kind:       owner.Kind,
					Name:       owner.Name,
					UID:        owner.UID,
				})
			}
		}
		if len(secret.OwnerReferences) == known {
			return nil
		}
		return writer.Update(ctx, &secret)
	})
}
