package seal

import (
	"errors"
	"testing"

	"gotest.tools/v3/assert"
)

func TestValueOpensOnlyUnderItsKeyAndPurpose(t *testing.T) {
	box, boxErr := New(NewKey())
	other, otherErr := New(NewKey())
	assert.NilError(t, errors.Join(boxErr, otherErr))
	sealed := box.Seal("session a", []byte("value"))
	for name, c := range map[string]struct {
		box                 *Box
		purpose, text, want string
	}{
		"as it was sealed": {box, "session a", sealed, "value"},
		"another purpose":  {box, "session b", sealed, ""},
		"another key":      {other, "session a", sealed, ""},
		"cut short":        {box, "session a", sealed[:len(sealed)-4], ""},
		"empty":            {box, "session a", "", ""},
	} {
		value, err := c.box.Open(c.purpose, c.text)
		assert.Check(t, string(value) == c.want && (err == nil) == (c.want != ""), name)
	}
	_, err := New([]byte("sixteen bytes..."))
	assert.ErrorContains(t, err, "not 32")
}
