package yamledit

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// parseJSON builds the same tree as YAML's parser, which cannot read all JSON.
func parseJSON(text []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var value json.RawMessage // This pass checks the syntax and bounds the depth.
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		tokens := json.NewDecoder(bytes.NewReader(value))
		tokens.UseNumber()
		root, err := jsonNode(tokens)
		if err != nil {
			return nil, err
		}
		documents = append(documents, &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{root}})
	}
}

func jsonNode(tokens *json.Decoder) (*yaml.Node, error) {
	token, err := tokens.Token()
	if err != nil {
		return nil, err
	}
	if text, ok := token.(string); ok {
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: text}, nil
	}
	node := &yaml.Node{Kind: yaml.MappingNode}
	if token == json.Delim('[') {
		node.Kind = yaml.SequenceNode
	} else if token != json.Delim('{') {
		literal, err := json.Marshal(token)
		return &yaml.Node{Kind: yaml.ScalarNode, Value: string(literal)}, err
	}
	for tokens.More() {
		child, err := jsonNode(tokens)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	_, err = tokens.Token()
	return node, err
}

var firstIndent = regexp.MustCompile(`\n([ \t]+)`)

// encodeJSON indents as original does.
func encodeJSON(documents []*yaml.Node, original []byte) ([]byte, error) {
	var out bytes.Buffer
	for _, document := range documents {
		var compact bytes.Buffer
		err := writeJSON(&compact, document.Content[0])
		if indent := firstIndent.FindSubmatch(original); indent != nil {
			err = errors.Join(err, json.Indent(&out, compact.Bytes(), "", string(indent[1])))
		} else {
			err = errors.Join(err, json.Compact(&out, compact.Bytes()))
		}
		if err != nil {
			return nil, err
		}
		out.Truncate(len(bytes.TrimRight(out.Bytes(), "\n")))
		out.WriteByte('\n')
	}
	return out.Bytes(), nil
}

func writeJSON(out *bytes.Buffer, node *yaml.Node) error {
	if node.Style == yaml.DoubleQuotedStyle {
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(node.Value)
	}
	if node.Kind == yaml.ScalarNode {
		out.WriteString(node.Value)
		return nil
	}
	brackets, separators := "[]", ",,"
	if node.Kind == yaml.MappingNode {
		brackets, separators = "{}", ",:"
	}
	out.WriteByte(brackets[0])
	for i, child := range node.Content {
		if i > 0 {
			out.WriteByte(separators[i%2])
		}
		if err := writeJSON(out, child); err != nil {
			return err
		}
	}
	out.WriteByte(brackets[1])
	return nil
}
