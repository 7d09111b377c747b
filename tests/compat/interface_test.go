//go:build e2e

package compat

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/rayguard/rayguard/tests/harness"
)

var flagName = regexp.MustCompile(`(?m)^ +(?:-\w, )?--?([\w-]+)`)

func flagsOf(t *testing.T, dir, commandLine string) []string {
	t.Helper()
	words := strings.Fields(commandLine)
	help, err := exec.CommandContext(t.Context(), filepath.Join(dir, words[0]), append(words[1:], "--help")...).CombinedOutput()
	assert.NilError(t, err, string(help))
	var flags []string
	for _, match := range flagName.FindAllStringSubmatch(string(help), -1) {
		flags = append(flags, match[1])
	}
	assert.Assert(t, len(flags) > 0, commandLine)
	return flags
}

func TestReleasedCommandsKeepTheirFlags(t *testing.T) {
	for program, commands := range map[string]string{
		"rayguard": "operator", "kubectl-rayguard": "status dashboard exec connect credentials who-can doctor check audit migrate",
	} {
		for command := range strings.FieldsSeq(commands) {
			today := flagsOf(t, harness.Bin(), program+" "+command)
			for _, flag := range flagsOf(t, harness.Released("bin"), program+" "+command) {
				assert.Check(t, is.Contains(today, flag), "%s %s", program, command)
			}
		}
	}
}
