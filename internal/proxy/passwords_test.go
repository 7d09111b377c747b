package proxy

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/transform"
	"gotest.tools/v3/assert"
)

func FuzzPasswordMask(f *testing.F) {
	f.Add("--redis_", "s3cret", "--port=6379")
	f.Add("python worker.py --redis-", `a "b\ c\`, "passwor")
	f.Add(strings.Repeat("p", 5000), strings.Repeat(`"`, 5000), "")
	f.Fuzz(func(t *testing.T, before, password, next string) {
		if strings.Contains(before+" "+next, passwordFlag) {
			return
		}
		sent, _ := json.Marshal([]string{before + passwordFlag + password, next})
		want, _ := json.Marshal([]string{before + hiddenPassword, next})
		for _, body := range []io.Reader{bytes.NewReader(sent), iotest.OneByteReader(bytes.NewReader(sent))} {
			got, err := io.ReadAll(transform.NewReader(body, &passwordMask{}))
			assert.NilError(t, err)
			assert.Equal(t, string(got), string(want))
		}
	})
}
