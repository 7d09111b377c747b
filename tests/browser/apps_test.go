//go:build browser

package browser

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// publish runs a cluster whose port serve leads to app, and returns that port's address.
func publish(s *testenv.Env, name string, app http.HandlerFunc, edits ...fixture.Edit) string {
	server, port := harness.ServeApp(app)
	s.T.Cleanup(server.Close)
	ports := fixture.HeadPorts(corev1.ContainerPort{Name: rayspec.ServeApp, ContainerPort: port})
	onRay(s, name, append(edits, ports, fixture.Annotation(rayspec.AnnotationPublish, rayspec.ServeApp))...)
	return addressOf(s, names.RayClusters, name)
}

func addressOf(s *testenv.Env, resource, name string) string {
	target := names.Target{Namespace: s.Namespace, Resource: resource, Name: name}
	return testenv.GetIn[v1alpha1.RayGuardSite](s, harness.OperatorNamespace, target.AddressLabel(rayspec.ServeApp)).Status.URL
}

func newServiceKey(s *testenv.Env, name, target string) (secret string) {
	admin := harness.Plugin{Kubeconfig: platform.Kubeconfig, Namespace: s.Namespace, Dir: s.T.TempDir()}
	s.Eventually(func() error {
		outcome := admin.Run(s.Ctx(), "key", "create", name, "--service", "--for", target)
		_, secret, _ = strings.Cut(outcome.Stdout, "'")
		secret, _, _ = strings.Cut(secret, "'")
		return testenv.Expect(fmt.Sprint("the exit code of ", outcome), outcome.Code, 0)
	})
	return secret
}

func TestUserWithManyGroupsCanUseAnApp(t *testing.T) {
	b := newOIDCScene(t)
	b.Create(harness.Binding(b.Namespace, "rayguard-app-user", rbacv1.Subject{Kind: "User", Name: "carol@example.com"}))
	url := publish(b.Env, "tool", func(w http.ResponseWriter, r *http.Request) {
		var headers strings.Builder
		_ = r.Header.Write(&headers)
		if headers.Len() > 8<<10 { // As gunicorn and nginx do.
			http.Error(w, "too many bytes of headers", http.StatusRequestHeaderFieldsTooLarge)
			return
		}
		groups := strings.Split(r.Header.Get("X-Forwarded-Groups"), ",")
		var omitted int
		_, _ = fmt.Sscan(r.Header.Get("X-Forwarded-Groups-Omitted"), &omitted)
		_, _ = fmt.Fprintf(w, "cut: %t, in all: %d", omitted > 0, len(groups)+omitted)
	})

	b.open(url)
	b.logInAs("carol")
	b.shows("cut: true, in all: 201")
}

func TestPageOfAnotherOriginCallsAModel(t *testing.T) {
	s := testenv.New(t, platform.Client)
	s.Policy()
	shop, _ := harness.ServeApp(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "the shop") }))
	defer shop.Close()
	chat := publish(s, "chat", func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"chat"}, InsecureSkipVerify: true}); err == nil {
			seen := fmt.Sprintf("%s offers [%s]", r.Header.Get("X-Forwarded-Key"), r.Header.Get("Sec-Websocket-Protocol"))
			_ = conn.Write(r.Context(), websocket.MessageText, []byte(seen))
			_, _, _ = conn.Read(r.Context())
		}
	}, fixture.Annotation(rayspec.AnnotationCORSOrigins, shop.URL))
	asleep := fixture.Service(s.Namespace, "asleep", "")
	asleep.Annotations = map[string]string{rayspec.AnnotationPublish: rayspec.ServeApp, rayspec.AnnotationCORSOrigins: shop.URL}
	asleep.Spec.Suspend = true
	s.Create(asleep)
	chatKey, asleepKey := newServiceKey(s, "acme", "chat"), newServiceKey(s, "night", "rayservice/asleep")
	_, api := startOAuth(s)
	proxy := runProxy(s, api.Config, sharedProxy(s))
	b := newTab(s, proxy)
	b.open(shop.URL)
	b.shows("the shop")

	socket := func(protocols string) string {
		return b.eval(`new Promise(done => {
			const s = new WebSocket("wss%s", %q.split(" "))
			s.onmessage = message => done(message.data + (s.protocol === "chat" ? ", agreed" : ""))
			s.onerror = () => done("refused")
		})`, strings.TrimPrefix(chat, "https"), protocols)
	}
	s.Eventually(func() error { return testenv.Expect("the answer", socket("rayguard.key."+chatKey), "acme offers []") })
	assert.Check(t, is.Equal(socket("rayguard.key."+chatKey+" chat"), "acme offers [chat], agreed"))
	assert.Check(t, is.Equal(socket("rayguard.key."+asleepKey), "refused"))
	assert.Check(t, is.Equal(socket("chat"), "refused"))
	assert.Check(t, !strings.Contains(proxy.Log(), chatKey))

	answer := b.eval(`fetch(%q, {headers: {Authorization: "Bearer %s"}}).then(async r => r.status + " " + await r.text(), String)`,
		addressOf(s, names.RayServices, asleep.Name), asleepKey)
	assert.Check(t, is.Regexp(`^503 .*(suspended|not available)`, answer))
}
