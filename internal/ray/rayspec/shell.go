package rayspec

import "strings"

// commandEnd is the word that stands for whatever ends a shell's command.
const commandEnd = ";"

// shellWords splits a script into words. It ignores most quotes, since a whole script is often one quoted argument.
type shellWords struct {
	text string
	at   int
	// Nothing closes a group that opens after these, so no search for its end is started there.
	lastParenthesis, lastQuote int
}

func newShellWords(text string) *shellWords {
	text = strings.ReplaceAll(text, "\\\n", " ")
	return &shellWords{
		text:            text,
		lastParenthesis: strings.LastIndexByte(text, ')'),
		lastQuote:       strings.LastIndexByte(text, '\''),
	}
}

func isBlank(c byte) bool     { return c == ' ' || c == '\t' || c == '\r' }
func isSeparator(c byte) bool { return c == ';' || c == '&' || c == '|' || c == '\n' }

// next returns a part of the text, or commandEnd.
func (w *shellWords) next() (word string, more bool) {
	for w.at < len(w.text) && isBlank(w.text[w.at]) {
		w.at++
	}
	if w.at == len(w.text) {
		return "", false
	}
	if isSeparator(w.text[w.at]) {
		w.at++
		return commandEnd, true
	}
	start := w.at
	for w.at < len(w.text) && !isBlank(w.text[w.at]) && !isSeparator(w.text[w.at]) {
		w.at += w.unitLength()
	}
	return w.text[start:w.at], true
}

// unitLength keeps a substitution or quoted JSON in one word. A substitution that is a whole command, such as $(ray start), is split.
func (w *shellWords) unitLength() int {
	rest := w.text[w.at:]
	switch {
	case strings.HasPrefix(rest, "$(") && w.at < w.lastParenthesis && !strings.HasPrefix(rest, "$(ray "):
		return strings.IndexByte(rest, ')') + 1
	case strings.HasPrefix(rest, "'{") && w.at < w.lastQuote:
		return strings.IndexByte(rest[1:], '\'') + 2
	default:
		return 1
	}
}
