package lenient

import (
	"bytes"
	"regexp"
)

// Decoded, a list's item can take 400 times its size, so objects are limited by what they hold and not by their bytes.
const (
	MaxListItems = 20_000
	MaxValues    = 200_000
)

// extent is what one pass over a JSON text shows.
type extent struct {
	listItems, values int
	costlyNumber      bool
}

func (e extent) isTooLarge() bool { return e.listItems > MaxListItems || e.values > MaxValues }

// IsTooLarge reports whether a JSON text is past the limits. It allocates nothing.
func IsTooLarge(data []byte) bool { return measure(data).isTooLarge() }

// measure counts as a list's items the objects that follow a bracket or a comma.
func measure(data []byte) (e extent) {
	var previous byte
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case ' ', '\t', '\r', '\n':
			continue
		case '"':
			end := stringEnd(data, i+1)
			e.costlyNumber = e.costlyNumber || isCostlyNumber(data[i+1:end])
			i = end
			previous = '"'
			continue
		case '{', 'n': // A null becomes an empty struct.
			if previous == '[' || previous == ',' {
				e.listItems++
			}
		case ',':
			e.values++
		}
		previous = data[i]
	}
	return e
}

// stringEnd returns the index of the closing quote, or the length of data.
func stringEnd(data []byte, start int) int {
	for i := start; i < len(data); i++ {
		switch data[i] {
		case '\\':
			i++
		case '"':
			return i
		}
	}
	return len(data)
}

// costlyNumber finds what may be a quantity that takes minutes to parse, such as 1e-999999999.
var costlyNumber = regexp.MustCompile(`^[-+0-9.]*(?:[0-9.][eE][-+]?[0-9]{3}|[0-9]{40})`)

func isCostlyNumber(text []byte) bool {
	text = bytes.TrimSpace(text) // As a quantity's reader does.
	return len(text) > 0 && bytes.IndexByte([]byte("-+0123456789."), text[0]) >= 0 && costlyNumber.Match(text)
}
