//go:build e2e

package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/tests/harness"
)

func TestScorecard(t *testing.T) {
	inParallel(t)
	assert.NilError(t, installed())
	output, err := run("", []string{"KUBECTL=" + kubectlPath(), "ROOT=" + harness.Root(), "BIN=" + harness.Bin()}, filepath.Join(harness.Root(), "hack", "scorecard.sh"))
	output = regexp.MustCompile(`(?s)\tLog:.*?\n\n\n`).ReplaceAllString(output, "") // The built-in tests log whole CRDs.
	assert.NilError(t, err, output)
	// Six built in, five static and four live.
	assert.Equal(t, strings.Count(output, "State: pass"), 15, output)
	// The one suggestion is to give the examples a status, which is not for users to write.
	assert.Assert(t, strings.Count(output, "Suggestions:") == 1 && strings.Contains(output, "does not have status spec"), output)
}
