package integration

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/doctor"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// failures runs the doctor, and names the checks that fail, each of which must have a remedy.
func (u pluginUser) failures(args ...string) string {
	u.t.Helper()
	outcome := u.Run(u.t.Context(), append([]string{"doctor", "-o", "json"}, args...)...)
	var report struct{ Checks []doctor.Result }
	assert.Check(u.t, json.Unmarshal([]byte(outcome.Stdout), &report), outcome)
	var failed []string
	for _, check := range report.Checks {
		if check.Verdict == doctor.Fail {
			assert.Check(u.t, check.Remedy != "", check)
			failed = append(failed, check.Check+": "+check.Message)
		}
	}
	assert.Check(u.t, (outcome.Code == 3) == (failed != nil), outcome)
	return strings.Join(failed, "\n")
}

// behind returns the user with a router of its own, and the flag that trusts its CA.
func (u pluginUser) behind(p *platform, handler http.Handler, certificate harness.Certificate) (pluginUser, string) {
	pair, err := tls.X509KeyPair(certificate.Leaf.CertPEM, certificate.Leaf.KeyPEM)
	assert.NilError(u.t, err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	u.t.Cleanup(server.Close)
	dir := u.t.TempDir()
	assert.NilError(u.t, certificate.Write(dir))
	u.Env = []string{p.ResolveTo(server.Listener.Addr().String())}
	return u, "--dashboard-ca=" + filepath.Join(dir, pki.CACertFile)
}

func TestDoctorNamesWhatIsBroken(t *testing.T) {
	p := ownPlatform(t, rayClusters())
	p.start(t)
	s := p.env(t)
	policy := s.Policy(fixture.Ingress, fixture.Wildcard)
	setAvailable(s, sharedProxyOf(s), 1)
	head := p.echoHead(t, s, "demo")
	setHeadReady(s, head.RayCluster, metav1.ConditionTrue)
	s.Is(head, ready, "True")
	forward, good := forwardTo(p.proxyFor(s, head, true)), wildcardCertificate(s)
	admin, caFlag := pluginUser{harness.Plugin{Kubeconfig: p.Kubeconfig, Namespace: s.Namespace, Dir: t.TempDir()}, t}.behind(p, forward, good)

	keys := testenv.GetIn[admissionv1.ValidatingAdmissionPolicyBinding](s, "", names.KeysGuard)
	admin.gets(0, `PASS  webhooks.*PASS  guards.*PASS  address.*PASS  credential.*PASS  websocket.*PASS  upload.*PASS  streaming.*PASS  silence`, "doctor", caFlag, "--silence=1s")
	assert.Check(t, is.Len(storedKeys(s), 0))
	user, _ := p.pluginAs(t, s, userRole).behind(p, forward, good)
	user.gets(0, `SKIP  policy +You may not read.*PASS  webhooks.*SKIP  guards.*accepts your token.*read the dashboard, run code`, "doctor", "demo", caFlag)

	expired := good
	var err error
	expired.Leaf, err = good.CA.Issue(pki.Request{CommonName: "old", Hosts: []string{"*." + fixture.Domain}, Validity: time.Hour}, time.Now().Add(-48*time.Hour))
	s.Must(err)
	otherName, err := harness.NewCertificate("*.other.test")
	s.Must(err)
	elsewhere := p.env(t)
	elsewhere.Policy(fixture.Ingress)
	buffering := func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			w = struct{ http.ResponseWriter }{w} // It cannot be flushed.
		}
		forward(w, r)
	}
	withoutWebSockets := func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Upgrade")
		forward(w, r)
	}
	impatient := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == proxyconfig.SelfTestSilence {
			http.TimeoutHandler(forward, time.Second, "").ServeHTTP(w, r)
		} else {
			forward(w, r)
		}
	}
	var routers sync.WaitGroup
	for want, broken := range map[string]struct {
		handler     http.Handler
		certificate harness.Certificate
		flags       []string
	}{
		"certificate: .* has expired":                 {handler: forward, certificate: expired},
		"certificate: .* for other names":             {handler: forward, certificate: otherName},
		"certificate: .* not trusted":                 {handler: forward, certificate: good, flags: []string{"--dashboard-ca="}},
		"address: Something other than":               {handler: http.NotFoundHandler(), certificate: good},
		"address: .* does not know this host":         {handler: forwardTo(p.proxyFor(elsewhere, echoHead{}, true)), certificate: good},
		"upload: An upload of 16 MiB":                 {handler: http.MaxBytesHandler(forward, 1<<20), certificate: good},
		"websocket: None can be opened":               {handler: http.HandlerFunc(withoutWebSockets), certificate: good},
		"streaming: The first line":                   {handler: http.HandlerFunc(buffering), certificate: good},
		"silence: A request that waited .* was ended": {handler: http.HandlerFunc(impatient), certificate: good, flags: []string{"--silence=1m"}},
	} {
		patient, caFlag := admin.behind(p, broken.handler, broken.certificate)
		routers.Go(func() {
			assert.Check(t, is.Regexp("^"+want+".*$", patient.failures(append([]string{caFlag}, broken.flags...)...)))
		})
	}
	routers.Wait()

	withoutDNS := admin
	withoutDNS.Env = nil
	assert.Check(t, is.Regexp("^dns: .* has no address.$", withoutDNS.failures()))
	viewer, _ := p.certificateUser(s, "viewer", viewerRole)
	viewer.Env = admin.Env
	assert.Check(t, is.Regexp("^credential: .*no key can be made.$", viewer.failures(caFlag)))
	outsider, _ := p.certificateUser(s, "outsider", keyRole)
	s.Create(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "reports"}, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"rayguard.io"}, Resources: []string{"rayaccesses"}, Verbs: []string{"list"}},
	}}, harness.Binding(s.Namespace, "reports", rbacv1.Subject{Kind: rbacv1.UserKind, Name: "outsider"}))
	outsider.Env = admin.Env
	assert.Check(t, is.Regexp("^rights: You are outsider.*$", outsider.failures(caFlag)))
	assert.Check(t, is.Regexp("^policy: No RayGuardPolicy selects.*$", admin.failures("--namespace="+p.env(t).Namespace)))

	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Exposure.Ingress.ClassName = "typo" })
	s.Is(head, dashboard, "False/IngressClassNotFound")
	assert.Check(t, is.Regexp("^policy: .*IngressClassNotFound.\nroute: .*IngressClassNotFound.$", admin.failures(caFlag)))

	// The API server no longer trusts the webhooks, and the operator notices that too.
	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Exposure.Ingress.ClassName = "" })
	s.Is(head, dashboard, "True")
	p.operator.Stop()
	s.Delete(keys)
	assert.Check(t, is.Regexp("^webhooks: .*failed calling webhook.*\nguards: These are missing: rayguard-keys", admin.failures(caFlag)))
	p.operator, err = p.StartOperator(t.Context(), harness.FreePort(), nil)
	s.Must(err)
	s.PolicyIs(policy, ready, "False/WebhooksUnreachable")
	assert.Check(t, is.Regexp("^policy: .*WebhooksUnreachable.\nwebhooks: ", admin.failures(caFlag)))
}
