// Package yamledit removes entries from YAML or JSON text, and leaves the rest
// as it was written: order, comments, and for JSON and block YAML every other line.
package yamledit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
)

// File is parsed text.
type File struct {
	Documents []*yaml.Node

	text []byte
	// jsonEntries is nil for YAML.
	jsonEntries map[*yaml.Node]jsonEntry
	removed     []removal
}

// removal is where an entry stood.
type removal struct {
	// start is the key, or the item of a sequence.
	start  *yaml.Node
	parent *yaml.Node
	isItem bool
}

// Parse reads YAML documents, or JSON values one after the other.
func Parse(text []byte) (*File, error) { return parse(text, new(0)) }

// parse adds the values that aliases repeat to aliased.
func parse(text []byte, aliased *int) (*File, error) {
	documents, entries, err := parseJSON(text)
	if errors.Is(err, errTooDeep) {
		return nil, err
	}
	if err == nil && len(documents) > 0 {
		return &File{Documents: documents, text: text, jsonEntries: entries}, nil
	}
	documents, err = parseYAML(text)
	if err != nil {
		return nil, fmt.Errorf("it is neither YAML nor JSON: %w", err)
	}
	return &File{Documents: documents, text: text}, checkLimits(documents, aliased)
}

func parseYAML(text []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		document := &yaml.Node{}
		err := decoder.Decode(document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

func resolve(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// find returns the mapping that holds key, which may be one merged in by <<, and the key's index there.
func find(mapping *yaml.Node, key string) (*yaml.Node, int) {
	mapping = resolve(mapping)
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil, 0
	}
	var merged []*yaml.Node
	for i := 0; i < len(mapping.Content); i += 2 {
		value := mapping.Content[i+1]
		switch mapping.Content[i].Value {
		case key:
			return mapping, i
		case "<<":
			merged = append([]*yaml.Node{value}, Items(value)...)
		}
	}
	for _, source := range merged {
		if holder, i := find(source, key); holder != nil {
			return holder, i
		}
	}
	return nil, 0
}

// Get follows keys, and returns nil if one is missing.
func Get(node *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		holder, i := find(node, key)
		if holder == nil {
			return nil
		}
		node = holder.Content[i+1]
	}
	return resolve(node)
}

// Text returns the scalar at keys, or is empty.
func Text(node *yaml.Node, keys ...string) string {
	node = Get(node, keys...)
	if node == nil {
		return ""
	}
	return node.Value
}

// Items returns the items of the sequence at keys.
func Items(node *yaml.Node, keys ...string) []*yaml.Node {
	node = Get(node, keys...)
	if node == nil || node.Kind != yaml.SequenceNode {
		return nil
	}
	return slices.Clone(node.Content)
}

// RemoveKey reports whether the key was there.
func (f *File) RemoveKey(mapping *yaml.Node, key string) bool {
	holder, i := find(mapping, key)
	if holder == nil {
		return false
	}
	f.removed = append(f.removed, removal{start: holder.Content[i], parent: holder})
	holder.Content = slices.Delete(holder.Content, i, i+2)
	return true
}

// RemoveItems removes the items that match from the sequence at key, and the key if none is left.
func (f *File) RemoveItems(mapping *yaml.Node, key string, match func(*yaml.Node) bool) []*yaml.Node {
	sequence := Get(mapping, key)
	var gone, kept []*yaml.Node
	for _, item := range Items(sequence) {
		if match(item) {
			gone = append(gone, item)
			f.removed = append(f.removed, removal{start: item, parent: sequence, isItem: true})
		} else {
			kept = append(kept, item)
		}
	}
	if len(gone) == 0 {
		return nil
	}
	sequence.Content = kept
	if len(kept) == 0 && sequence.Anchor == "" {
		f.RemoveKey(mapping, key)
	}
	return gone
}

// Bytes returns the text without what was removed.
func (f *File) Bytes() ([]byte, error) {
	if len(f.removed) == 0 {
		return f.text, nil
	}
	if f.jsonEntries != nil {
		return cutJSON(f.text, f.jsonEntries, f.removed), nil
	}
	// Cutting lines cannot handle flow style or anchors, so its result is read back before it is trusted.
	if out := cutLines(f.text, f.removed); f.readsBack(out) {
		return out, nil
	}
	out, err := encodeYAML(f.Documents)
	if err == nil && !f.readsBack(out) {
		err = errors.New("what is to go defines an anchor that is used elsewhere: write that alias out, and try again")
	}
	if root := f.Documents[0].Content[0]; root.Kind == yaml.SequenceNode && root.Style&yaml.FlowStyle == 0 {
		out = indent(out, root.Column-1) // It may be an item of a List.
	}
	if bytes.Contains(f.text, []byte("\r\n")) {
		out = bytes.ReplaceAll(out, []byte("\n"), []byte("\r\n"))
	}
	return out, err
}

func indent(text []byte, spaces int) (indented []byte) {
	for line := range bytes.Lines(text) {
		indented = append(indented, bytes.Repeat([]byte(" "), spaces)...)
		indented = append(indented, line...)
	}
	return indented
}

func (f *File) readsBack(text []byte) bool {
	documents, err := parseYAML(text)
	return err == nil && slices.EqualFunc(documents, f.Documents, sameContent)
}

func sameContent(a, b *yaml.Node) bool {
	bothNull := a.ShortTag() == "!!null" && b.ShortTag() == "!!null"
	return bothNull || (a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameContent))
}

func encodeYAML(documents []*yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	for _, document := range documents {
		untagMerges(document)
		if err := encoder.Encode(document); err != nil {
			return nil, err
		}
	}
	err := encoder.Close()
	return out.Bytes(), err
}

// untagMerges keeps the encoder from writing "!!merge <<".
func untagMerges(node *yaml.Node) {
	if node.Tag == "!!merge" {
		node.Tag = ""
	}
	for _, child := range node.Content {
		untagMerges(child)
	}
}
