package proxy

import (
	"bytes"
	"io"
	"net/http"

	"golang.org/x/text/transform"
)

// commandLineRoutes show the command lines of Ray's processes, which hold the Redis password.
var commandLineRoutes = []string{"/nodes", "/nodes/*", "/logical/actors", "/logical/actors/*"}

const (
	// Ray spells the flag in four ways, which all end in this.
	passwordFlag   = "password="
	hiddenPassword = passwordFlag + "(hidden)"
)

func hidePasswords(response *http.Response) {
	response.Header.Del("Content-Length")
	response.ContentLength = -1
	response.Body = struct {
		io.Reader
		io.Closer
	}{transform.NewReader(response.Body, &passwordMask{}), response.Body}
}

// passwordMask drops the rest of each JSON string after passwordFlag. It cannot
// stop sooner: a password may hold spaces, and one string may hold a whole command.
type passwordMask struct{ hiding, escaped bool }

func (m *passwordMask) Reset() { *m = passwordMask{} }

func (m *passwordMask) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		rest := src[read:]
		switch {
		case m.hiding && (m.escaped || rest[0] != '"'):
			m.escaped = !m.escaped && rest[0] == '\\'
			read++
		case len(dst)-written < len(hiddenPassword):
			return written, read, transform.ErrShortDst
		case rest[0] == passwordFlag[0] && bytes.HasPrefix(rest, []byte(passwordFlag)):
			written += copy(dst[written:], hiddenPassword)
			read += len(passwordFlag)
			m.hiding = true
		case len(rest) < len(passwordFlag) && !atEOF:
			return written, read, transform.ErrShortSrc
		default:
			dst[written], m.hiding = rest[0], false
			written++
			read++
		}
	}
	return written, read, nil
}
