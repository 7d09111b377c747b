package docs

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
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
	mentioned(t, `= "(\w+)"`, read(t, "../api/v1alpha1/conditions.go"), "`%s`", read(t, "reference/conditions.md"))
}

func TestEveryFindingIsExplained(t *testing.T) {
	mentioned(t, `\w += "(\w+)"`, read(t, "../api/v1alpha1/findings.go", "../internal/plugin/audit/kinds.go"), "`%s`", read(t, "reference/findings.md"))
}

func TestEveryAlertHasARunbookAndEveryMetricExists(t *testing.T) {
	operations, code := read(t, "operations.md"), read(t, "../internal/operator/metrics/*.go", "../internal/proxy/audit/*.go", "../internal/proxy/archive/*.go")
	mentioned(t, `alert: (\w+)`, read(t, "../config/observability/alerts.yaml"), "### %s\n", operations)
	mentioned(t, `"(rayguard_\w+)"`, code, "`%s`", operations)
	mentioned(t, `(rayguard_\w+?)(_bucket)?\b`, read(t, "../config/observability/*.*")+operations, `"%s"`, code)
}

var (
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	codeSpan    = regexp.MustCompile("`[^`\n]+`")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^a-z0-9 -]`)
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, pattern := range []string{"../*.md", "*.md", "*/*.md"} {
		pages, _ := filepath.Glob(pattern)
		for _, page := range pages {
			for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(read(t, page), ""), -1) {
				target := filepath.Join(filepath.Dir(page), cmp.Or(match[1], filepath.Base(page)))
				if _, err := os.Stat(target); !assert.Check(t, err, page) || match[2] == "" {
					continue
				}
				assert.Check(t, slices.ContainsFunc(heading.FindAllStringSubmatch(read(t, target), -1), func(title []string) bool {
					return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == match[2]
				}), "%s links to %s", page, match[0])
			}
		}
	}
}
