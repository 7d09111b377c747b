package yamledit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// cutLines drops the lines of entries in block style. Comments before and after an entry stay.
func cutLines(text []byte, removals []removal) []byte {
	lines := slices.Collect(strings.Lines(string(text)))
	kept := slices.Clone(lines)
	cut := map[int]bool{}
	for _, r := range removals {
		first := r.start.Line - 1
		column := r.start.Column - 1
		if first >= len(lines) || column > len(lines[first]) {
			return nil
		}
		if r.parent.Style&yaml.FlowStyle != 0 && cut[first] {
			continue // Many entries can share one long line.
		}
		cut[first] = true
		if r.isItem {
			column = strings.LastIndex(lines[first][:column], "-")
		}
		for i := first; i <= lastLine(lines, first, column, r.isItem); i++ {
			kept[i] = ""
		}
	}
	// A mapping that is an item and has lost its first key has lost its dash too. The next key gets it.
	for _, r := range removals {
		lead := lines[r.start.Line-1][:r.start.Column-1]
		if r.isItem || r.parent.Style&yaml.FlowStyle != 0 || strings.TrimSpace(lead) == "" || len(r.parent.Content) == 0 {
			continue
		}
		if next := r.parent.Content[0].Line - 1; next < len(kept) && len(kept[next]) > len(lead) {
			kept[next] = lead + kept[next][len(lead):]
		}
	}
	return []byte(strings.Join(kept, ""))
}

// lastLine finds the end of the entry that starts at first and column. A key's sequence need not be indented.
func lastLine(lines []string, first, column int, isItem bool) int {
	last := first
	for i := first + 1; i < len(lines); i++ {
		content := strings.TrimSpace(lines[i])
		indent := len(lines[i]) - len(strings.TrimLeft(lines[i], " "))
		switch {
		case content == "" || (content[0] == '#' && indent <= column):
			// It belongs to the entry only if more of the entry follows.
		case indent > column || (indent == column && !isItem && strings.HasPrefix(content+" ", "- ")):
			last = i
		default:
			return last
		}
	}
	return last
}
