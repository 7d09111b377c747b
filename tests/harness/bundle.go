package harness

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/operator-framework/api/pkg/manifests"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/secrets/pki"
)

const (
	// OperatorNamespace is where the harness installs rayguard.
	OperatorNamespace = "rayguard-system"
	// OperatorRole is the ClusterRole that it makes of the CSV's first set of permissions.
	OperatorRole = rolePrefix + "0"
	rolePrefix   = "rayguard-csv-"
)

// Bundle is the bundle in the repository. Everything that the operator may do in a test comes from it.
type Bundle struct{ *manifests.Bundle }

// LoadBundle reads the bundle of the source tree at root.
func LoadBundle(root string) (Bundle, error) {
	bundle, err := manifests.GetBundleFromDir(filepath.Join(root, "bundle"))
	return Bundle{bundle}, err
}

// Deployment is the CSV's one Deployment.
func (b Bundle) Deployment() olm.StrategyDeploymentSpec {
	return *b.CSV.Spec.InstallStrategy.StrategySpec.DeploymentSpecs[0].DeepCopy()
}

// Install does what OLM does before it starts the Deployment: CRDs, the bundle's other objects and RBAC.
func (b Bundle) Install(ctx context.Context, c client.Client) error {
	objects := []client.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: OperatorNamespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}}
	for _, obj := range b.Objects {
		if obj.GetKind() != olm.ClusterServiceVersionKind {
			objects = append(objects, obj.DeepCopy())
		}
	}
	strategy := b.CSV.Spec.InstallStrategy.StrategySpec
	for i, permissions := range strategy.ClusterPermissions {
		meta := metav1.ObjectMeta{Name: fmt.Sprint(rolePrefix, i)}
		objects = append(objects, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: permissions.ServiceAccountName}},
			&rbacv1.ClusterRole{ObjectMeta: meta, Rules: permissions.Rules},
			&rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjectOf(permissions), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name}})
	}
	for i, permissions := range strategy.Permissions {
		meta := metav1.ObjectMeta{Name: fmt.Sprint(rolePrefix, i)}
		objects = append(objects, &rbacv1.Role{ObjectMeta: meta, Rules: permissions.Rules},
			&rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjectOf(permissions), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name}})
	}
	if err := Apply(ctx, c, OperatorNamespace, objects...); err != nil {
		return err
	}
	return Wait(ctx, time.Minute, func() error {
		if err := c.List(ctx, &v1alpha1.RayAccessList{}); err != nil {
			return err
		}
		return c.List(ctx, &v1alpha1.RayGuardPolicyList{})
	})
}

func subjectOf(permissions olm.StrategyDeploymentPermissions) []rbacv1.Subject {
	return []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: permissions.ServiceAccountName, Namespace: OperatorNamespace}}
}

// Webhooks returns the CSV's webhooks, each reached as reach says.
func (b Bundle) Webhooks(reach func(olm.WebhookDescription) admissionv1.WebhookClientConfig) []client.Object {
	mutating := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "rayguard"}}
	validating := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: mutating.ObjectMeta}
	for _, definition := range b.CSV.Spec.WebhookDefinitions {
		if definition.Type == olm.MutatingAdmissionWebhook {
			webhook := definition.GetMutatingWebhook(OperatorNamespace, nil, nil)
			webhook.ClientConfig = reach(definition)
			mutating.Webhooks = append(mutating.Webhooks, webhook)
		} else {
			webhook := definition.GetValidatingWebhook(OperatorNamespace, nil, nil)
			webhook.ClientConfig = reach(definition)
			validating.Webhooks = append(validating.Webhooks, webhook)
		}
	}
	return []client.Object{mutating, validating}
}

// Apply applies objects server-side. Those that need a namespace and have none go into namespace.
func Apply[T client.Object](ctx context.Context, c client.Client, namespace string, objects ...T) error {
	for _, obj := range objects {
		gvk, err := apiutil.GVKForObject(obj, c.Scheme())
		if err != nil {
			return err
		}
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		if err != nil {
			return err
		}
		sent := (&unstructured.Unstructured{Object: content}).DeepCopy()
		sent.SetGroupVersionKind(gvk)
		delete(sent.Object, "status")
		namespaced, err := c.IsObjectNamespaced(sent)
		if namespaced && sent.GetNamespace() == "" {
			sent.SetNamespace(namespace)
		}
		if err == nil {
			err = c.Apply(ctx, client.ApplyConfigurationFromUnstructured(sent), client.FieldOwner("harness"), client.ForceOwnership)
		}
		if err != nil {
			return fmt.Errorf("applying the %s %s: %w", gvk.Kind, obj.GetName(), err)
		}
	}
	return nil
}

// Certificate is a serving certificate with its CA.
type Certificate struct {
	CA   *pki.Authority
	Leaf *pki.Pair
}

// NewCertificate makes a new CA and a certificate for hosts.
func NewCertificate(hosts ...string) (Certificate, error) {
	ca, err := pki.NewAuthority("harness", time.Now(), 30*24*time.Hour)
	if err != nil {
		return Certificate{}, err
	}
	leaf, err := ca.Issue(pki.Request{CommonName: hosts[0], Hosts: hosts}, time.Now())
	return Certificate{ca, leaf}, err
}

// Secret returns the certificate as a Secret.
func (c Certificate) Secret(namespace, name string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Type: corev1.SecretTypeTLS,
		Data: map[string][]byte{pki.CertFile: c.Leaf.CertPEM, pki.KeyFile: c.Leaf.KeyPEM, pki.CACertFile: c.CA.CertPEM},
	}
}

// Write puts the certificate into dir.
func (c Certificate) Write(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return c.CA.WriteFiles(dir, c.Leaf, 0o600)
}
