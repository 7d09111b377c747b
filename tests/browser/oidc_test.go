//go:build browser

package browser

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// oidcScene is a Shared proxy with two replicas that signs in through a real provider.
type oidcScene struct {
	*tab
	policy   *v1alpha1.RayGuardPolicy
	provider *harness.Process
	issuer   string
	proxies  []*harness.Proxy
}

func newOIDCScene(t *testing.T) oidcScene {
	s := testenv.New(t, platform.Client)
	certificate, err := harness.NewCertificate("127.0.0.1")
	s.Must(err)
	port := harness.FreePort()
	scene := oidcScene{issuer: "https://" + harness.Loopback(port)}
	meta := metav1.ObjectMeta{Namespace: harness.OperatorNamespace, Name: s.Namespace}
	s.Create(&corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"clientSecret": "not-secret\n"}},
		&corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"ca.crt": string(certificate.CA.CertPEM)}})
	scene.policy = s.Policy(func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Exposure = v1alpha1.Exposure{Type: v1alpha1.ExposureIngress, Domain: harness.IngressDomain}
		spec.Dashboard.OIDC = &v1alpha1.OIDC{
			Issuer: scene.issuer, ClientID: "ray", SecretName: "typo", CAConfigMapName: meta.Name,
			Scopes: []string{"email", "groups"}, GroupsPrefix: "id:", AuthorizationParameters: map[string]string{"tenant": "a&b"},
		}
	})
	assert.Assert(t, is.Contains(s.PolicyIs(scene.policy, v1alpha1.ConditionBrowserSignIn, "False").Message, "Secret typo"))
	s.EditPolicy(scene.policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Dashboard.OIDC.SecretName = meta.Name })
	s.PolicyIs(scene.policy, v1alpha1.ConditionBrowserSignIn, "True")

	certFile, keyFile := filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	s.Must(errors.Join(os.WriteFile(certFile, certificate.Leaf.CertPEM, 0o600), os.WriteFile(keyFile, certificate.Leaf.KeyPEM, 0o600)))
	scene.provider, err = platform.Run(harness.Bin("env", "nodejs", "bin", "node"), nil,
		harness.Bin("provider", "provider.js"), fmt.Sprint(port), certFile, keyFile, scene.policy.Status.RedirectURI)
	s.Must(err)
	t.Cleanup(scene.provider.Stop)
	s.Eventually(func() error {
		return testenv.Expect(scene.provider.Log(), strings.Contains(scene.provider.Log(), "listening"), true)
	})

	s.Create(harness.Binding(s.Namespace, "rayguard-dashboard-viewer", rbacv1.Subject{Kind: "Group", Name: "id:staff"}))
	for range 2 {
		scene.proxies = append(scene.proxies, runProxy(s, platform.Config, sharedProxy(s)))
	}
	scene.tab = newTab(s, scene.proxies...)
	return scene
}

func (b oidcScene) logInAs(user string) {
	b.T.Helper()
	b.shows("Sign-in")
	b.eval(`document.forms[0].login.value = %q, document.forms[0].password.value = "any", ""`, user)
	b.click("button")
}

// withCookies is a request of someone who has copied them.
func (b oidcScene) withCookies(proxy *harness.Proxy, address, cookies string) int {
	request, err := http.NewRequestWithContext(b.Ctx(), http.MethodGet, address+"/api/jobs/", nil)
	b.Must(err)
	request.Header = http.Header{"Cookie": {cookies}, "Sec-Fetch-Site": {"same-origin"}}
	answer, err := harness.Send(proxy.HTTP, request)
	b.Must(err)
	return answer.Status
}

// hostWithQuietStream is a cluster whose head keeps each WebSocket open. Ray closes the log stream of a job that has ended.
func (b oidcScene) hostWithQuietStream() string {
	head, port := harness.ServeApp(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			w.Header().Set("Content-Type", "text/html")
			_, _ = io.WriteString(w, "another front end")
		} else if conn, err := websocket.Accept(w, r, nil); err == nil {
			_, _, _ = conn.Read(r.Context())
		}
	}))
	b.T.Cleanup(head.Close)
	_, url := onRay(b.Env, "quiet", fixture.Param("dashboard-port", fmt.Sprint(port)))
	return url
}

