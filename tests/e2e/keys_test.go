//go:build e2e

package e2e

import (
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// certificateUser is the plugin as a user who has a client certificate, no token, and only these roles.
func (s stage) certificateUser(name string, roles ...string) harness.Plugin {
	s.T.Helper()
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	s.Must(err)
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	s.Must(err)
	request := &certificatesv1.CertificateSigningRequest{ObjectMeta: metav1.ObjectMeta{GenerateName: name}}
	request.Spec.SignerName = certificatesv1.KubeAPIServerClientSignerName
	request.Spec.Usages = []certificatesv1.KeyUsage{certificatesv1.UsageClientAuth}
	request.Spec.Request, err = certutil.MakeCSR(key, &pkix.Name{CommonName: name}, nil, nil)
	s.Must(err)
	s.Create(request)
	_, err = kubectl("certificate", "approve", request.Name)
	s.Must(err)
	s.Eventually(func() error {
		request = testenv.GetIn[certificatesv1.CertificateSigningRequest](s.Env, "", request.Name)
		return testenv.Expect("signed", len(request.Status.Certificate) > 0, true)
	})
	for _, role := range roles {
		s.Create(harness.Binding(s.Namespace, role, rbacv1.Subject{Kind: rbacv1.UserKind, Name: name}))
	}

	dir := s.T.TempDir()
	path, err := harness.WriteKubeconfig(dir, config, "")
	s.Must(err)
	kubeconfig, err := clientcmd.LoadFromFile(path)
	s.Must(err)
	for _, user := range kubeconfig.AuthInfos {
		user.ClientCertificateData = request.Status.Certificate
		user.ClientKeyData = keyPEM
	}
	s.Must(clientcmd.WriteToFile(*kubeconfig, path))
	env, err := harness.RayEnv(dir)
	s.Must(err)
	return harness.Plugin{Kubeconfig: path, Namespace: s.Namespace, Dir: dir, Env: env}
}

// router forwards a local port to Traefik, and returns its address.
func (s stage) router() string {
	s.T.Helper()
	port := harness.FreePort()
	forward, err := harness.StartProcess(s.T.TempDir(), kubectlPath(), []string{"KUBECONFIG=" + os.Getenv("KUBECONFIG")},
		"port-forward", "-n", traefikNamespace, "service/traefik", fmt.Sprint(port, ":443"))
	s.Must(err)
	s.T.Cleanup(forward.Stop)
	s.Must(forward.WaitUntil(ctx, patience, func() error {
		return testenv.Expect("forwarding", strings.Contains(forward.Log(), "Forwarding from"), true)
	}))
	return harness.Loopback(port)
}

// throughRouter lets a plugin on this machine reach the clusters' URLs, and returns the flag that it needs.
func (s stage) throughRouter(plugins ...*harness.Plugin) (caFlag string) {
	s.T.Helper()
	return s.through(s.router(), plugins...)
}

// through is throughRouter for another way in, which has the same certificate.
func (s stage) through(entry string, plugins ...*harness.Plugin) (caFlag string) {
	s.T.Helper()
	resolver := harness.NewResolver(entry)
	s.T.Cleanup(resolver.Close)
	for _, plugin := range plugins {
		plugin.Env = append(plugin.Env, "HTTPS_PROXY="+resolver.URL, "NO_PROXY=localhost,127.0.0.1,"+strings.TrimPrefix(config.Host, "https://"))
	}
	ca := filepath.Join(s.T.TempDir(), "router-ca.crt")
	s.Must(os.WriteFile(ca, []byte(s.sh(laptop, "cat /tmp/router-ca.crt")), 0o600))
	return "--dashboard-ca=" + ca
}

func (s stage) usersWithCertificates(t *testing.T, cluster *rayv1.RayCluster, worker *corev1.Pod) {
	s.dashboard(cluster)
	user := s.certificateUser("carol", "rayguard-dashboard-user")
	viewer := s.certificateUser("victor", "view", "rayguard-key-creator")
	caFlag := s.throughRouter(&user, &viewer)

	outcome := user.Run(ctx, "exec", cluster.Name, caFlag, "--", "ray", "job", "submit", "--submission-id=carols", "--working-dir", testdata("work"), "--", "python", "job.py")
	assert.Assert(t, strings.Contains(outcome.Stderr, "with a short-lived key") && strings.Contains(outcome.Stdout, "the task ran on "+worker.Name), outcome)
	outcome = user.Run(ctx, "exec", cluster.Name, caFlag, "--", "python", testdata("work", "connect.py"))
	assert.Assert(t, strings.Contains(outcome.Stdout, "the answer is 42"), outcome)

	log, err := kubectl("logs", "-n", harness.OperatorNamespace, "--tail=-1", "-l", names.LabelProxy+"="+names.Policy(s.Namespace).Proxy())
	s.Must(err)
	assert.Check(t, is.Regexp(`"user":"carol".*"submission_id":"carols","key":"kubectl-rayguard-`, log))
	assert.Check(t, is.Regexp(`"user":"carol".*"via":"tunnel","result":"opened"`, log))

	holder := user
	holder.Kubeconfig = "/does/not/exist"
	holder.Env = append(slices.Clone(user.Env), "RAYGUARD_KEY="+s.newKey(user, "ci", "--for", cluster.Name, "--access", "Run"))
	outcome = holder.Run(ctx, "exec", "--address", s.Access(cluster).Status.DashboardURL, caFlag, "--", "python", testdata("work", "connect.py"))
	assert.Assert(t, strings.Contains(outcome.Stdout, "the answer is 42"), outcome)
	s.Delete(testenv.Get[v1alpha1.RayAccessKey](s.Env, "ci"))

	outcome = user.Run(ctx, "doctor", cluster.Name, caFlag)
	assert.Check(t, outcome.Code == 0 && strings.Contains(outcome.Stdout, "PASS  streaming"), outcome)

	port := harness.FreePort()
	dashboard, err := viewer.Start("dashboard", cluster.Name, caFlag, "--no-browser", fmt.Sprint("--port=", port))
	s.Must(err)
	for path, want := range map[string]string{"/": "Ray Dashboard", "/api/jobs/carols": `"rayguard.io/submitted-by": "carol"`, "/worker/traceback": "You are victor"} {
		s.Must(dashboard.WaitUntil(ctx, patience, func() error {
			answer, err := harness.Fetch(ctx, http.DefaultClient, http.MethodGet, "http://"+harness.Loopback(port)+path, "", "")
			return errors.Join(err, testenv.Expect(answer.Body+" has "+want, strings.Contains(answer.Body, want), true))
		}))
	}
	dashboard.Stop()
	assert.Check(t, is.Contains(user.Run(ctx, "key", "list").Stderr, "There are no such keys"))
}

// callsFromAPage has Chromium stream from a model, from a page at another address.
func (s stage) callsFromAPage(page, model, secret string) (text string) {
	s.T.Helper()
	tab, closeTab := s.openTab(s.router(), "127.0.0.1", page)
	defer closeTab()
	// Chromium drops what is under way whenever a pod's link comes or goes on its node.
	s.Eventually(func() (err error) {
		text, err = evaluate(tab, `fetch(%q, {method: "POST", headers: {"X-Api-Key": %q, "Content-Type": "application/json"}, body: '{"max_tokens": 2}'})
			.then(answer => answer.text())`, model+"/v1/chat/completions", secret)
		return err
	})
	return text
}

// newKey returns the secret of a key that user creates.
func (s stage) newKey(user harness.Plugin, args ...string) string {
	s.T.Helper()
	created := user.Run(ctx, append([]string{"key", "create", "-o", "json"}, args...)...)
	var key struct{ Secret string }
	assert.NilError(s.T, json.Unmarshal([]byte(created.Stdout), &key), created)
	return key.Secret
}
