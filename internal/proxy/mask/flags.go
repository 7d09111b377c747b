// Package mask hides secrets in the JSON that Ray answers with, as it streams by.
package mask

import (
	"bytes"
	"net/http"

	"golang.org/x/text/transform"

	"github.com/rayguard/rayguard/internal/wire/webguard"
)

const (
	// Ray spells the flag in four ways, which all end in this.
	passwordFlag = "password="
	// Workers that are starting have the whole runtime_env behind this.
	runtimeEnvFlag = "serialized-runtime-env"
	hidden         = "(hidden)"
)

// Passwords hides the values of flags such as --redis-password in command lines.
func Passwords(response *http.Response) { apply(response, &flagMask{flag: passwordFlag}) }

// RuntimeEnvs hides the values of each runtime_env.
func RuntimeEnvs(response *http.Response) {
	apply(response, transform.Chain(&flagMask{flag: runtimeEnvFlag}, &envMask{}))
}

func apply(response *http.Response, masker transform.Transformer) {
	webguard.ReplaceBody(response, transform.NewReader(response.Body, masker))
}

// flagMask drops the rest of each JSON string after flag. It cannot
// stop sooner: a value may hold spaces, and one string may hold a whole command.
type flagMask struct {
	flag            string
	hiding, escaped bool
}

func (m *flagMask) Reset() { *m = flagMask{flag: m.flag} }

func (m *flagMask) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		rest := src[read:]
		switch {
		case m.hiding && (m.escaped || rest[0] != '"'):
			m.escaped = !m.escaped && rest[0] == '\\'
			read++
		case len(dst)-written < len(m.flag)+len(hidden):
			return written, read, transform.ErrShortDst
		case rest[0] == m.flag[0] && bytes.HasPrefix(rest, []byte(m.flag)):
			written += copy(dst[written:], m.flag+hidden)
			read += len(m.flag)
			m.hiding = true
		case len(rest) < len(m.flag) && !atEOF:
			return written, read, transform.ErrShortSrc
		default:
			dst[written] = rest[0]
			m.hiding = false
			written++
			read++
		}
	}
	return written, read, nil
}
