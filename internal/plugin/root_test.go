package plugin

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestEachCommandSaysThatItFindsNoAPIServer(t *testing.T) {
	for _, command := range []string{
		"audit", "check", "connect demo", "credentials demo", "dashboard demo", "exec demo -- true", "grant demo --user bob",
		"history", "history logs run", "key create a --for demo", "key list", "key revoke a", "key rotate a", "key usage",
		"migrate demo", "revoke --user bob", "session end --user bob", "session list", "status", "who-can demo",
	} {
		code, out := runOn(t, "", append([]string{"--context=missing"}, strings.Fields(command)...)...)
		assert.Check(t, is.Equal(code, int(exitFailure)), command)
		assert.Check(t, is.Contains(out, `context "missing" does not exist`), command)
	}
}
