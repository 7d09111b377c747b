package mask

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"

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
		want, _ := json.Marshal([]string{before + passwordFlag + hidden, next})
		for _, body := range []io.Reader{bytes.NewReader(sent), iotest.OneByteReader(bytes.NewReader(sent))} {
			got, err := io.ReadAll(transform.NewReader(body, &flagMask{flag: passwordFlag}))
			assert.NilError(t, err)
			assert.Equal(t, string(got), string(want))
		}
	})
}

// namesEnv goes by a key as it is written in JSON, in ASCII. Ray escapes no letter of its own field names.
func namesEnv(key string) bool {
	written, _ := json.Marshal(key)
	return strings.Contains(strings.Map(func(c rune) rune {
		switch {
		case c == '_' || c == '-':
			return -1
		case c > unicode.MaxASCII:
			return ' '
		default:
			return unicode.ToLower(c)
		}
	}, string(written)), envKey)
}

// masked is what envMask should do, on a decoded value.
func masked(value any, hiding bool) any {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			value[key] = masked(inner, hiding || namesEnv(key))
		}
	case []any:
		for i, inner := range value {
			value[i] = masked(inner, hiding)
		}
	case string:
		if hiding && strings.HasPrefix(value, "{") {
			return "{}"
		} else if hiding && value != "" {
			return hidden
		}
	}
	return value
}

func FuzzEnvMask(f *testing.F) {
	f.Add(`{"a": "runtime_env", "runtime_env": {"env_vars": {"KEY": "s\"e,c}", "E": ""}, "pip": ["x", {"y": "z"}], "n": 1}, "z": "kept"}`)
	f.Add(`[{"serializedRuntimeEnv": "{\"a\": \"b\"}", "t": "kept"}, {"runruntime-env_info": null, "u": ["kept"]}, "kept"]`)
	f.Add(`{"a\\": "b\\", "c\"": "\"runtime_env\": \u00e9", "runtime_env": {"k\\": "\\", "l": "\n"}, "z": "\\"}`)
	f.Add(`{"runtime_env": "` + strings.Repeat(`\\`, 5000) + `"}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _, _ = transform.String(&envMask{}, text) // Whatever a head sends, it must not panic.
		var value any
		if json.Unmarshal([]byte(text), &value) != nil {
			return
		}
		sent, _ := json.Marshal(value)
		want, _ := json.Marshal(masked(value, false))
		for _, body := range []io.Reader{bytes.NewReader(sent), iotest.OneByteReader(bytes.NewReader(sent))} {
			got, err := io.ReadAll(transform.NewReader(body, &envMask{}))
			assert.NilError(t, err)
			assert.Equal(t, string(got), string(want))
		}
	})
}
