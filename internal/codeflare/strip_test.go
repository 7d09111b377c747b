package codeflare

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/golden"
	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/internal/manifest"
)

func strip(t *testing.T, text string) string {
	t.Helper()
	stripped, _, err := Strip([]byte(text))
	assert.NilError(t, err)
	return string(stripped)
}

func TestOnlyCodeFlaresLinesGo(t *testing.T) {
	injected := string(golden.Get(t, "injected.yaml"))
	stripped := strip(t, injected)
	golden.Assert(t, stripped, "stripped.yaml")
	assert.Equal(t, strip(t, stripped), stripped)
	crlf := strings.NewReplacer("\n", "\r\n")
	assert.Equal(t, strip(t, crlf.Replace(injected)), crlf.Replace(stripped))
}

func TestOtherFormsReadAlike(t *testing.T) {
	asList := func(file string) string {
		objects, err := manifest.Objects(bytes.NewReader(golden.Get(t, file)))
		assert.NilError(t, err)
		list, err := json.MarshalIndent(map[string]any{"apiVersion": "v1", "kind": "List", "items": objects, "note": "<\U0001F600>"}, "", "\t")
		assert.NilError(t, err)
		return strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(string(list)) + "\n"
	}
	injected, stripped := asList("injected.yaml"), asList("stripped.yaml")
	assert.Equal(t, strip(t, injected), stripped)

	flowYAML := strip(t, "# A comment makes it YAML.\n"+strings.ReplaceAll(injected, "\t", " "))
	got, err := yaml.YAMLToJSON([]byte(flowYAML))
	assert.NilError(t, err)
	want, err := yaml.YAMLToJSON([]byte(stripped))
	assert.NilError(t, err)
	assert.Equal(t, string(got), string(want))
	assert.Assert(t, is.Contains(flowYAML, "# A comment"))
}

func TestUsersOwnLookalikesStay(t *testing.T) {
	const own = `kind: RayCluster
metadata: {name: demo}
spec:
  headGroupSpec:
    template:
      spec:
        serviceAccountName: other-oauth-proxy
        initContainers: [{name: create-cert, volumeMounts: [{name: my-ca}]}]
        containers:
        - {name: ray, env: [{name: RAY_USE_TLS, value: "1"}]}
        - {name: oauth-proxy}
        volumes: [{name: server-cert}]
`
	assert.Equal(t, strip(t, own), own)
}

func TestAnchorsAreFollowed(t *testing.T) {
	stripped := strip(t, `kind: RayCluster
spec:
  headGroupSpec:
    template:
      spec: &pod
        initContainers: &init [{name: create-cert, volumeMounts: [{name: ca-vol}]}]
        containers: [{name: ray, env: [{name: RAY_USE_TLS, value: "1"}, {name: MINE}]}]
  workerGroupSpecs:
  - template: {spec: {<<: *pod}}
  - template: {spec: {initContainers: *init, containers: [{name: ray, env: [{name: RAY_USE_TLS, value: "1"}]}]}}
`)
	assert.Assert(t, !strings.Contains(stripped, "TLS") && !strings.Contains(stripped, "create-cert") && strings.Contains(stripped, "MINE") && strings.Contains(stripped, "<<: *pod"), stripped)
}

func TestWhatIsNoManifestIsRefused(t *testing.T) {
	for text, want := range map[string]string{"": "no Kubernetes object", "just words": "no Kubernetes object", "kind: A\n\tname: b": "line 2"} {
		_, _, err := Strip([]byte(text))
		assert.Check(t, is.ErrorContains(err, want))
	}
}

func FuzzStrip(f *testing.F) {
	f.Add(golden.Get(f, "injected.yaml"))
	f.Add([]byte(`{"kind": "RayCluster", "spec": {}, "metadata": {"finalizers": ["ray.openshift.ai/oauth-finalizer", 1e3, null]}}`))
	f.Add([]byte("kind: RayCluster\nspec: &a {<<: *a}\nmetadata:\n  finalizers:\n  -\n    ray.openshift.ai/oauth-finalizer\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		stripped, removed, err := Strip(text)
		if err != nil {
			return
		}
		assert.Equal(t, len(removed) == 0, bytes.Equal(stripped, text))
		_, _, err = Strip(stripped)
		assert.NilError(t, err)
	})
}
