package yamledit

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Part is a stretch of a file that can be parsed alone.
// A parsed value takes many times the memory of its text, so a file is read part by part.
type Part struct {
	Text []byte
	// IsFiller is set for text between the others, such as a separator or a List's own fields.
	IsFiller bool
	// List is the type of the List of which this is an item. In YAML, Text is then a sequence of one.
	List ListType
}

// ListType tells what the items are where they do not say so.
type ListType struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

func (t ListType) isList() bool { return strings.HasSuffix(t.Kind, "List") }

// Split cuts text into its documents, and a List into its items. The parts add up to text, and are within the limits.
// Where they cannot stand alone, as when they share an anchor, the whole is the only part.
func Split(text []byte) ([]Part, error) {
	parts, err := splitJSON(text)
	if err != nil {
		parts = splitYAML(text)
	}
	aliased := 0
	for _, part := range parts {
		if part.IsFiller {
			continue
		}
		if _, err := parse(part.Text, &aliased); err != nil {
			_, err = Parse(text) // Its message has the right line number.
			return []Part{{Text: text}}, err
		}
	}
	return parts, nil
}

// cutter collects parts from left to right.
type cutter struct {
	text  []byte
	end   int
	parts []Part
}

// take adds a part, and whatever comes before it as filler.
func (c *cutter) take(at span, list ListType) {
	c.fillTo(at.start)
	c.parts = append(c.parts, Part{Text: c.text[at.start:at.end], List: list})
	c.end = at.end
}

func (c *cutter) fillTo(offset int) {
	if offset > c.end {
		c.parts = append(c.parts, Part{Text: c.text[c.end:offset], IsFiller: true})
		c.end = offset
	}
}

// takeDocument adds a List's items, or else all of the document.
func (c *cutter) takeDocument(whole span, list ListType, items []span) {
	if !list.isList() || len(items) == 0 {
		c.take(whole, ListType{})
		return
	}
	for _, item := range items {
		c.take(item, list)
	}
}

func splitJSON(text []byte) ([]Part, error) {
	c := cutter{text: text}
	tokens := jsonScanner{Decoder: json.NewDecoder(bytes.NewReader(text))}
	for tokens.More() {
		bracket, err := tokens.Token()
		if err != nil {
			return nil, err
		}
		whole := span{start: tokens.offset() - 1}
		var list ListType
		var items []span
		switch bracket {
		case json.Delim('{'):
			list, items, err = tokens.members()
		case json.Delim('['):
			list.Kind = "List"
			items, err = tokens.items()
		default:
			err = errNoObject
		}
		if err != nil {
			return nil, err
		}
		whole.end = tokens.offset()
		c.takeDocument(whole, list, items)
	}
	if _, err := tokens.Token(); !errors.Is(err, io.EOF) {
		return nil, errNoObject
	}
	c.fillTo(len(text))
	return c.parts, nil
}

var errNoObject = errors.New("it is no sequence of JSON objects")

// jsonScanner finds where values stand, without building them.
type jsonScanner struct{ *json.Decoder }

func (j jsonScanner) offset() int { return int(j.InputOffset()) }

// members reads the rest of an object.
func (j jsonScanner) members() (list ListType, items []span, err error) {
	for err == nil && j.More() {
		var key json.Token
		key, err = j.Token()
		if err != nil {
			break
		}
		switch key {
		case "apiVersion":
			err = j.Decode(&list.APIVersion)
		case "kind":
			err = j.Decode(&list.Kind)
		case "items":
			if bracket, _ := j.Token(); bracket != json.Delim('[') {
				return list, nil, errNoObject
			}
			items, err = j.items()
		default:
			err = j.Decode(&json.RawMessage{})
		}
	}
	if err == nil {
		_, err = j.Token()
	}
	return list, items, err
}

// items reads the rest of an array.
func (j jsonScanner) items() (items []span, err error) {
	var item json.RawMessage
	for j.More() {
		if err := j.Decode(&item); err != nil {
			return nil, err
		}
		items = append(items, span{start: j.offset() - len(item), end: j.offset()})
	}
	_, err = j.Token()
	return items, err
}

var (
	separatorLine = regexp.MustCompile(`^---([ \t]+#[^\r]*)?\s*$`)
	itemsLine     = regexp.MustCompile(`^items:([ \t]+#[^\r]*)?\s*$`)
)

func splitYAML(text []byte) []Part {
	c := cutter{text: text}
	start := 0
	offset := 0
	endDocument := func() {
		whole := span{start: start, end: offset}
		list, items := yamlItems(text, whole)
		c.takeDocument(whole, list, items)
	}
	for line := range bytes.Lines(text) {
		if bytes.HasPrefix(line, []byte("---")) && separatorLine.Match(line) {
			endDocument()
			start = offset + len(line)
		}
		offset += len(line)
	}
	endDocument()
	c.fillTo(len(text))
	return c.parts
}

// yamlItems finds the block sequence under a document's key items, and reads the type from the lines around it.
func yamlItems(text []byte, document span) (list ListType, items []span) {
	inItems := false
	dashColumn := 0
	end := document.start
	for line := range bytes.Lines(text[document.start:document.end]) {
		at := span{start: end, end: end + len(line)}
		end = at.end
		content := bytes.TrimSpace(line)
		column := len(line) - len(bytes.TrimLeft(line, " "))
		hasDash := string(content) == "-" || bytes.HasPrefix(content, []byte("- "))
		isBlank := len(content) == 0 || content[0] == '#'
		switch {
		case !inItems:
			inItems = items == nil && column == 0 && itemsLine.Match(line)
		case hasDash && (items == nil || column == dashColumn):
			dashColumn = column
			items = append(items, at)
		case items != nil && (isBlank || column > dashColumn):
			items[len(items)-1].end = at.end
		case !isBlank:
			inItems = false
		}
	}
	if items == nil {
		return list, nil
	}
	envelope := slices.Concat(text[document.start:items[0].start], text[items[len(items)-1].end:document.end])
	if file, err := Parse(envelope); err == nil && len(file.Documents) == 1 {
		root := file.Documents[0].Content[0]
		if rest := Get(root, "items"); rest != nil && rest.Kind == yaml.ScalarNode && rest.Value == "" {
			list = ListType{APIVersion: Text(root, "apiVersion"), Kind: Text(root, "kind")}
		}
	}
	return list, items
}
