//go:build e2e && matrix

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// runsACell uses what Jupyter's own page does: its cookie against forgery, a POST and a WebSocket.
const runsACell = `(async () => {
	if (!document.querySelector("#jp-main-dock-panel")) throw new Error("JupyterLab is not drawn: " + document.title);
	const headers = {"X-XSRFToken": document.cookie.match(/_xsrf=([^;]*)/)[1]};
	const kernel = await (await fetch("/api/kernels", {method: "POST", headers})).json();
	const socket = new WebSocket("wss://" + location.host + "/api/kernels/" + kernel.id + "/channels");
	const header = {msg_id: "1", msg_type: "execute_request", session: "1", username: "", version: "5.3"};
	return new Promise((resolve, reject) => {
		socket.onopen = () => socket.send(JSON.stringify({header, parent_header: {}, metadata: {}, channel: "shell", content: {code: "6 * 7", silent: false}}));
		socket.onmessage = event => { const data = JSON.parse(event.data).content.data; if (data) resolve(data["text/plain"]) };
		socket.onclose = () => reject(new Error("the WebSocket was closed"));
	});
})()`

const showsTensorBoard = `(async () => {
	if (!document.querySelector("tb-webapp app-header")) throw new Error("TensorBoard is not drawn: " + document.title);
	return (await (await fetch("data/environment")).json()).data_location;
})()`

func TestPublishedTools(t *testing.T) {
	s := newStage(t)
	defer s.saveLogs()
	policy := s.Policy(fixture.Ingress)
	provider, _ := s.signInThrough(policy)
	s.Create(harness.Binding(s.Namespace, "rayguard-app-user", rbacv1.Subject{Kind: rbacv1.GroupKind, Name: "staff"}))
	tool := func(name string, port int32, command string) corev1.Container {
		return corev1.Container{Name: name, Image: rayImage, Command: strings.Fields(command), Ports: []corev1.ContainerPort{{Name: name, ContainerPort: port}}}
	}
	cluster := s.Cluster("demo", fixture.Groups(0), runnable, fixture.Annotation(rayspec.AnnotationPublish, "jupyter, tensorboard"), fixture.Head(func(pod *corev1.PodSpec) {
		pod.Containers = append(pod.Containers,
			tool("jupyter", 8888, "jupyter lab --ip=0.0.0.0 --no-browser --IdentityProvider.token="),
			tool("tensorboard", 6006, "tensorboard --bind_all --logdir=/tmp --load_fast=false"))
	}))
	s.up(cluster, 1)
	s.Is(cluster, ready, "True")
	s.Must(rolledOut(harness.OperatorNamespace, names.Policy(policy.Name).Proxy()))
	apps := s.Access(cluster).Status.Apps
	assert.Assert(t, is.Len(apps, 2))
	jupyter, tensorBoard := apps[0].URL, apps[1].URL
	s.answers("200 ", "python get.py %s/api %s", s.resolve(jupyter), s.editor)
	s.answers("200 ", "python get.py %s %s", s.resolve(tensorBoard), s.editor)

	useTools := func(s stage, evaluate func(script string) (string, error)) {
		gives := func(script, want string) {
			s.T.Helper()
			s.Eventually(func() error {
				got, err := evaluate(script)
				return errors.Join(err, testenv.Expect("the page's answer", got, want))
			})
		}
		gives(signInAs("carol"), "")
		gives(runsACell, "42")
		gives(fmt.Sprintf(`setTimeout(() => location.href = %q), ""`, tensorBoard), "") // One sign-in serves both.
		gives(showsTensorBoard, "/tmp")
	}
	s.sub("Chromium", func(_ *testing.T, s stage) {
		tab, closeTab := s.openTab(s.router(), provider, jupyter)
		defer closeTab()
		useTools(s, func(script string) (string, error) { return evaluate(tab, "%s", script) })
	})
	s.sub("Firefox", func(_ *testing.T, s stage) {
		browser, closeBrowser := s.openFirefox(s.router(), provider, jupyter)
		defer closeBrowser()
		useTools(s, browser.evaluate)
	})
}
