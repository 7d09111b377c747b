//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// The service starts under the default policy, and is upgraded under the strict sample.
func TestRayServiceSurvivesAnUpgrade(t *testing.T) {
	s := newStage(t)
	defer s.saveLogs()
	policy := s.Policy(fixture.Ingress)
	service := s.rayService("app", "model.py", fixture.Env("VERSION", "one"))
	gateway := s.neighbour(s.Namespace, map[string]string{"app": "gateway"})
	neighbour := s.neighbour(s.Namespace, nil)
	old := s.activeCluster(service)
	s.Is(old, v1alpha1.ConditionKubeRayAdmitted, "True")
	head := s.Pods(old, 1).Head()
	s.running(gateway, neighbour)
	s.reaches(neighbour, head, "8000 8265 9000", "8000 9000")

	// The team locks its namespace down, and lets only its gateway call the model.
	ownRule := fixture.NetworkPolicy(s.Namespace, "only-the-gateway", "ingress: [{from: [{podSelector: {matchLabels: {app: gateway}}}], ports: [{port: 8000}]}]")
	s.Create(defaultDeny(s.Namespace), ownRule)
	s.reaches(neighbour, head, "8000 8265 9000", "")
	s.reaches(gateway, head, "8000 8265 9000", "8000")
	assert.Assert(t, is.Contains(s.Is(old, v1alpha1.ConditionNetworkIsolated, "True").Message, "does not open Serve"))

	s.EditPolicy(policy, s.Strict)
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<p>A chat") }))
	defer page.Close()
	s.Edit(service, func() {
		service.Annotations = map[string]string{rayspec.AnnotationPublish: "serve, serve-grpc", rayspec.AnnotationCORSOrigins: page.URL}
	})

	s.Eventually(func() error { return testenv.Expect("published ports", len(s.Access(old).Status.Apps), 2) })
	assert.Assert(t, is.Regexp("BypassesSignIn the NetworkPolicy only-the-gateway", fmt.Sprint(s.Access(old).Status.Findings)))
	s.Delete(ownRule)
	status, caller := s.Access(old).Status, s.User("caller", "rayguard-app-user")
	model, stable := s.resolve(status.Apps[0].URL), s.resolve(status.StableURL)
	notebook := s.connected("notebook", "rayservice/app")
	s.Create(notebook, harness.Binding(s.Namespace, "rayguard-app-user", rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: s.Namespace, Name: "notebook"}))
	s.running(notebook)
	onlyTheCallerGets := func(version string, head *corev1.Pod) {
		s.answers("200 "+version, "python get.py %s %s", model, caller)
		s.answers("401 ", "python get.py %s", model)
		s.answers("403 ", "python get.py %s/api/jobs/ %s", stable, caller)
		s.answers("RUNNING", "python get.py %s/api/serve/applications/ %s", stable, s.editor)
		s.reaches(neighbour, head, "8000 8265 9000", "")
		assert.Equal(t, s.sh(notebook, `python -c "import requests; print(requests.get('$%s/serve/').text, end='')"`, names.EnvApps), version)
	}
	onlyTheCallerGets("one", head)
	s.answers("403 ", "python get.py %s %s", model, s.User("viewer", "view"))

	// The team gives a customer a key.
	owner, lead := s.certificateUser("erin", "cluster-admin"), s.certificateUser("lead", "admin")
	created := owner.Run(ctx, "key", "create", "acme", "--service", "--for", "rayservice/app")
	assert.Equal(t, created.Code, 0, created)
	secret, grpcURL := strings.Split(created.Stdout, "'")[1], s.resolve(status.Apps[1].URL)
	caFlag := s.throughRouter(&owner, &lead)
	s.Eventually(func() error {
		routes, err := run("", append(owner.Env, "CURL_CA_BUNDLE="+strings.TrimPrefix(caFlag, "--dashboard-ca=")), "bash", "-c", created.Stdout)
		return errors.Join(err, testenv.Expect(routes+" lists the routes", strings.Contains(routes, `{"/":"app"}`), true))
	})
	s.answers("403 The key does not allow this", "python get.py %s/api/jobs/ %s", stable, secret)
	assert.Check(t, is.Regexp(`(?s)"model": "acme".*"content": "one".*\[DONE\]`, s.callsFromAPage(page.URL, model, secret)))

	const overGRPC = "hello one [0, 2, 4]"
	s.answers(overGRPC, "python call_grpc.py %s %s", grpcURL, secret)
	script, err := os.ReadFile(testdata("work", "call_grpc.py"))
	s.Must(err)
	fromSidecar, err := in(notebook, string(script), "python -")
	assert.Check(t, is.Contains(fromSidecar, overGRPC), err)
	fromPlugin := owner.Run(ctx, "exec", "rayservice/app", caFlag, "--", "python", testdata("work", "call_grpc.py"))
	assert.Check(t, is.Contains(fromPlugin.Stdout, overGRPC), fromPlugin)

	// Straight to the proxy. Short of CPU, Traefik itself cuts a few of the streams that answer a POST.
	target := names.Target{Namespace: s.Namespace, Resource: names.RayServices, Name: service.Name}
	direct := "https://" + names.ServiceHost(names.Policy(policy.Name).Proxy(), harness.OperatorNamespace) + proxyconfig.InternalPath(target) + proxyconfig.AppsPrefix + "serve"
	s.Must(put(laptop, "/tmp/proxy-ca.crt", s.Access(old).Status.CABundle))
	chatted := make(chan string, 1)
	go func() {
		output, err := in(laptop, "", fmt.Sprintf("SSL_CERT_FILE=/tmp/proxy-ca.crt python %s/chat.py %s %s two", workDir, direct, secret))
		chatted <- fmt.Sprint(output, err)
	}()
	chatIs := func(state string) {
		s.Eventually(func() error {
			if len(chatted) > 0 {
				t.Fatal("the chat has ended early: ", <-chatted)
			}
			return testenv.Expect("the chat's state", s.sh(laptop, "cat /tmp/chat; true"), state)
		})
	}
	chatIs("streaming")

	// The customer streams on while the key is rotated, and its creator leaves.
	rotated := owner.Run(ctx, "key", "rotate", "acme")
	assert.Equal(t, rotated.Code, 0, rotated)
	s.Delete(harness.Binding(s.Namespace, "cluster-admin", rbacv1.Subject{Kind: rbacv1.UserKind, Name: "erin"}))
	left := lead.Run(ctx, "revoke", "--user", "erin", caFlag)
	assert.Check(t, left.Code == 3 && strings.Contains(left.Stdout, "key rotate acme"), left)
	s.answers("200 one", "python get.py %s %s", model, strings.Split(rotated.Stdout, "'")[1])

	guest := s.User("guest")
	granted := lead.Run(ctx, "grant", "rayservice/app", "--user", "system:serviceaccount:"+s.Namespace+":guest", "--access", "App", "--valid-for", "20s")
	assert.Equal(t, granted.Code, 0, granted)
	s.answers("200 one", "python get.py %s %s", model, guest)

	// KubeRay adds a worker group in place, with a spec that lacks the token.
	s.Edit(service, func() {
		spare := fixture.Cluster("", "", runnable).Spec.WorkerGroupSpecs[0]
		spare.Replicas, spare.MinReplicas = new(int32(0)), new(int32(0))
		service.Spec.RayClusterSpec.WorkerGroupSpecs = []rayv1.WorkerGroupSpec{spare}
	})
	s.Eventually(func() error {
		return testenv.Expect("its worker groups", len(testenv.Get[rayv1.RayCluster](s.Env, old.Name).Spec.WorkerGroupSpecs), 1)
	})
	assert.Check(t, rayspec.AuthOf(testenv.Get[rayv1.RayCluster](s.Env, old.Name)).TokenSecret != "")
	s.neverRestarted(head)

	s.Edit(service, func() {
		service.Spec.RayClusterSpec = servingSpec("app", fixture.Env("VERSION", "two"))
	})
	polled := s.sh(laptop, "python %s/poll.py %s two %s %s/api/version %s", workDir, model, caller, stable, s.editor)
	assert.Assert(t, is.Contains(polled, "last answer: two failures: 0"))
	s.Gone(&networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: names.Of(old).HeadPolicy()}})
	current := s.activeCluster(service)
	onlyTheCallerGets("two", s.Pods(current, 1).Head())

	s.answers("403 ", "python get.py %s %s", model, guest) // The grant has ended by itself.

	chatIs("holding")
	assert.Equal(t, lead.Run(ctx, "key", "revoke", "acme").Code, 0)
	assert.Check(t, is.Regexp("from one to two as acme\nthe stream was cut\n.*The key is not valid", <-chatted))
	s.answers("UNAUTHENTICATED The key is not valid", "python call_grpc.py %s %s", grpcURL, secret)
}
