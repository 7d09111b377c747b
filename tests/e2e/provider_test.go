//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/tests/harness"
)

// signInThrough starts a real OpenID Connect provider on the sandbox's node, and returns its host and its CA.
func (s stage) signInThrough(policy *v1alpha1.RayGuardPolicy) (host string, ca []byte) {
	host, _, _ = net.SplitHostPort(os.Getenv("INTERNET_ADDRESS"))
	certificate, err := harness.NewCertificate(host)
	s.Must(err)
	dir, port := s.T.TempDir(), fmt.Sprint(harness.FreePort())
	s.Must(certificate.Write(dir))
	named := metav1.ObjectMeta{Namespace: harness.OperatorNamespace, Name: "provider"}
	s.Create(&corev1.Secret{ObjectMeta: named, StringData: map[string]string{"clientSecret": "not-secret"}},
		&corev1.ConfigMap{ObjectMeta: named, Data: map[string]string{pki.CACertFile: string(certificate.CA.CertPEM)}},
		harness.Binding(s.Namespace, "view", rbacv1.Subject{Kind: rbacv1.GroupKind, Name: "staff"}))
	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Dashboard.OIDC = &v1alpha1.OIDC{
			Issuer: "https://" + net.JoinHostPort(host, port), ClientID: "ray", SecretName: named.Name, CAConfigMapName: named.Name, Scopes: []string{"email", "groups"},
		}
	})
	provider, err := harness.StartProcess(dir, harness.Bin("env", "nodejs", "bin", "node"), nil,
		harness.Bin("provider", "provider.js"), port, filepath.Join(dir, pki.CertFile), filepath.Join(dir, pki.KeyFile), policy.Status.RedirectURI, host)
	s.Must(err)
	s.T.Cleanup(provider.Stop)
	return host, certificate.CA.CertPEM
}
