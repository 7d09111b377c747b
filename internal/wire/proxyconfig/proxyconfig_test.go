package proxyconfig

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/rayguard/rayguard/internal/shared/names"
)

func FuzzInternalPath(f *testing.F) {
	f.Add("team", "demo", "api/version", uint8(0))
	f.Add("clusters", "owners", "/clusters/a/b/", uint8(1))
	f.Add("a", "b", "", uint8(2))
	f.Fuzz(func(t *testing.T, namespace, name, rest string, kind uint8) {
		resource := []string{names.RayClusters, names.RayJobs, names.RayServices}[kind%3]
		if want, err := names.ParseTarget(namespace+"/"+resource+"/"+name, ""); err == nil {
			got, gotRest := CutInternalPath(InternalPath(want) + "/" + rest)
			assert.Equal(t, got, want)
			assert.Equal(t, gotRest, rest)
		}
		if !strings.HasPrefix(rest, InternalPrefix) && !strings.HasPrefix(rest, ParentPrefix) {
			got, _ := CutInternalPath(rest)
			assert.Equal(t, got, names.Target{})
		}
	})
}

func TestIncompleteCommandLinesAreRefused(t *testing.T) {
	const shared = "--secrets-dir=d --name=n --namespace=ns"
	for line, want := range map[string]string{
		"--name=n --namespace=ns":       "--secrets-dir",
		"--secrets-dir=d --name=n":      "--namespace",
		"--secrets-dir=d --cluster=a/b": "--upstream",
		shared + " --sign-in=saml":      "openshift or oidc",
		shared + " --sign-in=oidc":      "--callback-host",
	} {
		_, err := Parse(strings.Fields(line))
		assert.Check(t, is.ErrorContains(err, want), line)
	}
}
