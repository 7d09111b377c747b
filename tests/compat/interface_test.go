//go:build e2e

package compat

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/rayguard/rayguard/tests/harness"
)

func TestReleasedCodeCompilesAgainstTodaysAPI(t *testing.T) {
	const api = "api/v1alpha1"
	replaced := map[string]string{}
	for _, root := range []string{harness.Released(), harness.Root()} {
		files, err := filepath.Glob(filepath.Join(root, api, "*.go"))
		assert.Assert(t, err == nil && len(files) > 0, root)
		for _, file := range files {
			today := file
			if root == harness.Released() {
				today = "" // Removed, unless this checkout has a file of that name.
			}
			replaced[harness.Released(api, filepath.Base(file))] = today
		}
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replaced})
	assert.NilError(t, err)
	path := filepath.Join(t.TempDir(), "overlay.json")
	assert.NilError(t, os.WriteFile(path, overlay, 0o600))
	output, err := exec.CommandContext(t.Context(), "go", "build", "-C", harness.Released(), "-overlay", path, "./controllers/...", "./internal/...").CombinedOutput()
	assert.NilError(t, err, string(output))
}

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
		"rayguard": "operator proxy issue-cert", "kubectl-rayguard": "status dashboard exec credentials audit migrate",
	} {
		for command := range strings.FieldsSeq(commands) {
			today := flagsOf(t, harness.Bin(), program+" "+command)
			for _, flag := range flagsOf(t, harness.Released("bin"), program+" "+command) {
				assert.Check(t, is.Contains(today, flag), "%s %s", program, command)
			}
		}
	}
}
