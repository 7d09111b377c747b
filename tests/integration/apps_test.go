package integration

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/keymaker"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

const appRole = "rayguard-app-user"

// application shows what reached it, and tries what it should not. /events sends one event and then waits for its caller to leave.
func application(t *testing.T, name string) int32 {
	server, port := harness.ServeApp(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/events":
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, "data: first\n\n")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case "/socket":
			if conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"chat"}}); err == nil {
				_, _, _ = conn.Read(r.Context())
			}
		case "/old":
			http.Redirect(w, r, "https://"+r.Host+"/new?a=b", http.StatusFound)
		default:
			w.Header()["Set-Cookie"] = []string{"own=1; Domain=" + fixture.Domain, "__Host-rayguard-session-0=planted; Secure; Path=/"}
			w.Header().Set("Clear-Site-Data", `"cookies"`)
			w.Header().Set("X-Model", name)
			body, _ := io.ReadAll(r.Body)
			_, _ = fmt.Fprintf(w, "%s: %s %s %s\n", name, r.Method, r.RequestURI, body)
			_ = r.Header.Write(w)
		}
	}))
	t.Cleanup(server.Close)
	return port
}

func runningHead(s *testenv.Env, p *platform, cluster *rayv1.RayCluster) {
	s.T.Helper()
	s.Access(cluster)
	p.runHead(s, cluster, cluster.Name+"-head")
}

func appsOf(s *testenv.Env, cluster client.Object, count int) (status v1alpha1.RayAccessStatus) {
	s.T.Helper()
	s.Eventually(func() error {
		status = s.Access(cluster).Status
		return testenv.Expect("published ports", len(status.Apps), count)
	})
	return status
}

