package migrate

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/internal/plugin/manifest"
	"github.com/rayguard/rayguard/tests/harness"
)

func TestFilesAsPeopleSaveThemReadAlike(t *testing.T) {
	const clean = "kind: A\napiVersion: v1\n---\nkind: B\napiVersion: v1\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	assert.NilError(t, err)
	for _, text := range []string{
		clean, utf16, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "# Only a comment.\n---\n" + clean + "---\n",
		"\ufeff{\"kind\": \"A\", \"apiVersion\": \"v1\"}\n{\"kind\": \"B\", \"apiVersion\": \"v1\"}",
		`{"kind": "List", "apiVersion": "v1", "items": [{"kind": "A", "apiVersion": "v1"}, {"kind": "B", "apiVersion": "v1"}]}`,
	} {
		read, err := manifest.ReadText(strings.NewReader(text))
		assert.NilError(t, err, text)
		objects, err := harness.Objects(strings.NewReader(strip(t, string(read))))
		assert.NilError(t, err, text)
		assert.Assert(t, len(objects) == 2 && objects[0].GetKind()+objects[1].GetKind() == "AB", text)
	}
}
