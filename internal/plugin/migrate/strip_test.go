package migrate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/golden"
	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/tests/harness"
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
		objects, err := harness.Objects(bytes.NewReader(golden.Get(t, file)))
		assert.NilError(t, err)
		list, err := json.MarshalIndent(map[string]any{"apiVersion": "v1", "kind": "List", "items": objects, "note": "<\U0001F600>"}, "", "    ")
		assert.NilError(t, err)
		return strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(string(list)) + "\n"
	}
	injected, stripped := asList("injected.yaml"), asList("stripped.yaml")
	assert.Equal(t, strip(t, injected), stripped)

	flowYAML := strip(t, "# A comment makes it YAML.\n"+injected)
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
	assert.Assert(t, !strings.Contains(stripped, "TLS") && !strings.Contains(stripped, "create-cert") && strings.Contains(stripped, "MINE"), stripped)
}

func TestWhatIsNoManifestIsRefused(t *testing.T) {
	for text, want := range map[string]string{"": "no Kubernetes object", "just words": "no Kubernetes object", "kind: A\n\tname: b": "line 2"} {
		_, _, err := Strip([]byte(text))
		assert.Check(t, is.ErrorContains(err, want))
	}
}

const finalized = `{"kind": "RayCluster", "spec": {}, "metadata": {"finalizers": ["ray.openshift.ai/oauth-finalizer"], "name": "a"}}` + "\n"

func TestJSONKeepsEveryOtherValue(t *testing.T) {
	const gone = `"ray.openshift.ai/oauth-finalizer"`
	for items, want := range map[string]string{
		gone + `, "a"`: `"a"`, `9007199254740993 ,` + gone: `9007199254740993`, `"a", ` + gone + `, ` + gone + `, null`: `"a",null`,
		`"\ud83d\ude00", "2030-01-01T00:00:00Z", "yes", "1",` + gone: `"😀","2030-01-01T00:00:00Z","yes","1"`,
	} {
		stripped := strip(t, strings.Repeat(strings.Replace(finalized, gone, items, 1), 3))
		compact := strings.Join(strings.Fields(stripped), "")
		assert.Equal(t, compact, strings.Repeat(`{"kind":"RayCluster","metadata":{"finalizers":[`+want+`],"name":"a"},"spec":{}}`, 3))
	}
}

func TestNestingAndAliasesAreBounded(t *testing.T) {
	laughs := "kind: A\na0: &a0 [x]\n"
	for i := range 30 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	deep := strings.Replace(finalized, "{}", strings.Repeat("[", 20_000)+strings.Repeat("]", 20_000), 1)
	for text, want := range map[string]string{"kind: A\nspec: &a {<<: *a}": "contains itself", laughs: "excessive aliasing", deep: "max depth"} {
		_, _, err := Strip([]byte(text))
		assert.Check(t, is.ErrorContains(err, want))
	}
}

// The time for each line must not grow with their number.
func BenchmarkJSONLines(b *testing.B) {
	for _, count := range []int{1000, 10000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			text := []byte(strings.Repeat(finalized, count))
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				_, _, err := Strip(text)
				assert.NilError(b, err)
			}
		})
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
		assert.Assert(t, !json.Valid(text) || json.Valid(stripped))
		_, again, err := Strip(stripped)
		assert.NilError(t, err)
		assert.Assert(t, is.Len(again, 0))
	})
}
