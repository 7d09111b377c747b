package manifest

import (
	"encoding/json"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestFileThatIsTooLargeIsRefused(t *testing.T) {
	_, err := ReadText(strings.NewReader(strings.Repeat("#", maxFileSize+1)))
	assert.ErrorContains(t, err, "larger than 32 MiB")
}

func TestWrappersAreBounded(t *testing.T) {
	_, err := Objects([]byte(strings.Repeat("[", 30) + strings.Repeat("]", 30)))
	assert.ErrorContains(t, err, "more than 20 levels")
}

// FuzzObjects puts an object before any text. If the whole can be read, that object comes first.
func FuzzObjects(f *testing.F) {
	f.Add("kind: List\nitems:\n- {kind: AppWrapper, spec: {components: [{template: {kind: A}}]}}\n---\n[{\"kind\": \"B\"}]")
	f.Fuzz(func(t *testing.T, text string) {
		const known = "kind: List\nitems:\n- {apiVersion: v1, kind: Pod, metadata: {name: known}}\n---\n"
		alone, err := Objects([]byte(known))
		assert.Assert(t, err == nil && len(alone) == 1 && alone[0].Name == "known")
		objects, err := Objects([]byte(known + text))
		if err != nil {
			return
		}
		assert.DeepEqual(t, objects[0], alone[0])
		for _, object := range objects {
			assert.Assert(t, object.Kind+object.APIVersion != "" && json.Valid(object.Raw))
		}
	})
}
