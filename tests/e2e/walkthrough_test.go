//go:build e2e && matrix

package e2e

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

const (
	tutorial  = "docs/tutorial.md"
	resources = `'CPU': \d`
	trainPy   = "import ray\nray.init()\nprint(ray.cluster_resources())\n"
)

// TestManual runs the manual's commands as they stand on its pages. hack/sandbox/reader.sh prepares the sandbox for it.
func TestManual(t *testing.T) {
	assert.NilError(t, errors.Join(installKubeRay(), installTraefik(), rolledOut(kubeRayNamespace, "kuberay-operator")))
	home := t.TempDir()
	as := func(t *testing.T, dir string) reader {
		// Unlike other stages, this one makes no namespace and cleans nothing up.
		r := reader{stage: stage{Env: &testenv.Env{T: t, Client: admin, Namespace: "team-a", Patience: patience}}, dir: dir, home: home}
		r.openShell()
		return r
	}
	steps := as(t, "").commands(tutorial)
	cleanUp := slices.Index(steps, "kubectl delete namespace team-a")
	if !t.Run("Tutorial", func(t *testing.T) { as(t, harness.Root()).reading(tutorial).setsUp(steps[:cleanUp]) }) {
		return
	}

	// Each page starts from what the ones before it have left.
	pages := []struct {
		path string
		// inClone is for commands that name the repository's files.
		inClone bool
		notes   func(reader) []note
	}{
		{"docs/troubleshooting.md", false, reader.troubleshooting},
		{"docs/how-to/connect.md", false, reader.connect},
		{"docs/how-to/publish.md", false, reader.publish},
		{"docs/how-to/keys.md", false, reader.keys},
		{"docs/how-to/history.md", false, reader.history},
		{"docs/operations.md", true, reader.operations},
		{"docs/how-to/sign-in.md", false, reader.signIn},
		{"docs/how-to/access.md", false, reader.access},
		{"docs/how-to/migrate.md", false, reader.migrate},
		{"docs/how-to/roll-out.md", false, reader.rollOut},
		{"docs/how-to/dedicated.md", false, reader.dedicated},
		{"README.md", true, reader.readme},
		{"docs/how-to/upgrade.md", true, reader.upgrade},
		{"docs/how-to/strict.md", true, reader.strict},
	}
	const installGuide = "docs/how-to/install.md"
	followed := []string{installGuide}
	for _, page := range pages {
		followed = append(followed, page.path)
		t.Run(filepath.Base(page.path), func(t *testing.T) {
			r := as(t, t.TempDir()).reading(page.path)
			r.write(filepath.Join(r.dir, "train.py"), trainPy)
			if page.inClone {
				r.dir = harness.Root()
			}
			r.follow(r.commands(page.path), page.notes(r)...)
		})
	}
	t.Run("CleanUp", func(t *testing.T) {
		r := as(t, harness.Root())
		r.follow(steps[cleanUp:], note{at: "helm uninstall", before: func() {
			r.typeIn("kubectl get rayaccess -A", note{prints: "No resources", repeats: true})
		}})
		nothingIsLeft(r.stage)
	})
	t.Run("install.md", func(t *testing.T) {
		r := as(t, harness.Root())
		r.follow(r.commands(installGuide), r.install()...)
	})

	guides, err := filepath.Glob(filepath.Join(harness.Root(), "docs/how-to/*.md"))
	assert.NilError(t, err)
	for _, guide := range guides {
		path := "docs/how-to/" + filepath.Base(guide)
		assert.Check(t, slices.Contains(followed, path) || as(t, "").commands(path) == nil, "nothing runs the commands of %s", path)
	}
}

func ownRegistry() note {
	return note{at: "IMAGE_TAG_BASE=", fillIn: []string{"registry.example", os.Getenv("REGISTRY")}}
}

// setsUp follows the tutorial up to the signed-in dashboard. make sandbox stops here.
func (r reader) setsUp(steps []string) {
	r.follow(steps,
		ownRegistry(),
		note{at: "get rayguardpolicies", prints: "default +True", repeats: true},
		note{at: "rayguard status", repeats: true}, // Ready does not wait for the token test.
		note{at: "ray job submit", prints: resources},
		note{at: "rayguard dashboard", prints: "http://", staysOpen: true},
		note{at: "run probe", fillIn: []string{"=busybox", "=sandbox.test/busybox:local"}, prints: "timed out|refused", exits: 4},
		note{at: "secret tls", fillIn: []string{" wildcard.", " $SANDBOX_STATE/pki/wildcard."}},
		note{at: "secret generic ray-oidc", fillIn: []string{"...", "not-secret"}, after: func(string) { r.letsBrowsersSignIn() }},
		note{at: "homeURL", after: r.opensTheDashboard},
	)
	r.do("kubectl config set-context --current --namespace team-a")
}

// letsBrowsersSignIn does the steps that the tutorial gives in words, and the parts of the cloud and the provider.
func (r reader) letsBrowsersSignIn() {
	state := os.Getenv("SANDBOX_STATE")
	pki := filepath.Join(state, "pki")
	r.do("kubectl create configmap sandbox-ca -n rayguard-system --from-file %s/ca.crt", pki)
	adapted := strings.Replace(r.blocks(tutorial, "yaml")[0], "clientID:", "caConfigMapName: sandbox-ca, scopes: [email, groups], clientID:", 1)
	r.do("kubectl apply -f - <<END\n%sEND", adapted)

	policy := &v1alpha1.RayGuardPolicy{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	service := testenv.GetIn[corev1.Service](r.Env, harness.OperatorNamespace, names.Policy(policy.Name).LoadBalancer())
	r.EditStatus(service, func() {
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: os.Getenv("LOAD_BALANCER_IP")}}
	})
	r.PolicyIs(policy, v1alpha1.ConditionLoadBalancerReady, "True")
	r.typeIn("kubectl describe rayguardpolicies", note{prints: "(?s)" + os.Getenv("LOAD_BALANCER_IP") + ".*" + policy.Status.RedirectURI})

	// The provider ends with the sandbox.
	_, err := harness.StartProcess(filepath.Join(state, "logs"), harness.Bin("env", "nodejs", "bin", "node"), nil,
		harness.Bin("provider", "provider.js"), "443", pki+"/provider.crt", pki+"/provider.key", policy.Status.RedirectURI, "id.example.com")
	r.Must(errors.Join(err, rolledOut(harness.OperatorNamespace, names.Policy(policy.Name).Proxy())))
}

func (r reader) opensTheDashboard(homeURL string) {
	tab, closeTab := r.openTabFor("ray.example.com", net.JoinHostPort(os.Getenv("LOAD_BALANCER_IP"), "443"), "id.example.com", homeURL)
	defer closeTab()
	r.inPage(tab, signInAs("alice"))
	r.inPage(tab, `{const link = document.querySelector("[aria-label^=Dashboard][aria-label*=demo]"); link.href; setTimeout(() => link.click()); ""}`)
	r.showsTheDashboard(tab, "alice@example.com")
}
