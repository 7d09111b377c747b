package proxy

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

func FuzzInternalPath(f *testing.F) {
	for _, seed := range []string{"/clusters/a/b/c", "/owners/a/rayjobs/b/", "/owners//clusters/a/b/", "/clusters/a", "/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, path string) {
		target, rest := proxyconfig.CutInternalPath(path)
		again, restAgain := proxyconfig.CutInternalPath(proxyconfig.InternalPath(target) + "/" + rest)
		assert.Assert(t, strings.HasSuffix(path, rest) && strings.Count(target.Path(), "/") == 2)
		assert.Assert(t, target.Namespace == "" || (again == target && restAgain == rest))
	})
}
