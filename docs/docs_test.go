package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func read(t *testing.T, patterns ...string) string {
	t.Helper()
	var all strings.Builder
	for _, pattern := range patterns {
		files, _ := filepath.Glob(pattern)
		assert.Assert(t, len(files) > 0, pattern)
		for _, file := range files {
			content, err := os.ReadFile(file)
			assert.NilError(t, err)
			all.Write(content)
		}
	}
	return all.String()
}

// mentioned checks that each match of pattern in source, put into format, is in target.
func mentioned(t *testing.T, pattern, source, format, target string) {
	t.Helper()
	matches := regexp.MustCompile(pattern).FindAllStringSubmatch(source, -1)
	assert.Assert(t, len(matches) > 0, pattern)
	for _, match := range matches {
		assert.Check(t, strings.Contains(target, strings.ReplaceAll(format, "%s", match[1])), match[1])
	}
}

func TestEveryConditionAndReasonIsExplained(t *testing.T) {
	mentioned(t, `= "(\w+)"`, read(t, "../api/v1alpha1/conditions.go"), "`%s`", read(t, "conditions.md"))
}

func TestEveryAlertHasARunbookAndEveryMetricExists(t *testing.T) {
	operations, code := read(t, "operations.md"), read(t, "../internal/metrics/*.go", "../internal/proxy/*.go")
	mentioned(t, `alert: (\w+)`, read(t, "../config/observability/alerts.yaml"), "### %s\n", operations)
	mentioned(t, `"(rayguard_\w+)"`, code, "`%s`", operations)
	mentioned(t, `(rayguard_\w+?)(_bucket)?\b`, read(t, "../config/observability/*")+operations, `"%s"`, code)
}

func TestEveryCitedTestExists(t *testing.T) {
	security, tests := read(t, "security.md"), read(t, "../tests/*/*_test.go", "../internal/*/*_test.go")
	mentioned(t, "`((?:Test|Fuzz)\\w+)", security, "func %s(", tests)
	mentioned(t, "`Test\\w+/(\\w+)`", security, `sub("%s"`, tests)
}
