package endpoint

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"time"

	authnv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// UserName asks the API server who the user is. It is empty if that does not say.
func UserName(ctx context.Context, c client.Client) string {
	var review authnv1.SelfSubjectReview
	_ = c.Create(ctx, &review)
	return review.Status.UserInfo.Username
}

// Certificate signs a client certificate in the user's name. The CA's key stays in memory.
func (c Cluster) Certificate(ctx context.Context) (*pki.Authority, *pki.Pair, error) {
	access := c.Access
	owner := metav1.GetControllerOf(c.Access)
	if owner == nil || access.Status.CAExpiry == nil {
		return nil, nil, fmt.Errorf("%s has no CA from rayguard; kubectl rayguard status %[1]s -n %s says why", access.Name, access.Namespace)
	}
	var secret corev1.Secret
	key := client.ObjectKey{Namespace: access.Namespace, Name: names.Of(access).CASecret(owner.UID)}
	err := c.Client.Get(ctx, key, &secret)
	if apierrors.IsForbidden(err) {
		return nil, nil, fmt.Errorf("a client certificate needs the right to get the Secret %s, which the role edit has; "+
			"with a token, kubectl rayguard connect needs neither", key.Name)
	}
	if err != nil {
		return nil, nil, err
	}
	ca, err := pki.ParseAuthority(secret.Data[pki.CACertFile], secret.Data[pki.CAKeyFile])
	if err != nil {
		return nil, nil, fmt.Errorf("reading the Secret %s: %w", key.Name, err)
	}
	request := pki.Request{
		CommonName:   cmp.Or(UserName(ctx, c.Client), pki.PluginName),
		Organization: []string{pki.PluginName},
		Validity:     c.Validity,
	}
	leaf, err := ca.Issue(request, time.Now())
	return ca, leaf, err
}

func (c Cluster) clientTLS(ctx context.Context) (*tls.Config, error) {
	ca, leaf, err := c.Certificate(ctx)
	if err != nil {
		return nil, err
	}
	return pki.Identity{Cert: string(leaf.CertPEM), CA: string(ca.CertPEM)}.TLS(leaf.KeyPEM)
}
