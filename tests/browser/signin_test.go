//go:build browser

package browser

import (
	"encoding/json"
	"fmt"
	"net/http"
	neturl "net/url"
	"slices"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"

	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func runProxy(s *testenv.Env, api *rest.Config, deployment *appsv1.Deployment, edits ...harness.ProxyEdit) *harness.Proxy {
	s.T.Helper()
	proxy, err := platform.RunProxy(s.Ctx(), api, deployment, edits...)
	s.Must(err)
	s.T.Cleanup(proxy.Stop)
	return proxy
}

func sharedProxy(s *testenv.Env) *appsv1.Deployment {
	return testenv.GetIn[appsv1.Deployment](s, harness.OperatorNamespace, names.Policy(s.Namespace).Proxy())
}

// runHead starts a head whose ports lead to the same ones at 127.0.0.1.
func runHead(s *testenv.Env, cluster *rayv1.RayCluster) {
	s.T.Helper()
	s.KeepToken(cluster, rayToken)
	head := fixture.Pod(cluster, names.NodeHead, cluster.Name+"-head")
	s.Create(head)
	_, _, err := platform.RunHead(s.T.Context(), head)
	s.Must(err)
}

// onRay makes a cluster whose head, to a Shared proxy, is the local Ray.
func onRay(s *testenv.Env, name string, edits ...fixture.Edit) (*rayv1.RayCluster, string) {
	cluster := s.Cluster(name, slices.Insert(edits, 0, fixture.Param("dashboard-port", fmt.Sprint(ray.DashboardPort)))...)
	runHead(s, cluster)
	return cluster, s.Access(cluster).Status.DashboardURL
}

func (b *tab) logIn(user string) {
	b.T.Helper()
	b.shows("Log in")
	b.eval(`document.forms[0].user.value = %q, setTimeout(() => document.querySelector("button").click()), ""`, user)
}

func (b *tab) openLogStream(dashboard string) string {
	b.T.Helper()
	return b.eval(`new Promise(done => { const s = new WebSocket("wss%s/api/jobs/training/logs/tail"); s.onopen = () => done("open"); s.onerror = () => done("refused") })`,
		strings.TrimPrefix(dashboard, "https"))
}

func (b *tab) cannotLearnOrStartAnything() {
	b.T.Helper()
	direct, err := harness.Fetch(b.Ctx(), http.DefaultClient, http.MethodGet, "http://"+harness.Loopback(ray.DashboardPort)+"/nodes?view=summary", rayToken, "")
	b.Must(err)
	assert.Assert(b.T, is.Contains(direct.Body, redisPassword))
	node := b.eval(`fetch("/nodes?view=summary").then(r => r.json()).then(j => j.data.summary[0].raylet.nodeId)`)
	paths := []string{"/nodes?view=summary", "/nodes/" + node, "/logical/actors", "/api/v0/nodes?detail=1", "/api/v0/workers?detail=1", "/api/v0/logs?node_id=" + node}
	logFile := "/api/v0/logs/file?lines=10000&node_id=" + node + "&filename="
	for file := range strings.FieldsSeq(b.eval(`fetch("/api/v0/logs?node_id=%s").then(r => r.json()).then(j => Object.values(j.data.result).flat().join(" "))`, node)) {
		// Ray answers 500 for a file that is empty.
		assert.Check(b.T, !strings.Contains(b.fetch("GET", logFile+file), redisPassword), file)
	}
	assert.Check(b.T, is.Contains(b.fetch("GET", logFile+"runtime_env_agent.log"), "200 This log is hidden"))
	for _, path := range append(paths, logFile+"job-driver-training.log", "/api/prometheus/sd", "/api/component_activities") {
		answer := b.fetch("GET", path)
		assert.Check(b.T, strings.HasPrefix(answer, "200 ") && !strings.Contains(answer, redisPassword), "%s: %.100s", path, answer)
	}
	assert.Check(b.T, strings.HasPrefix(b.fetch("GET", "/api/v0/logs?node_id="+node+"&glob=../*"), "403 "))
	assert.Check(b.T, strings.HasPrefix(b.fetch("GET", "/api/data/datasets/01000000"), "200 "))
	assert.Check(b.T, !strings.Contains(b.fetch("GET", "/logical/actors"), "StatsActor"))
	assert.Check(b.T, is.Contains(b.eval(`fetch("/", {headers: {"Service-Worker": "script"}}).then(r => r.text())`), "Service workers are not allowed"))
}

// cannotReadRuntimeEnv first shows that Ray itself has the value on most of these routes.
func (b *tab) cannotReadRuntimeEnv() {
	b.T.Helper()
	revealing := 0
	for path := range strings.FieldsSeq(`/api/jobs/ /api/jobs/training /api/v0/jobs?detail=1 /api/v0/runtime_envs?detail=1 /api/v0/actors?detail=1
		/api/v0/tasks?detail=1&exclude_driver=0 /api/v0/workers?detail=1 /api/v0/cluster_events /logical/actors /nodes?view=summary /events`) {
		direct, err := harness.Fetch(b.Ctx(), http.DefaultClient, http.MethodGet, "http://"+harness.Loopback(ray.DashboardPort)+path, rayToken, "")
		if b.Must(err); strings.Contains(direct.Body, apiKey) {
			revealing++
		}
		status, body, _ := strings.Cut(b.fetch("GET", path), " ")
		assert.Check(b.T, status == "200" && json.Valid([]byte(body)) && !strings.Contains(body, apiKey), "%s: %s %.300s", path, status, body)
	}
	assert.Check(b.T, revealing >= 4, "only %d routes have the value", revealing)
}

// implicitFlow follows a link that a tenant made for client, and returns where the browser ends up.
func (b *tab) implicitFlow(oauth *oauthServer, client, redirect, shows string) string {
	b.T.Helper()
	b.open(oauth.url + "/authorize?" + neturl.Values{"client_id": {client}, "response_type": {"token"}, "redirect_uri": {redirect}}.Encode())
	b.shows(shows)
	return b.eval("location.href")
}

func TestOpenShiftViewerLooksButCannotAct(t *testing.T) {
	s := testenv.New(t, platform.Client)
	s.Policy(fixture.Dedicated, fixture.PlainDashboard)
	cluster, url := onRay(s, "demo")
	oauth, api := startOAuth(s)
	proxy := runProxy(s, api.Config, testenv.Get[appsv1.Deployment](s, names.Of(cluster).Proxy()), harness.Upstream(harness.Loopback(ray.DashboardPort)))
	viewing := harness.Binding(s.Namespace, "rayguard-dashboard-viewer", rbacv1.Subject{Kind: "User", Name: "alice"})
	s.Create(viewing)
	b := newTab(s, proxy)

	b.open(url + "/#/jobs/training")
	b.logIn("alice")
	b.shows(url + "/#/jobs/training")
	b.shows("loss is falling")
	b.screenshot("job")
	for page, text := range map[string]string{
		"overview": "Recent jobs", "jobs": "SUCCEEDED", "cluster": "ALIVE", "actors": "JobSupervisor", "serve": "Serve", "metrics": "Prometheus", "logs": "Select a node",
	} {
		b.open(url + "/#/" + page)
		b.shows(text)
	}
	for path := range b.refused.Range {
		t.Errorf("the dashboard's pages need %s, which a viewer may not read", path)
	}
	assert.Equal(t, b.eval("document.cookie"), "")
	assert.Equal(t, b.openLogStream(url), "open")
	b.cannotLearnOrStartAnything()
	b.cannotReadRuntimeEnv()

	for _, action := range []string{"POST /api/jobs/", "POST /api/jobs/training/stop", "DELETE /api/jobs/training", "GET /worker/cpu_profile?pid=1"} {
		method, path, _ := strings.Cut(action, " ")
		assert.Check(t, is.Regexp(`(?s)^403 .*You are alice.*verbs: \[create\]`, b.fetch(method, path)), action)
	}
	b.open(url + "/worker/traceback")
	b.shows("You do not have access")
	b.screenshot("403")

	// The session's token keeps its scopes when someone brings it as a bearer token.
	for token := range oauth.tokens.Range {
		answer, err := harness.Fetch(s.Ctx(), proxy.HTTP, http.MethodGet, url, token.(string), "")
		s.Must(err)
		assert.Equal(t, answer.Status, http.StatusForbidden)
		assert.Assert(t, !strings.Contains(proxy.Log(), token.(string)))
	}
	answer, err := harness.Fetch(s.Ctx(), proxy.HTTP, http.MethodGet, url, "", "")
	s.Must(err)
	assert.Equal(t, answer.Status, http.StatusUnauthorized)

	b.open(url + "/#/jobs")
	b.shows("SUCCEEDED")
	b.bannerShows("alice")
	s.Delete(viewing)
	b.bannerShows("You no longer have access")
	b.screenshot("banner-refused")
	b.open(url)
	b.shows("You are alice, and may not look at")
	b.eval(`setTimeout(() => document.querySelector("button").click()), ""`)
	b.shows("You are signed out")
	b.screenshot("signed-out")
	b.open(url + "/.rayguard/callback?state=forged")
	b.shows("Sign-in failed")
	b.screenshot("401")
	b.open(url)
	b.logIn("<b>mallory</b>")
	b.shows("You are <b>mallory</b>")
	b.open(url + "/.rayguard/callback?state=forged")
	b.shows("You are signed in")
}

func TestOpenShiftThroughTheSharedProxy(t *testing.T) {
	s := testenv.New(t, platform.Client)
	s.Policy()
	_, url := onRay(s, "demo")
	_, neighbour := onRay(s, "neighbour")
	oauth, api := startOAuth(s)
	s.Create(harness.Binding(s.Namespace, "rayguard-dashboard-user", rbacv1.Subject{Kind: "User", Name: "bob"}))
	proxy := runProxy(s, api.Config, sharedProxy(s))
	b := newTab(s, proxy)
	b.open(url + "/#/jobs")
	b.logIn("bob")
	b.shows("SUCCEEDED")
	const action = "/api/packages/gcs/absent.zip"
	assert.Equal(t, b.fetch("GET", action)[:3], "404")

	// The neighbour's page is on the same site, so the browser sends the cookie along.
	b.open(neighbour + "/#/jobs")
	b.shows("SUCCEEDED")
	b.eval(`fetch(%q, {credentials: "include", mode: "no-cors"}).catch(() => {}).then(() => "")`, url+action)
	assert.Equal(t, b.openLogStream(url), "refused")
	b.eval(`fetch(%q, {credentials: "include", mode: "no-cors"}).catch(() => {}).then(() => "")`, url+"/api/jobs/")
	b.eval(`new Promise(done => document.body.append(Object.assign(document.createElement("iframe"), {src: %q, onload: () => done("")})))`, url+"/api/version")
	assert.Check(t, strings.Count(proxy.Log(), `"result":"cross_origin"`) == 4, proxy.Log())
	b.open(url + "/api/jobs/") // A link from another page still works.
	b.shows("SUCCEEDED")

	// A tenant can get a state for its own host, and ask OpenShift for a token in the fragment.
	started, err := harness.Fetch(s.Ctx(), proxy.HTTP, http.MethodGet, neighbour+"/.rayguard/sign-in", "", "")
	s.Must(err)
	started, err = harness.Fetch(s.Ctx(), proxy.HTTP, http.MethodGet, started.Header.Get("Location"), "", "")
	s.Must(err)
	authorize, err := neturl.Parse(started.Header.Get("Location"))
	s.Must(err)
	client, callback, state := authorize.Query().Get("client_id"), authorize.Query().Get("redirect_uri"), "?state="+authorize.Query().Get("state")
	for query, shows := range map[string]string{state: "Sign-in failed", state + "&code=any": "You are signed in"} {
		ended := b.implicitFlow(oauth, client, callback+query, shows)
		assert.Check(t, !strings.Contains(ended, "access_token") && strings.HasPrefix(ended, neighbour) == (query != state), ended)
	}
	b.implicitFlow(oauth, client, strings.TrimSuffix(callback, "callback")+"other", "the redirect URI is not on")
}