func TestOneSignInAndOneSignOutForEveryHost(t *testing.T) {
	b := newOIDCScene(t)
	cluster, url := onRay(b.Env, "demo")
	quiet := b.hostWithQuietStream()

	b.open(url + "/#/jobs/training")
	b.logInAs("carol")
	b.shows("loss is falling")
	b.bannerShows("carol@example.com")
	b.screenshot("banner")
	assert.Equal(t, b.fetch("POST", "/api/jobs/")[:3], "403", "system:masters does not count")
	copied := b.lastCookies.Load().(string)
	assert.Assert(t, len(copied) < 400, "200 groups are not in the cookie: %s", copied)
	assert.Equal(t, b.withCookies(b.proxies[0], url, copied), http.StatusOK)
	assert.Equal(t, b.withCookies(b.proxies[0], quiet, copied), http.StatusUnauthorized)

	// Other hosts do not go to the provider again.
	b.open(b.policy.Status.HomeURL)
	b.shows("Signed in as carol@example.com")
	b.open(quiet)
	b.shows("another front end")
	b.bannerShows("carol@example.com")
	assert.Equal(t, strings.Count(b.provider.Log(), "authorized for tenant a&b"), 1)

	// Both replicas use the session while its refresh token is replaced three times.
	b.Eventually(func() error {
		var asking sync.WaitGroup
		for _, proxy := range b.proxies {
			asking.Go(func() { assert.Check(t, is.Equal(b.withCookies(proxy, url, copied), http.StatusOK)) })
		}
		asking.Wait()
		return testenv.Expect("three refreshes", strings.Count(b.provider.Log(), "granted refresh_token") >= 3, true)
	})
	assert.Assert(t, !strings.Contains(b.provider.Log(), "refused"), b.provider.Log())
	assert.Equal(t, strings.Count(b.provider.Log(), "wrong style"), 1, "only the sign-in tries a second style")

	// Someone with a copy of the dashboard's cookie signs out, while this tab has a stream open on each replica.
	b.eval(`window.closed_ = 0, Promise.all([0, 1, 2, 3].map(() => new Promise(done => {
		Object.assign(new WebSocket("wss://" + location.host + "/api/jobs/a/logs/tail"), {onopen: done, onclose: () => window.closed_++})
	}))).then(() => "")`)
	assert.Equal(t, b.eval("String(window.closed_)"), "0")
	signOut, err := http.NewRequestWithContext(b.Ctx(), http.MethodPost, url+"/.rayguard/sign-out", nil)
	b.Must(err)
	signOut.Header = http.Header{"Cookie": {copied}, "Sec-Fetch-Site": {"same-origin"}}
	_, err = harness.Send(b.proxies[0].HTTP, signOut)
	b.Must(err)
	b.Eventually(func() error { return testenv.Expect("closed streams", b.eval("String(window.closed_)"), "4") })
	b.bannerShows("Your session has ended")
	for _, proxy := range b.proxies {
		assert.Equal(t, b.withCookies(proxy, url, copied), http.StatusUnauthorized)
	}
	b.eval(`window.leaving = true, document.body.append(Object.assign(document.createElement("form"), {method: "post"})), document.forms[0].submit(), ""`)
	b.shows("What you sent was not delivered")
	b.screenshot("form-after-expiry")

	// The provider still knows her, and is told to ask who is there now.
	b.open(url + "/#/jobs")
	b.logInAs("dave")
	b.shows("SUCCEEDED")
	b.bannerShows("dave@example.com")
	b.open(quiet)
	b.bannerShows("dave@example.com")

	b.open(url + "/#/jobs")
	b.shows("SUCCEEDED")
	b.Delete(cluster)
	b.bannerShows("This cluster has been deleted")

	// A logout at the provider voids the refresh token, and so ends the session here.
	b.open(b.issuer + "/session/end")
	b.shows("sign-out")
	b.click(`button[name="logout"]`)
	b.shows("Sign-out Success")
	b.Eventually(func() error {
		b.open(b.policy.Status.HomeURL)
		b.shows("Sign")
		return testenv.Expect("the provider's form", b.eval("location.origin"), b.issuer)
	})
}

func TestSignInThatGoesWrongHasAWayOn(t *testing.T) {
	b := newOIDCScene(t)
	sleeper := b.Cluster("sleeper", fixture.Suspended, fixture.Param("dashboard-port", fmt.Sprint(ray.DashboardPort)))
	url := b.Access(sleeper).Status.DashboardURL

	b.open(url + "/#/jobs/training")
	b.shows("Sign-in")
	b.click(`a[href$="/abort"]`)
	b.shows("access_denied: End-User aborted interaction")
	b.screenshot("provider-refused")
	b.click("#next")
	b.logInAs("carol")
	b.shows("This Ray cluster is suspended")
	b.shows(url + "/#/jobs/training")

	b.Edit(sleeper, func() { sleeper.Spec.Suspend = nil })
	b.shows("This Ray cluster has not started") // The page reloads by itself.
	b.screenshot("not-started")
	runHead(b.Env, sleeper)
	b.shows("loss is falling")

	// A session outlasts every replica.
	b.replicas.Store(&[]*harness.Proxy{runProxy(b.Env, platform.Config, sharedProxy(b.Env))})
	for _, proxy := range b.proxies {
		proxy.Kill()
	}
	b.open(url + "/#/jobs")
	b.shows("SUCCEEDED")

	// The home page has no cookie of this session yet.
	b.open(b.policy.Status.HomeURL + "/.rayguard/sign-out")
	b.shows("Sign out?")
	b.click("button")
	b.shows("ray-sign-in-")
	b.shows("Sign out?")
	b.click("button")
	b.shows(b.issuer + "/session/end")
	b.open(url)
	b.logInAs("carol")
	b.bannerShows("carol@example.com")

	b.signOutByBanner()
	b.provider.Kill()
	b.replicas.Store(&[]*harness.Proxy{runProxy(b.Env, platform.Config, sharedProxy(b.Env))})
	b.open(url)
	b.shows("Sign-in is unavailable")
	b.shows("Try again")
	b.screenshot("provider-down")
}