func TestPublishedPort(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	policy, port := s.Policy(fixture.Ingress, fixture.Dedicated), application(t, "model")
	cluster := s.Cluster("demo", fixture.HeadPorts(corev1.ContainerPort{Name: "serve", ContainerPort: port}, corev1.ContainerPort{Name: "dashboard", ContainerPort: 8265}),
		fixture.Annotation(rayspec.AnnotationPublish, "serve"))
	assert.Equal(t, s.Access(cluster).Status.Findings[0].Reason, v1alpha1.FindingNeedsSharedProxy)
	s.EditPolicy(policy, fixture.Shared)
	setAvailable(s, sharedProxyOf(s), 1)
	runningHead(s, p, cluster)
	status, proxy := appsOf(s, cluster, 1), p.proxyFor(s, echoHead{}, true)
	app, board, token := caller{s, proxy, status.Apps[0].URL}, caller{s, proxy, status.DashboardURL}, s.User("caller", appRole)

	t.Run("its right runs no code", func(t *testing.T) {
		app.gets(200, "POST", "/", token)
		app.gets(401, "GET", "/", "")
		assert.Check(t, is.Regexp(`(?s)rayclusters/apps.*verbs: \[create\]`, app.gets(403, "GET", "/", s.User("viewer", viewerRole)).Body))
		app.gets(403, "GET", "/", p.env(t).User("tenant", appRole))
		board.gets(403, "GET", "/", token)
		board.gets(403, "GET", proxyconfig.TunnelPath, token)
		app.gets(404, "GET", proxyconfig.TunnelPath, token)
		board.gets(404, "GET", proxyconfig.AppsPrefix+"dashboard/api/jobs/", token)
		assert.Check(t, is.Contains(board.gets(200, "GET", proxyconfig.AppsPrefix+"serve"+proxyconfig.TunnelPath, token).Body, "model: GET "+proxyconfig.TunnelPath))
		assert.Check(t, strings.Count(proxy.Log(), `"result":"allowed"`) == 1 && strings.Contains(proxy.Log(), `"app":"serve"`), proxy.Log())
	})

	t.Run("only the proxy is admitted", func(t *testing.T) {
		rules := openPorts(s, cluster)()
		assert.Check(t, strings.Contains(rules, fmt.Sprint("1 source: ", port)) && !strings.Contains(rules, "0 source"), rules)
	})

	t.Run("headers and cookies", func(t *testing.T) {
		answer := app.do("PUT", "/a%2Fb?x=1;y=2", token, "X-Forwarded-User", "forged", "X_forwarded_groups", "forged", "X-Remote-User", "forged", "X-Api-Key", token,
			"Connection", "X-Forwarded-User, Upgrade", "Upgrade", "forged-h2c", "X-Own", "kept", "Cookie", "own=1; __Host-rayguard-session-0=forged")
		assert.Check(t, !strings.Contains(answer.Body, "forged") && !strings.Contains(answer.Body, token), answer.Body)
		assert.Check(t, is.Regexp(`(?s)PUT /a%2Fb\?x=1;y=2.*Cookie: own=1\r.*Groups: system:serviceaccounts,.*User: system:serviceaccount:[^:]+:caller\r.*X-Own: kept`, answer.Body))
		assert.Equal(t, fmt.Sprint(answer.Header["Set-Cookie"], answer.Header["Clear-Site-Data"], answer.Header["X-Model"]), "[own=1] [] [model]")
	})

	t.Run("a connector's Authorization never reaches it", func(t *testing.T) {
		keysWork(s)
		secret, err := keymaker.Create(s.Ctx(), s.Client, clusterKey(s, "local", "demo", v1alpha1.KeyApp))
		s.Must(err)
		app.gets(200, "GET", "/", secret)
		assert.Check(t, is.Contains(app.do("GET", "/", "the-apps-own", "X-Api-Key", secret).Body, "Bearer the-apps-own"))
		// This is what a connector sends if it lets a local caller's key through.
		answer := board.do("GET", proxyconfig.AppsPrefix+"serve/", token, "X-Api-Key", secret)
		assert.Check(t, answer.Status == http.StatusOK && !strings.Contains(answer.Body, token), answer.Body)
	})

	t.Run("streams", func(t *testing.T) {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, app.url+"/events", strings.NewReader("prompt"))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := proxy.HTTP.Do(request)
		assert.NilError(t, err)
		defer response.Body.Close()
		line, _ := bufio.NewReader(response.Body).ReadString('\n')
		assert.Equal(t, line, "data: first\n")
		conn, _, err := websocket.Dial(t.Context(), app.url+"/socket", //nolint:bodyclose // Dial owns it.
			&websocket.DialOptions{HTTPClient: proxy.HTTP, HTTPHeader: request.Header, Subprotocols: []string{"chat"}})
		assert.NilError(t, err)
		assert.Equal(t, conn.Subprotocol(), "chat")
		assert.NilError(t, conn.CloseNow())
	})

	t.Run("the connector", func(t *testing.T) {
		sidecar := jobAPI(s, p.sidecar(s, proxy, "caller", "demo"))
		assert.Check(t, is.Contains(sidecar.gets(200, "GET", proxyconfig.AppsPrefix+"serve/old", "").Body, "model: GET /new?a=b"))
		user := p.pluginAs(t, s, appRole)
		var caFlag string
		user.Env, caFlag = router(s, p, proxy)
		user.gets(3, "App serve +"+app.url, "status", "demo")
		user.gets(0, "http://127.0.0.1:.*/.rayguard/apps\n", "exec", "demo", caFlag, "--", "printenv", names.EnvApps)
		user.gets(1, "publishes serve, not .typo", "dashboard", "demo", caFlag, "--app=typo")
		local := harness.FreePort()
		running, err := user.Start("dashboard", "demo", caFlag, "--app=serve", "--no-browser", fmt.Sprint("--port=", local))
		s.Must(err)
		defer running.Stop()
		s.Eventually(func() error {
			answer, err := harness.Fetch(s.Ctx(), http.DefaultClient, http.MethodGet, "http://"+harness.Loopback(local)+"/old", "", "")
			return errors.Join(err, testenv.Expect(answer.Body, strings.HasPrefix(answer.Body, "model: GET /new?a=b"), true))
		})
	})

	publish := func(ports string) error {
		return harness.Edit(s.Ctx(), s.Client, cluster, func() { cluster.Annotations[rayspec.AnnotationPublish] = ports })
	}
	assert.ErrorContains(t, publish("serve, dashboard"), "runs code")
	s.Must(publish(""))
	appsOf(s, cluster, 0)
	app.gets(421, "GET", "/", token)
}

