//go:build browser

package browser

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func (b *tab) click(selector string) {
	b.T.Helper()
	b.eval(`window.leaving = true, setTimeout(() => document.querySelector(%q).click()), ""`, selector)
}

func TestHomePageLeadsToDashboardsAndTools(t *testing.T) {
	s := testenv.Named(t, platform.Client, "vision")
	policy := s.Policy(func(spec *v1alpha1.RayGuardPolicySpec) { spec.Dashboard.LogsURL = "https://logs.example/?job={name}" })
	tool, port := harness.ServeApp(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "theme", Value: "dark"})
		_, _ = fmt.Fprintf(w, "the tool sees %s with [%s]", r.Header.Get("X-Forwarded-User"), r.Header.Get("Cookie"))
	}))
	defer tool.Close()
	onPorts := []fixture.Edit{fixture.Param("dashboard-port", fmt.Sprint(ray.DashboardPort)), fixture.Annotation(rayspec.AnnotationPublish, "tensorboard"), fixture.HeadPorts(
		corev1.ContainerPort{Name: "tensorboard", ContainerPort: port})}
	start := func(name string, edits ...fixture.Edit) *rayv1.RayCluster {
		cluster := s.Cluster(name, append(edits, onPorts...)...)
		runHead(s, cluster)
		return cluster
	}
	experiments := start("experiments")
	s.Cluster("weekend-sweep", fixture.Suspended)
	spec := fixture.Cluster("", "").Spec
	job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "finetune"}, Spec: rayv1.RayJobSpec{RayClusterSpec: &spec}}
	job.Spec.Entrypoint = "python finetune.py --epochs 3"
	service := &rayv1.RayService{Spec: rayv1.RayServiceSpec{RayClusterSpec: spec}, ObjectMeta: metav1.ObjectMeta{
		Namespace: s.Namespace, Name: "captions", Annotations: map[string]string{rayspec.AnnotationPublish: "serve"},
	}}
	s.Create(job, service)
	s.EditStatus(job, func() {
		job.Status.JobDeploymentStatus, job.Status.JobStatus = rayv1.JobDeploymentStatusComplete, rayv1.JobStatusSucceeded
	})
	upgrade := func(name string) *rayv1.RayCluster {
		s.EditStatus(service, func() { service.Status.ActiveServiceStatus.RayClusterName = name })
		return start(name, func(c *rayv1.RayCluster) {
			c.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(service, rayv1.GroupVersion.WithKind("RayService"))}
		})
	}
	first := upgrade("captions-one")
	_, api := startOAuth(s)
	proxy := runProxy(s, api.Config, sharedProxy(s))
	b := newTab(s, proxy)
	s.PolicyIs(policy, v1alpha1.ConditionReady, "")
	home := policy.Status.HomeURL
	reloadUntil := func(text string) {
		s.Eventually(func() error {
			b.open(home)
			b.shows("Signed in as")
			return testenv.Expect(text, strings.Contains(b.eval("document.body.innerText"), text), true)
		})
	}

	b.open(home)
	b.logIn("data-scientist")
	b.shows("There is nothing for you to open yet")
	b.screenshot("home-empty")
	for _, role := range []string{"rayguard-dashboard-user", "rayguard-app-user"} {
		s.Create(harness.Binding(s.Namespace, role, rbacv1.Subject{Kind: "User", Name: "data-scientist"}))
	}
	reloadUntil("4 that you may open")
	reloadUntil("kubectl rayguard connect rayservice/captions -n vision")
	b.screenshot("home")

	// By keyboard alone: past the header to the search, and from there to the first link.
	b.Must(chromedp.Do(b.ctx, chromedp.KeyEvent("\t\t\t\texper\r")))
	b.shows("1 that you may open")
	b.Must(chromedp.Do(b.ctx, chromedp.KeyEvent("\t\t\t\t\t\t\t\r")))
	b.shows("Recent jobs")

	b.open(home + "/?q=tensorboard+raycluster/exper")
	b.shows("1 that you may open")
	b.open(home + "/?q=nothing")
	b.shows("Nothing matches")
	b.screenshot("home-no-match")

	s.User("pipeline", "rayguard-dashboard-user")
	for _, entrypoint := range []string{"python -c 'print(6 * 7)'", "python -c 'import imaging'"} {
		submit(s, proxy, s.Access(experiments).Status.DashboardURL, entrypoint)
	}
	s.Eventually(func() error {
		b.open(home + "/history")
		b.shows("imaging")
		return testenv.Expect("a job runs", strings.Contains(b.eval("document.body.innerText"), "Running"), false)
	})
	b.shows("No module named")
	b.screenshot("history")
	b.open(home)
	b.shows("tensorboard")
	b.click(`[aria-label="tensorboard of experiments"]`)
	b.shows("the tool sees data-scientist with []")
	assert.Equal(t, b.fetch("POST", "/"), "200 the tool sees data-scientist with [theme=dark]")
	toolURL := b.eval("location.origin")

	b.open(home + "/go/vision/rayjob/finetune")
	b.shows("This job has ended")
	b.shows("Its logs in the log store")
	b.screenshot("job-ended")
	b.open(home + "/go/vision/raycluster/weekend-sweep")
	b.shows("kubectl patch raycluster/weekend-sweep")
	b.screenshot("suspended")
	b.open(home + "/go/vision/rayjob/absent")
	b.shows("There is no such dashboard")
	b.screenshot("link-404")

	b.open(home + "/go/vision/rayservice/captions")
	b.shows("Recent jobs")
	b.eval(`fetch(%q, {method: "POST", credentials: "include", mode: "no-cors"}).catch(() => {}).then(() => "")`, toolURL)
	assert.Check(t, is.Regexp(`"result":"cross_origin".*"app":"tensorboard"`, proxy.Log()))
	upgrade("captions-two")
	s.Delete(first)
	s.Eventually(func() error { // The same session, with no new sign-in.
		b.fetch("POST", "/api/jobs/absent/stop")
		return testenv.Expect("the new cluster is reached", strings.Contains(proxy.Log(), `"user":"data-scientist","cluster":"vision/captions-two"`), true)
	})

	b.open(home)
	b.shows("Signed in as data-scientist")
	b.click("header button")
	b.shows("You are signed out")
	b.open(toolURL)
	const customer = "a-customer-whose-name-is-much-too-long-for-a-phone@department.example.com"
	binding := harness.Binding(s.Namespace, "rayguard-app-user", rbacv1.Subject{Kind: "User", Name: customer})
	binding.Name = "customer"
	s.Create(binding)
	b.logIn(customer)
	b.shows("the tool sees a-customer")
	b.open(s.Access(experiments).Status.DashboardURL)
	b.shows("You may use tensorboard")
	b.screenshot("403-app-user")
	b.open(home)
	b.shows("use its apps")
	b.screenshot("home-app-user")
}

// submit runs a job as a pipeline would, since Ray takes none from a browser.
func submit(s *testenv.Env, proxy *harness.Proxy, dashboard, entrypoint string) {
	s.T.Helper()
	token, err := harness.Token(s.Ctx(), s.Client, s.Namespace, "pipeline")
	s.Must(err)
	s.Eventually(func() error {
		answer, err := harness.Fetch(s.Ctx(), proxy.HTTP, http.MethodPost, dashboard+"/api/jobs/", token, fmt.Sprintf(`{"entrypoint": %q}`, entrypoint))
		return errors.Join(err, testenv.Expect(answer.Body, answer.Status, http.StatusOK))
	})
}
