package proxyconfig

import (
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/rayguard/rayguard/api/v1alpha1"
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

func TestTheCommandLineCarriesAnyText(t *testing.T) {
	want := Config{Name: "proxy", Hosts: []string{"a,b"}, Drain: time.Second, SignOutURL: "https://sso.example/?a=1&b=\"$(x)\""}
	want.OIDC = v1alpha1.OIDC{Scopes: []string{}, GroupsPrefix: "on", ExtraClaims: map[string]string{"a=b": "null"}}
	got, err := Parse(want.Args())
	assert.NilError(t, err)
	assert.DeepEqual(t, got, want)
}

func TestIncompleteCommandLinesAreRefused(t *testing.T) {
	for line, want := range map[string]string{
		"":                                   "nothing to serve",
		`--config={"Name":"n","Other":true}`: `unknown field "Other"`,
	} {
		_, err := Parse(strings.Fields(line))
		assert.Check(t, is.ErrorContains(err, want), line)
	}
}
