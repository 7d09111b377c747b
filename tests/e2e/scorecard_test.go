//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/tests/harness"
)

func TestScorecard(t *testing.T) {
	assert.NilError(t, installed())
	output, err := run("", []string{"KUBECTL=" + kubectlPath(), "ROOT=" + harness.Root(), "BIN=" + harness.Bin()}, filepath.Join(harness.Root(), "hack", "scorecard.sh"))
	assert.NilError(t, err, output)
	// Six built in, five static and two live.
	assert.Equal(t, strings.Count(output, "State: pass"), 13, output)
	assert.Assert(t, !strings.Contains(output, "Suggestions"), output)
}