// A browser that restores its tabs has them all at the provider before any has come back.
func TestTabsThatSignedInTogetherSignOutTogether(t *testing.T) {
	s := testenv.New(t, platform.Client)
	s.Policy()
	_, api := startOAuth(s)
	_, first := onRay(s, "first")
	_, second := onRay(s, "second")
	proxy := runProxy(s, api.Config, sharedProxy(s))
	jar, err := cookiejar.New(nil)
	s.Must(err)
	visit := func(method, address string) string {
		request, err := http.NewRequestWithContext(s.Ctx(), method, address, nil)
		s.Must(err)
		request.Header.Set("Sec-Fetch-Site", "same-origin")
		for _, cookie := range jar.Cookies(request.URL) {
			request.AddCookie(cookie)
		}
		answer, err := harness.Send(proxy.HTTP, request)
		s.Must(err)
		cookies := (&http.Response{Header: answer.Header}).Cookies()
		if request.URL.Path == proxyconfig.CallbackPath && strings.HasPrefix(request.Host, "ray-sign-in-") {
			cookies = nil // The other tab's request has left already.
		}
		jar.SetCookies(request.URL, cookies)
		return answer.Header.Get("Location")
	}
	provider := &http.Client{CheckRedirect: proxy.HTTP.CheckRedirect, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	for _, site := range []string{first, second} {
		answer, err := harness.Fetch(s.Ctx(), provider, http.MethodPost, visit("GET", visit("GET", site+"/.rayguard/sign-in"))+"&user=erin", "", "")
		s.Must(err)
		visit("GET", visit("GET", answer.Header.Get("Location")))
	}
	sessions := func(want int) {
		s.Eventually(func() error {
			var stored v1alpha1.RayGuardSessionList
			err := s.Client.List(s.Ctx(), &stored, client.MatchingLabels{names.LabelProxy: names.Policy(s.Namespace).Proxy()})
			return errors.Join(err, testenv.Expect("sessions", len(stored.Items), want))
		})
	}
	sessions(2)
	visit("POST", second+"/.rayguard/sign-out")
	sessions(0)
}

func TestDoctorFollowsASignInToTheProvider(t *testing.T) {
	b := newOIDCScene(t)
	diagnose := func(proxy *harness.Proxy) string {
		router, certificate, err := platform.ServeTLS(&httputil.ReverseProxy{Transport: proxy.HTTP.Transport, Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "https", r.In.Host
		}}, "*."+harness.IngressDomain)
		b.Must(err)
		providersCA := testenv.GetIn[corev1.ConfigMap](b.Env, harness.OperatorNamespace, b.Namespace).Data["ca.crt"]
		cas := filepath.Join(t.TempDir(), "ca.crt")
		b.Must(os.WriteFile(cas, append(certificate.CA.CertPEM, providersCA...), 0o600))
		admin := harness.Plugin{Kubeconfig: platform.Kubeconfig, Namespace: b.Namespace, Dir: t.TempDir(), Env: []string{platform.ResolveTo(router.Listener.Addr().String())}}
		return admin.Run(t.Context(), "doctor", "--dashboard-ca="+cas).Stdout
	}
	assert.Check(t, is.Regexp(`(?s)PASS  address.*PASS  sign-in-provider.*PASS  sign-in-redirect`, diagnose(b.proxies[0])))

	b.EditPolicy(b.policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Exposure.DashboardPort = 8443 })
	assert.Check(t, is.Regexp(`FAIL  sign-in-redirect.*\n.*Register https://\S+:8443/`, diagnose(runProxy(b.Env, platform.Config, sharedProxy(b.Env)))))

	b.provider.Stop()
	assert.Check(t, is.Contains(diagnose(runProxy(b.Env, platform.Config, sharedProxy(b.Env))), "FAIL  sign-in-provider"))
}
