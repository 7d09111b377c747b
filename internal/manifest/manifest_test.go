package manifest

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"gotest.tools/v3/assert"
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
		objects, err := Objects(strings.NewReader(text))
		assert.NilError(t, err, text)
		assert.Assert(t, len(objects) == 2 && objects[0].GetKind()+objects[1].GetKind() == "AB", text)
	}
}

func TestBadInputIsRefusedWithItsPlace(t *testing.T) {
	_, err := Objects(strings.NewReader("kind: A\napiVersion: v1\n---\nname: no kind\n"))
	assert.ErrorContains(t, err, "document 2")
	_, err = Objects(strings.NewReader(strings.Repeat("#", MaxSize+1)))
	assert.ErrorContains(t, err, "larger than 32 MiB")
}
