//go:build browser

package browser

import (
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func (b *tab) endAllSessions() {
	b.T.Helper()
	b.Must(b.Client.DeleteAllOf(b.Ctx(), &v1alpha1.RayGuardSession{}, client.InNamespace(harness.OperatorNamespace),
		client.MatchingLabels{names.LabelProxy: names.Policy(b.Namespace).Proxy()}))
}

func (b *tab) doesNotShow(text string) {
	b.T.Helper()
	assert.Check(b.T, !strings.Contains(b.eval("document.body.innerText"), text), text)
}

func TestHomePageGoesWithItsSession(t *testing.T) {
	s := testenv.New(t, platform.Client)
	policy := s.Policy()
	_, url := onRay(s, "confidential")
	s.Create(harness.Binding(s.Namespace, "rayguard-dashboard-viewer", rbacv1.Subject{Kind: "User", Name: "alice"}))
	_, api := startOAuth(s)
	b := newTab(s, runProxy(s, api.Config, sharedProxy(s)))

	b.open(policy.Status.HomeURL)
	b.logIn("alice")
	b.shows("confidential")
	b.endAllSessions()
	b.shows("Your session has ended")
	b.doesNotShow("confidential")
	b.doesNotShow("alice")
	b.screenshot("home-ended")

	// The next person signs in on another page, and goes back.
	b.click("main a")
	b.logIn("alice")
	b.shows("confidential")
	before := b.eval("String(history.length)")
	b.open(url)
	b.bannerShows("alice")
	b.endAllSessions()
	b.bannerShows("Your session has ended")
	b.open(url)
	b.logIn("bob")
	b.shows("You are bob")
	b.eval(`setTimeout(() => history.go(%s - history.length)), ""`, before)
	b.shows("Signed in as bob")
	b.doesNotShow("confidential")
}

func TestViewerIsToldWhyALogIsHidden(t *testing.T) {
	b := newOIDCScene(t)
	_, url := onRay(b.Env, "demo")
	b.open(url + "/#/jobs")
	b.logInAs("carol")
	b.shows("SUCCEEDED")

	node := b.eval(`fetch("/nodes?view=summary").then(r => r.json()).then(j => j.data.summary[0].raylet.nodeId)`)
	b.open(url + "/#/logs/viewer?nodeId=" + node + "&fileName=runtime_env_agent.log")
	b.shows("This log is hidden")
	b.doesNotShow("Failed to load")
	b.screenshot("log-hidden")
}

func TestBannerTellsAnOutageFromALostRight(t *testing.T) {
	s := testenv.New(t, platform.Client)
	s.Policy()
	_, url := onRay(s, "demo")
	viewing := func() *rbacv1.RoleBinding {
		return harness.Binding(s.Namespace, "rayguard-dashboard-viewer", rbacv1.Subject{Kind: "User", Name: "alice"})
	}
	s.Create(viewing())
	_, api := startOAuth(s)
	b := newTab(s, runProxy(s, api.Config, sharedProxy(s)))
	b.open(url + "/#/jobs")
	b.logIn("alice")
	b.shows("SUCCEEDED")

	b.offline.Store(true)
	b.bannerShows("Check your network")
	b.screenshot("banner-offline")
	b.offline.Store(false)

	s.Delete(viewing())
	b.bannerShows("You no longer have access")
	s.Create(viewing())
	b.bannerShows("You have access again")
	b.screenshot("banner-back")
	b.eval(`window.leaving = true, document.querySelector("rayguard-banner").shadowRoot.getElementById("reload").click(), ""`)
	b.shows("SUCCEEDED")
}

func TestWaitingPageLeavesTheFocusAlone(t *testing.T) {
	b := newOIDCScene(t)
	b.open(b.Access(b.Cluster("new")).Status.DashboardURL)
	b.logInAs("carol")
	b.shows("This Ray cluster has not started")

	b.eval(`window.focused = document.querySelector("a, button"), focused.focus(), ""`)
	b.Eventually(func() error {
		asked := b.eval(`String(performance.getEntriesByType("resource").filter(entry => entry.initiatorType === "fetch").length >= 2)`)
		return testenv.Expect("it has asked twice", asked, "true")
	})
	assert.Equal(t, b.eval("String(document.activeElement === window.focused)"), "true")
}

func TestRefusedAccountCanBeChanged(t *testing.T) {
	b := newOIDCScene(t)
	_, url := onRay(b.Env, "demo")

	b.open(url + "/#/jobs")
	b.logInAs("system:root")
	b.shows("Sign-in failed")
	b.screenshot("account-refused")
	b.click("#next")
	b.logInAs("carol")
	b.bannerShows("carol@example.com")
}

func TestLinkThatIsRefusedOrUncoveredLeadsOn(t *testing.T) {
	s, uncovered := testenv.New(t, platform.Client), testenv.New(t, platform.Client)
	home := s.Policy().Status.HomeURL
	uncovered.Create(&rayv1.RayJob{
		ObjectMeta: metav1.ObjectMeta{Namespace: uncovered.Namespace, Name: "train"},
		Spec:       rayv1.RayJobSpec{RayClusterSpec: &fixture.Cluster("", "").Spec},
	})
	uncovered.Create(harness.Binding(uncovered.Namespace, "rayguard-dashboard-viewer", rbacv1.Subject{Kind: "User", Name: "alice"}))
	_, api := startOAuth(s)
	b := newTab(s, runProxy(s, api.Config, sharedProxy(s)))

	b.open(home + "/go/" + s.Namespace + "/raycluster/demo")
	b.logIn("alice")
	b.shows("You do not have access")
	b.screenshot("link-403")
	b.click(`a[href="/"]`)
	b.shows("Signed in as alice")

	b.open(home + "/go/" + uncovered.Namespace + "/rayjob/train")
	b.shows("no RayGuardPolicy that uses this proxy covers the namespace")
	b.screenshot("job-uncovered")
}
