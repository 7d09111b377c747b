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

func FuzzObjects(f *testing.F) {
	f.Add("kind: List\nitems:\n- {kind: AppWrapper, spec: {components: [{template: {kind: A}}]}}\n---\n[{\"kind\": \"B\"}]")
	f.Fuzz(func(t *testing.T, text string) {
		objects, _ := Objects([]byte(text))
		for _, object := range objects {
			assert.Assert(t, object.Kind+object.APIVersion != "" && json.Valid(object.Raw))
		}
	})
}
