package manager

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rayguard/rayguard/internal/kube/scheme"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
)

const (
	ownCertificateLife  = 10 * 365 * 24 * time.Hour
	ownCertificateCheck = 10 * time.Second
	webhookConfigName   = "rayguard"
)

// ownCertificate gives the webhooks a certificate where the chart cannot keep one, as under Argo CD. All replicas share it through a Secret.
type ownCertificate struct {
	api    client.Client
	secret client.ObjectKey
	dir    string
}

// startOwnCertificate returns once the files are there, and keeps them and the webhooks' CA current until ctx ends.
func startOwnCertificate(ctx context.Context, config *rest.Config, o options) error {
	api, err := client.New(config, client.Options{Scheme: scheme.New(), FieldOwner: names.ManagedBy})
	if err != nil {
		return err
	}
	c := ownCertificate{
		api:    api,
		secret: client.ObjectKey{Namespace: o.operator.Namespace, Name: o.certificateSecret},
		dir:    o.webhookCertPath,
	}
	if _, err := c.load(ctx); err != nil {
		return fmt.Errorf("keeping the webhooks' certificate in the Secret %s: %w", c.secret, err)
	}
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		ca, err := c.load(ctx)
		if err == nil {
			err = c.inject(ctx, ca)
		}
		if err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "the webhooks' certificate cannot be kept current")
		}
	}, ownCertificateCheck)
	return nil
}

// load writes the Secret's certificate into the folder, and returns its CA.
func (c ownCertificate) load(ctx context.Context) (ca []byte, err error) {
	secret := &corev1.Secret{}
	err = c.api.Get(ctx, c.secret, secret)
	if apierrors.IsNotFound(err) {
		secret, err = c.create(ctx)
	}
	if err != nil {
		return nil, err
	}
	for _, name := range []string{pki.KeyFile, pki.CertFile} {
		path := filepath.Join(c.dir, name)
		if current, _ := os.ReadFile(path); !bytes.Equal(current, secret.Data[name]) {
			err = errors.Join(err, os.WriteFile(path, secret.Data[name], 0o600))
		}
	}
	return secret.Data[pki.CACertFile], err
}

func (c ownCertificate) create(ctx context.Context) (*corev1.Secret, error) {
	ca, err := pki.NewAuthority("rayguard-webhooks", time.Now(), ownCertificateLife)
	if err != nil {
		return nil, err
	}
	hosts := []string{names.ServiceHost("rayguard-webhooks", c.secret.Namespace), names.ServiceHost("rayguard-metrics", c.secret.Namespace)}
	leaf, err := ca.Issue(pki.Request{CommonName: names.Operator, Hosts: hosts, Validity: ownCertificateLife}, time.Now())
	if err != nil {
		return nil, err
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.secret.Namespace, Name: c.secret.Name},
		Type:       corev1.SecretTypeTLS,
		Data:       map[string][]byte{pki.CACertFile: ca.CertPEM, pki.CertFile: leaf.CertPEM, pki.KeyFile: leaf.KeyPEM},
	}
	err = c.api.Create(ctx, secret)
	if apierrors.IsAlreadyExists(err) { // Another replica was first.
		err = c.api.Get(ctx, c.secret, secret)
	}
	return secret, err
}

func (c ownCertificate) inject(ctx context.Context, ca []byte) error {
	var mutating admissionv1.MutatingWebhookConfiguration
	var validating admissionv1.ValidatingWebhookConfiguration
	key := client.ObjectKey{Name: webhookConfigName}
	mutatingErr := c.api.Get(ctx, key, &mutating)
	validatingErr := c.api.Get(ctx, key, &validating)
	if err := cmp.Or(mutatingErr, validatingErr); err != nil {
		return client.IgnoreNotFound(err) // They may be applied after the Deployment.
	}
	var bundles []*[]byte
	for i := range mutating.Webhooks {
		bundles = append(bundles, &mutating.Webhooks[i].ClientConfig.CABundle)
	}
	for i := range validating.Webhooks {
		bundles = append(bundles, &validating.Webhooks[i].ClientConfig.CABundle)
	}
	changed := false
	for _, bundle := range bundles {
		changed = changed || !bytes.Equal(*bundle, ca)
		*bundle = ca
	}
	if !changed {
		return nil
	}
	mutatingErr = c.api.Update(ctx, &mutating)
	validatingErr = c.api.Update(ctx, &validating)
	return cmp.Or(mutatingErr, validatingErr)
}
