package mask

import (
	"errors"

	"golang.org/x/text/transform"

	"github.com/rayguard/rayguard/internal/proxy/limits"
)

// envKey is in every spelling of a runtime_env field, once case, dashes and underscores are ignored.
const envKey = "runtimeenv"

// envMask replaces each string below a JSON key that holds envKey, and keeps the keys and the shape. It works
// byte by byte, since a decoder would hold a whole string of a tenant's choosing, and would refuse Python's NaN.
type envMask struct {
	// inObject has an entry for each open object or array.
	inObject []bool
	// maskedDepth is that of the object whose current value is masked, or 0.
	maskedDepth int
	// matched counts the letters of envKey that the current key has shown.
	matched int
	// atKey is set where a string is an object's key, not a value.
	atKey    bool
	inString bool
	// escaped is set after a backslash in a string.
	escaped bool
	// hiding is set in a string that is masked, and replacementPending until its replacement is written.
	hiding             bool
	replacementPending bool
}

func (m *envMask) Reset() { *m = envMask{} }

func (m *envMask) Transform(dst, src []byte, _ bool) (written, read int, err error) {
	for ; read < len(src); read++ {
		if len(dst)-written <= len(hidden) {
			return written, read, transform.ErrShortDst
		}
		if len(m.inObject) > limits.JSONDepth {
			return written, read, errors.New("the answer is nested too deeply to be masked")
		}
		c := src[read]
		endsString := m.inString && !m.escaped && c == '"'
		switch {
		case !m.inString:
			m.outsideString(c)
		case endsString:
			m.inString = false
			m.hiding = false
		default:
			m.escaped = !m.escaped && c == '\\'
			if m.hiding {
				written += copy(dst[written:], m.replacement(c))
				continue
			}
			m.matchKey(c)
		}
		dst[written] = c
		written++
	}
	return written, read, nil
}

// replacement is empty after a string's first byte. Ray's clients parse a string that holds JSON, so that stays JSON.
func (m *envMask) replacement(c byte) string {
	first := m.replacementPending
	m.replacementPending = false
	switch {
	case !first:
		return ""
	case c == '{':
		return "{}"
	default:
		return hidden
	}
}

// outsideString follows the structure of the JSON.
func (m *envMask) outsideString(c byte) {
	depth := len(m.inObject)
	if (c == ',' || c == '}') && depth == m.maskedDepth {
		m.maskedDepth = 0
	}
	switch c {
	case '"':
		m.inString = true
		m.matched = 0
		m.hiding = !m.atKey && m.maskedDepth > 0
		m.replacementPending = m.hiding
	case '{', '[':
		m.inObject = append(m.inObject, c == '{')
		m.atKey = c == '{'
	case '}', ']':
		m.inObject = m.inObject[:max(0, depth-1)]
		m.atKey = false
	case ',':
		m.atKey = depth > 0 && m.inObject[depth-1]
	case ':':
		m.atKey = false
	}
}

// matchKey looks for envKey in the current key, and starts to mask once it is complete.
func (m *envMask) matchKey(c byte) {
	if !m.atKey || m.maskedDepth > 0 || c == '_' || c == '-' {
		return
	}
	const lowerCase = 'a' - 'A'
	if c|lowerCase != envKey[m.matched] {
		m.matched = 0
	}
	if c|lowerCase == envKey[m.matched] {
		m.matched++
	}
	if m.matched == len(envKey) {
		m.maskedDepth = len(m.inObject)
	}
}
