package migrate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Strip returns text without what CodeFlare injected into its RayClusters, and says what that was.
// Text without any of it is returned as it is.
func Strip(text []byte) (stripped []byte, removed []string, err error) {
	s := &stripper{}
	if utilyaml.IsJSONBuffer(text) || bytes.HasPrefix(text, []byte("[")) {
		stripped, err = s.stripJSON(text)
	} else {
		stripped, err = s.stripYAML(text)
	}
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("it is neither YAML nor JSON: %w", err)
	case !s.sawObject:
		return nil, nil, errors.New("it holds no Kubernetes object: give a manifest, such as the output of kubectl get raycluster NAME -o yaml")
	case len(s.removed) == 0:
		return text, nil, nil
	case bytes.Contains(text, []byte("\r\n")):
		return bytes.ReplaceAll(stripped, []byte("\n"), []byte("\r\n")), s.removed, nil
	default:
		return stripped, s.removed, nil
	}
}

// stripYAML keeps order and comments. Aliases are written out, since what is to go may be shared with what is to stay.
func (s *stripper) stripYAML(text []byte) ([]byte, error) {
	plain := strings.ReplaceAll(string(text), "\r\n", "\n")
	decoder := yaml.NewDecoder(strings.NewReader(plain))
	style := &yaml.EncoderOptions{SeqIndent: yaml.SequenceIndentStyle(yaml.DeriveSeqIndentStyle(plain))}
	var documents [][]byte
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return bytes.Join(documents, []byte("---\n")), nil
		}
		// Decoding refuses aliases that repeat without bound.
		if err := cmp.Or(err, document.Decode(new(any))); err != nil {
			return nil, err
		}
		root := yaml.NewRNode(document.Content[0])
		if err := root.DeAnchor(); err != nil {
			return nil, err
		}
		s.visit(root)
		encoded, err := yaml.MarshalWithOptions(&document, style)
		if err != nil {
			return nil, err
		}
		documents = append(documents, encoded)
	}
}

// stripJSON sorts the keys, as kubectl does. YAML's parser cannot read all JSON.
func (s *stripper) stripJSON(text []byte) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "    ")
	encoder.SetEscapeHTML(false)
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return out.Bytes(), nil
		} else if err != nil {
			*s = stripper{}
			return s.stripYAML(text) // In flow style, it starts like JSON.
		}
		var before, after any // These keep the fields that we do not know.
		var root yaml.Node
		if err := cmp.Or(utiljson.Unmarshal(raw, &before), root.Encode(before)); err != nil {
			return nil, err
		}
		s.visit(yaml.NewRNode(&root))
		if err := cmp.Or(root.Decode(&after), encoder.Encode(after)); err != nil {
			return nil, err
		}
	}
}

// get follows keys, and returns nil if one is missing.
func get(node *yaml.RNode, keys ...string) *yaml.RNode {
	found, _ := node.Pipe(yaml.Lookup(keys...))
	return found
}

func textAt(node *yaml.RNode, keys ...string) string { return yaml.GetValue(get(node, keys...)) }

func itemsAt(node *yaml.RNode, keys ...string) []*yaml.RNode {
	items, _ := get(node, keys...).Elements()
	return items
}

// removeKey reports whether the key was there.
func removeKey(mapping *yaml.RNode, key string) bool {
	removed, _ := mapping.Pipe(yaml.Clear(key))
	return removed != nil
}

// removeItems removes the items that match from the sequence at key, and the key if none is left.
func removeItems(mapping *yaml.RNode, key string, match func(*yaml.RNode) bool) (gone []*yaml.RNode) {
	var kept []*yaml.Node
	for _, item := range itemsAt(mapping, key) {
		if match(item) {
			gone = append(gone, item)
		} else {
			kept = append(kept, item.YNode())
		}
	}
	if gone != nil {
		get(mapping, key).YNode().Content = kept
		_ = mapping.PipeE(yaml.FieldClearer{Name: key, IfEmpty: true})
	}
	return gone
}
