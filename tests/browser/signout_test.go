//go:build browser

package browser

import (
	"net/http"
	"strings"
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// signOutByBanner stops where the provider asks whether to sign out there too.
func (b oidcScene) signOutByBanner() {
	b.T.Helper()
	b.eval(`window.leaving = true, document.querySelector("rayguard-banner").shadowRoot.querySelector("form button").click(), ""`)
	b.shows(b.issuer + "/session/end")
	b.shows("sign-out")
}

func TestNextPersonIsNotTheOneWhoSignedOut(t *testing.T) {
	b := newOIDCScene(t)
	_, url := onRay(b.Env, "demo")
	isAskedToLogIn := func(user string) {
		b.open(url + "/#/jobs")
		b.shows("Sign-in")
		b.expired.Store(false)
		b.logInAs(user)
		b.bannerShows(user + "@example.com")
	}
	isAskedToLogIn("carol")

	// She leaves the provider's session open, and eight hours pass.
	b.signOutByBanner()
	assert.Check(t, is.Contains(b.eval("location.search"), "id_token_hint="))
	b.expired.Store(true)
	isAskedToLogIn("dave")

	// His session has expired before he signs out.
	b.expired.Store(true)
	b.signOutByBanner()
	isAskedToLogIn("erin")

	b.signOutByBanner()
	b.click(`button[name="logout"]`)
	b.shows("Sign-out Success")
	assert.Check(t, is.Contains(b.provider.Log(), "ended a session of ray"))
}

func TestOpenShiftsOwnSignOutIsLinked(t *testing.T) {
	s := testenv.New(t, platform.Client)
	const singleSignOut = "https://sso.example/logout?a=b"
	console := &configv1.Console{ObjectMeta: metav1.ObjectMeta{Name: "cluster"}}
	console.Spec.Authentication.LogoutRedirect = singleSignOut
	s.Create(console)
	defer s.Delete(console)
	s.Policy()
	s.Eventually(func() error {
		arguments := strings.Join(sharedProxy(s).Spec.Template.Spec.Containers[0].Args, " ")
		return testenv.Expect("the proxy knows it", strings.Contains(arguments, singleSignOut), true)
	})
	_, url := onRay(s, "demo")
	_, api := startOAuth(s)
	b := newTab(s, runProxy(s, api.Config, sharedProxy(s)))

	b.open(url)
	b.logIn("bob")
	b.shows("You are bob")
	b.click("button")
	b.shows("You are signed out")
	assert.Equal(t, b.eval(`document.querySelector("nav a").href`), singleSignOut)
}

func TestPageCannotGetItsVisitorsSession(t *testing.T) {
	b := newOIDCScene(t)
	tenant := b.hostWithQuietStream()
	b.open(tenant)
	b.logInAs("carol")
	b.shows("another front end")

	// The tenant starts a sign-in of her own, and keeps its cookie. Many cookies then make the callback a bare 431.
	started, err := harness.Fetch(b.Ctx(), b.proxies[0].HTTP, http.MethodGet, tenant+"/.rayguard/sign-in", "", "")
	b.Must(err)
	authorize := started.Header.Get("Location")
	b.eval(`for (let i = 0; i < 30; i++) document.cookie = i + "=" + "x".repeat(4000) + "; path=/.rayguard/callback"
		window.addressOf = other => { try { return other.location.href } catch { return "hidden" } }, ""`)

	framed := b.eval(`new Promise(done => document.body.append(Object.assign(document.createElement("iframe"),
		{src: %q, onload: event => done(addressOf(event.target.contentWindow))})))`, authorize)
	assert.Equal(t, framed, "hidden")
	assert.Check(t, is.Contains(b.proxies[0].Log()+b.proxies[1].Log(), "sign_in_failed"))

	b.eval(`window.popup = open(%q), ""`, authorize)
	b.Eventually(func() error {
		seen := b.eval(`popup.closed ? "cut off" : addressOf(popup)`)
		assert.Assert(t, !strings.Contains(seen, "code="), seen)
		return testenv.Expect("the popup", seen, "cut off")
	})
}
