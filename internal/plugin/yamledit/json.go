package yamledit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
)

// span is a range of bytes in the text.
type span struct{ start, end int }

// jsonEntry is where a member of an object, or an item of an array, stands among its siblings.
type jsonEntry struct {
	span
	previousEnd, nextStart int
}

// jsonParser builds the same tree as YAML's parser, which cannot read all JSON.
type jsonParser struct {
	text   []byte
	tokens *json.Decoder
	// entries are by a member's key, or by the item itself.
	entries map[*yaml.Node]jsonEntry
}

func parseJSON(text []byte) ([]*yaml.Node, map[*yaml.Node]jsonEntry, error) {
	p := &jsonParser{text: text, tokens: json.NewDecoder(bytes.NewReader(text)), entries: map[*yaml.Node]jsonEntry{}}
	p.tokens.UseNumber()
	var documents []*yaml.Node
	for p.tokens.More() {
		root, err := p.node(1)
		if err != nil {
			return nil, nil, err
		}
		documents = append(documents, &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{root}})
	}
	if _, err := p.tokens.Token(); !errors.Is(err, io.EOF) {
		return nil, nil, errors.New("a bracket closes nothing")
	}
	return documents, p.entries, nil
}

func (p *jsonParser) offset() int { return int(p.tokens.InputOffset()) }

func (p *jsonParser) node(depth int) (*yaml.Node, error) {
	token, err := p.tokens.Token()
	if err != nil {
		return nil, err
	}
	bracket, isContainer := token.(json.Delim)
	if !isContainer {
		text, _ := token.(string) // No caller reads numbers or booleans.
		return &yaml.Node{Kind: yaml.ScalarNode, Value: text}, nil
	}
	if depth > MaxDepth {
		return nil, errTooDeep
	}
	node := &yaml.Node{Kind: yaml.MappingNode}
	nodesPerEntry := 2
	if bracket == '[' {
		node.Kind = yaml.SequenceNode
		nodesPerEntry = 1
	}
	previousEnd := p.offset()
	for p.tokens.More() {
		entry := jsonEntry{span: span{start: p.nextToken(previousEnd)}, previousEnd: previousEnd}
		for range nodesPerEntry {
			child, err := p.node(depth + 1)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		previousEnd = p.offset()
		entry.end = previousEnd
		entry.nextStart = p.nextToken(previousEnd)
		p.entries[node.Content[len(node.Content)-nodesPerEntry]] = entry
	}
	_, err = p.tokens.Token()
	return node, err
}

func (p *jsonParser) nextToken(offset int) int {
	return len(p.text) - len(bytes.TrimLeft(p.text[offset:], ", \t\r\n"))
}

// cutJSON drops each entry with the comma after it or, where no entry follows, with the one before it.
func cutJSON(text []byte, entries map[*yaml.Node]jsonEntry, removals []removal) []byte {
	var cuts []span
	for _, r := range removals {
		entry := entries[r.start]
		last := len(r.parent.Content) - 1
		if !r.isItem {
			last--
		}
		if last >= 0 && entries[r.parent.Content[last]].start > entry.start {
			cuts = append(cuts, span{start: entry.start, end: entry.nextStart})
		} else {
			cuts = append(cuts, span{start: entry.previousEnd, end: entry.end})
		}
	}
	slices.SortFunc(cuts, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	out := make([]byte, 0, len(text))
	from := 0
	for _, cut := range cuts { // One may lie inside another.
		out = append(out, text[from:max(from, cut.start)]...)
		from = max(from, cut.end)
	}
	return append(out, text[from:]...)
}
