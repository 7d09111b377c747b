//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// Its policy selects every namespace, so no other test may run beside it.
func TestPolicyWithAnEmptySpec(t *testing.T) {
	s := newStage(t)
	defer s.saveLogs()
	policy := &v1alpha1.RayGuardPolicy{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	s.Create(policy)
	s.PolicyIs(policy, ready, "True")
	assert.Check(t, is.Len(policy.Status.WeakerSettings, 0))

	prodsManifest := []fixture.Edit{fixture.Groups(0), runnable, func(c *rayv1.RayCluster) {
		c.Spec.UpgradeStrategy = &rayv1.RayClusterUpgradeStrategy{Type: new(rayv1.RayClusterRecreate)}
	}}
	prod := s.Cluster("prod", prodsManifest...)
	shop := s.rayService("shop", "shop.py")
	s.grant(s.Namespace, "notebook")
	notebook := s.notebook("notebook", prod.Name)
	head := s.up(prod, 1).Head()
	s.Is(prod, ready, "True")
	shopsCluster := s.activeCluster(shop)
	shopsHead := s.Pods(shopsCluster, 1).Head()
	// get calls a cluster through the proxy's own Service.
	get := func(s stage, want string, cluster *rayv1.RayCluster, path, token string) string {
		s.T.Helper()
		status := s.Access(cluster).Status
		s.Must(put(laptop, "/tmp/proxy-ca.crt", status.CABundle))
		return s.answers(want, "REQUESTS_CA_BUNDLE=/tmp/proxy-ca.crt python get.py %s%s %s", status.InternalURL, path, token)
	}

	s.sub("JobAndClientAndRayJob", func(_ *testing.T, s stage) {
		s.answersIn(notebook, "succeeded", `ray job submit --runtime-env-json '{"env_vars": {"HF_TOKEN": "only-for-users"}}' -- true`)
		s.runsATask(notebook, "ray://prod-head-svc:10001")
		s.succeeds(rayv1.RayJobSpec{ClusterSelector: map[string]string{names.LabelRayCluster: prod.Name}, SubmitterPodTemplate: submitter()})
	})
	s.sub("RayJobInHTTPMode", func(_ *testing.T, s stage) {
		s.succeeds(rayv1.RayJobSpec{ClusterSelector: map[string]string{names.LabelRayCluster: prod.Name}, SubmissionMode: rayv1.HTTPMode})
	})
	s.sub("RayJobInInteractiveMode", func(_ *testing.T, s stage) {
		s.sh(notebook, "ray job submit --submission-id by-hand -- true")
		s.succeeds(rayv1.RayJobSpec{ClusterSelector: map[string]string{names.LabelRayCluster: prod.Name}, SubmissionMode: rayv1.InteractiveMode, JobId: "by-hand"})
	})
	s.sub("ReplacingAManifestRestartsNothing", func(t *testing.T, s stage) {
		s.Edit(prod, func() { prod.Spec = fixture.Cluster("", "", prodsManifest...).Spec })
		assert.Check(t, prod.Generation == 1 && prod.Spec.RayVersion != "", "generation %d", prod.Generation)

		// KubeRay writes this into the running cluster, with a spec that has no token.
		idle := fixture.Group("idle")
		idle.Replicas = new(int32(0))
		s.Edit(shop, func() { shop.Spec.RayClusterSpec.WorkerGroupSpecs = []rayv1.WorkerGroupSpec{idle} })
		s.Eventually(func() error {
			shopsCluster = testenv.Get[rayv1.RayCluster](s.Env, shopsCluster.Name)
			return testenv.Expect("worker groups", len(shopsCluster.Spec.WorkerGroupSpecs), 1)
		})
		assert.Check(t, rayspec.AuthOf(shopsCluster).TokenMode)
	})
	s.sub("ViewerSeesNoSecret", func(t *testing.T, s stage) {
		get(s, "only-for-users", prod, "/api/jobs/", s.editor)
		assert.Check(t, !strings.Contains(get(s, `"HF_TOKEN": "(hidden)"`, prod, "/api/jobs/", s.User("viewer", "view")), "only-for-users"))
	})
	// So a certificate that a job has copied opens nothing either.
	s.sub("OtherNamespaceReachesNoPort", func(_ *testing.T, s stage) {
		s.reaches(notebook, shopsHead, "8000 9000 10001", "8000 9000")
		s.reaches(laptop, shopsHead, "8000 9000 10001", "")
		s.reaches(head, head, headPorts, headPorts)
		s.reaches(laptop, head, headPorts, "")
	})
	s.sub("PluginGoesRoundTheProxyOnlyIfTold", func(_ *testing.T, s stage) { s.goesDirect(prod) })
	s.sub("LocalDashboardServesOnlyItsUser", func(_ *testing.T, s stage) {
		s.pluginInAPod(prod)
		s.sh(laptop, "setsid timeout 120 /tmp/kubectl-rayguard -n %s dashboard prod --no-browser --port=18265 >/dev/null 2>&1 &", s.Namespace)
		const call = `python -c 'import os, requests; os.setuid(%d); print(requests.get("http://127.0.0.1:18265/api/version").text)' 2>&1; true`
		s.answers("ray_version", call, 0)
		assert.Check(s.T, !strings.Contains(s.sh(laptop, call, 1234), "ray_version"))
	})
	s.sub("EachClusterIsReachedByItsOwnName", func(t *testing.T, s stage) {
		s.grant(s.Namespace, "pipeline")
		pipeline := s.notebook("pipeline", "prod, rayservice/shop")
		s.answersIn(pipeline, "ray_version", `python -c "import requests; print(requests.get('http://shop-head-svc:8265/api/version').text)"`)
		s.sh(pipeline, "python %s/submit.py both http://prod-head-svc:8265 http://shop-head-svc:8265", workDir)
		assert.Check(t, !strings.Contains(get(s, "both-0", prod, "/api/jobs/", s.editor), "both-1"))
		assert.Check(t, !strings.Contains(get(s, "both-1", shopsCluster, "/api/jobs/", s.editor), "both-0"))

		misdirected := s.connected("misdirected", prod.Name)
		misdirected.Spec.Containers[0].Command = strings.Fields("ray job submit --address http://shop-head-svc:8265 -- true")
		assert.Check(t, is.ErrorContains(admin.Create(ctx, misdirected), "shop-head-svc"))
		s.grant(laptop.Namespace, "default")
		s.answers("shop-head-svc", "! /tmp/kubectl-rayguard -n %s exec prod -- ray job list --address http://shop-head-svc:8265", s.Namespace)
	})
	s.sub("PublishingServeClosesItsGRPCPortToo", func(_ *testing.T, s stage) {
		s.Edit(shop, func() { shop.Annotations = map[string]string{rayspec.AnnotationPublish: "serve"} })
		s.reaches(notebook, shopsHead, "8000 9000", "")
		get(s, "a book", shopsCluster, proxyconfig.AppsPrefix+"serve/items", s.editor)
	})
	s.sub("DoubleRedirectRunsNothing", func(t *testing.T, s stage) {
		s.Is(shopsCluster, tokenRequired, "True")
		tenant := stageOn(t)
		defer tenant.saveLogs()
		tenant.misdirectsKubeRay(shopsCluster)
	})
	// Only a domain gives an application a host of its own.
	s.sub("RedirectStaysOnHTTPS", func(_ *testing.T, s stage) {
		s.EditPolicy(policy, fixture.Ingress)
		s.dashboard(shopsCluster)
		address := s.resolve(s.Access(shopsCluster).Status.Apps[0].URL)
		key := s.newKey(s.certificateUser("erin", "rayguard-app-user"), "acme", "--for", "rayservice/shop")
		const call = `python -c "import requests; r = requests.get('%s/items', headers={'X-Api-Key': '%s'}, allow_redirects=False); print(r.status_code, r.headers.get('Location'))"`
		s.answers("307 "+address+"/items/", call, address, key)
	})
	s.neverRestarted(head, shopsHead)
}

// goesDirect is a user with the role edit on a machine that cannot reach the proxy.
func (s stage) goesDirect(cluster *rayv1.RayCluster) {
	t, plugin := s.T, s.plugin()
	outcome := plugin.Run(ctx, "exec", cluster.Name, "--", "echo", "it ran")
	assert.Assert(t, outcome.Code == 1 && outcome.Stdout == "" && strings.Contains(outcome.Stderr, "--direct"), outcome)

	outcome = plugin.Run(ctx, "exec", cluster.Name, "--direct", "--", "python", testdata("work", "connect.py"))
	assert.Assert(t, strings.Contains(outcome.Stderr, "nothing that you do is audited") && strings.Contains(outcome.Stdout, "the answer is 42"), outcome)

	port := harness.FreePort()
	dashboard, err := plugin.Start("dashboard", cluster.Name, "--direct", "--no-browser", fmt.Sprint("--port=", port))
	s.Must(err)
	defer dashboard.Stop()
	s.Must(dashboard.WaitUntil(ctx, patience, func() error {
		answer, err := harness.Fetch(ctx, http.DefaultClient, http.MethodGet, "http://"+harness.Loopback(port), "", "")
		return errors.Join(err, testenv.Expect(answer.Body+" is the dashboard", strings.Contains(answer.Body, "Ray Dashboard"), true))
	}))
}
