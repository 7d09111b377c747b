//go:build e2e && matrix

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/pki"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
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

// signInAs returns a script for the provider's page.
func signInAs(user string) string {
	return fmt.Sprintf(`{const form = document.forms[0]; form.login.value = %q; form.password.value = "any"; setTimeout(() => form.submit()); ""}`, user)
}

// inPage waits for a page in which the script runs.
func (s stage) inPage(tab context.Context, script string) {
	s.T.Helper()
	s.Eventually(func() error {
		_, err := evaluate(tab, "%s", script)
		return err
	})
}

func (s stage) showsTheDashboard(tab context.Context, user string) {
	s.T.Helper()
	s.Eventually(func() error {
		shown, err := evaluate(tab, `document.title + document.querySelector("rayguard-banner").shadowRoot.textContent`)
		return errors.Join(err, testenv.Expect(shown, strings.HasPrefix(shown, "Ray Dashboard") && strings.Contains(shown, user), true))
	})
}