func TestOwnersAddressesFollowItsClusters(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	policy := s.Policy(fixture.Ingress, onAnyKubeRay)
	proxy, service, token := p.proxyFor(s, echoHead{}, true), servedBy(s, "first"), s.User("user", userRole, appRole)
	s.Edit(service, func() { service.Annotations = map[string]string{rayspec.AnnotationPublish: "serve"} })
	start := func(name string) v1alpha1.RayAccessStatus {
		cluster := s.Cluster(name, fixture.HeadPorts(corev1.ContainerPort{Name: "serve", ContainerPort: application(t, name)}), func(c *rayv1.RayCluster) {
			c.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(service, rayv1.GroupVersion.WithKind("RayService"))}
		})
		runningHead(s, p, cluster)
		status := appsOf(s, cluster, 1)
		caller{s, proxy, status.DashboardURL}.gets(200, "GET", proxyconfig.AppsPrefix+"serve/", token)
		return status
	}
	activate := func(active, pending string) {
		s.EditStatus(service, func() {
			service.Status.ActiveServiceStatus.RayClusterName, service.Status.PendingServiceStatus.RayClusterName = active, pending
		})
	}
	first := start("first")
	activate("first", "second")
	second, app := start("second"), caller{s, proxy, first.Apps[0].URL}
	assert.Assert(t, first.StableURL != "" && first.StableURL == second.StableURL && app.url == second.Apps[0].URL)
	assert.Equal(t, app.gets(200, "GET", "/", token).Header.Get("X-Model"), "first")
	activate("second", "")
	s.Eventually(func() error {
		answer := app.do("GET", "/", token)
		assert.Equal(t, answer.Status, http.StatusOK, answer.Body)
		return testenv.Expect("the cluster that answers", answer.Header.Get("X-Model"), "second")
	})

	job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "train"}, Spec: rayv1.RayJobSpec{RayClusterSpec: &fixture.Cluster("", "").Spec}}
	s.Create(job)
	s.PolicyIs(policy, ready, "")
	link := caller{s, proxy, caller{s, proxy, policy.Status.HomeURL}.gets(302, "GET", "/go/"+s.Namespace+"/RayJob/train", token).Header.Get("Location")}
	link.gets(503, "GET", "", token)
	s.EditStatus(job, func() {
		job.Status.JobDeploymentStatus, job.Status.JobStatus = rayv1.JobDeploymentStatusComplete, rayv1.JobStatusSucceeded
	})
	assert.Check(t, is.Regexp(`(?s)has ended.*Succeeded.*kubectl logs job/train -n `, link.gets(410, "GET", "", token).Body))
	link.gets(403, "GET", "", s.User("stranger"))

	p.settle(t, 0)
	requests := p.apiProxy.Mark()
	s.EditStatus(service, func() { service.Status.NumServeEndpoints = 3 })
	p.settle(t, 0)
	// The Shared proxy of an earlier test may be leaving meanwhile.
	assert.Check(t, is.Len(slices.DeleteFunc(about(requests()), func(r harness.Request) bool { return r.Method != http.MethodPut && r.Method != http.MethodPost }), 0))
	s.Delete(job)
	link.gets(421, "GET", "", token)
	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Dashboard.Proxy = v1alpha1.ProxyDedicated })
	for _, name := range []string{"first", "second"} {
		setAvailable(s, proxyOf(s, fixture.Cluster(s.Namespace, name)), 1)
	}
	s.Eventually(func() error {
		return testenv.Expect("what is left", census(labelled(s, map[string]string{names.LabelProxy: names.Policy(s.Namespace).Proxy()})), "")
	})
}

func TestHomePageShowsOnlyWhatTheCallerMayOpen(t *testing.T) {
	p := plain(t)
	s, tenant := p.env(t), p.env(t)
	policy := s.Policy(fixture.Ingress, func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.NamespaceSelector = metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: []string{s.Namespace, tenant.Namespace}},
		}}
	})
	for i := range 8 {
		s.Access(s.Cluster(fmt.Sprint("mine-", i)))
		tenant.Access(tenant.Cluster(fmt.Sprint("theirs-", i)))
	}
	front, err := p.NewAPIProxy()
	s.Must(err)
	proxy, err := p.RunProxy(s.Ctx(), front.Config, sharedProxyOf(s))
	s.Must(err)
	defer proxy.Stop()
	s.PolicyIs(policy, ready, "")
	home, token := caller{s, proxy, policy.Status.HomeURL}, s.User("viewer", viewerRole)
	home.gets(401, "GET", "/", "")
	eventuallyMatches(s, "8 that you may open", func() string { return home.do("GET", "/", token).Body })
	for range 30 { // Open tabs do not use up the visits.
		assert.Equal(t, home.do("HEAD", "/", token).Status, 200)
	}
	requests := front.Mark()
	page := home.gets(200, "GET", "/", s.User("stranger")).Body
	assert.Check(t, strings.Contains(page, "nothing for you to open") && !strings.Contains(page, "mine-") && !strings.Contains(page, tenant.Namespace))
	assert.Check(t, len(about(requests())) <= 4, "at most two reviews for each namespace of eight clusters: %v", requests())

	page = home.gets(200, "GET", "/?q="+url.QueryEscape("<b>"), token).Body
	assert.Check(t, strings.Contains(page, "Nothing matches") && strings.Contains(page, "“&lt;b&gt;”"), page)
	refusal := func(name string) string {
		return strings.ReplaceAll(home.gets(403, "GET", "/go/"+tenant.Namespace+"/raycluster/"+name, token).Body, name, "")
	}
	assert.Equal(t, refusal("theirs-1"), refusal("absent"))
	home.gets(404, "GET", "/go/"+s.Namespace+"/raycluster/absent", token)
	home.gets(404, "GET", "/go/"+s.Namespace+"/pod/mine-1", token)

	role := &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: tenant.Namespace, Name: "one"}, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"ray.io"}, Resources: []string{"rayclusters/dashboard"}, ResourceNames: []string{"theirs-3"}, Verbs: []string{"get", "create"}},
	}}
	binding := harness.Binding(tenant.Namespace, role.Name, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: s.Namespace, Name: "viewer"})
	binding.RoleRef.Kind = "Role"
	s.Create(role, binding)
	eventuallyMatches(s, `(?s)>1 that you may open.*theirs-3.*You may view and run code`, func() string { return home.do("GET", "/?q=THEIRS", token).Body })
}
