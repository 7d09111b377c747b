// Package manifest reads the Kubernetes objects in a file, however it was saved.
package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/rayguard/rayguard/internal/plugin/yamledit"
)

// maxFileSize is far above the 1.5 MiB that etcd takes for one object.
const maxFileSize = 32 << 20

// ReadText returns the input as UTF-8 without a byte order mark. PowerShell writes UTF-16.
func ReadText(input io.Reader) ([]byte, error) {
	decoded := transform.NewReader(input, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxFileSize+1))
	if err == nil && len(text) > maxFileSize {
		err = fmt.Errorf("it is larger than %d MiB: split it", maxFileSize>>20)
	}
	return text, err
}

// Object is one Kubernetes object, as JSON.
type Object struct {
	metav1.TypeMeta
	Name, Namespace string
	Labels          map[string]string
	// Controller is nil for an object that has none.
	Controller *metav1.OwnerReference
	Raw        []byte
}

// Read takes one object as JSON.
func Read(raw []byte) (Object, error) {
	var head struct {
		metav1.TypeMeta
		Metadata struct {
			Name, GenerateName, Namespace string
			Labels                        json.RawMessage
			OwnerReferences               []metav1.OwnerReference
		}
	}
	if err := json.Unmarshal(raw, &head); err != nil {
		return Object{}, fmt.Errorf("an object's kind or metadata cannot be read; put quotes around a name that looks like a number: %w", err)
	}
	meta := head.Metadata
	object := Object{TypeMeta: head.TypeMeta, Name: cmp.Or(meta.Name, meta.GenerateName), Namespace: meta.Namespace, Raw: raw}
	object.Controller = metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: meta.OwnerReferences})
	_ = json.Unmarshal(meta.Labels, &object.Labels) // The labels that are text are enough.
	return object, nil
}

// Group is the object's API group.
func (o Object) Group() string { return o.GroupVersionKind().Group }

// Objects returns the objects in YAML or JSON text, and those that they wrap.
func Objects(text []byte) ([]Object, error) {
	parts, err := yamledit.Split(text)
	if err != nil {
		return nil, err
	}
	var objects []Object
	for _, part := range parts {
		if part.IsFiller {
			continue
		}
		objects, err = appendPart(objects, part)
		if err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// lineEnds keeps the decoder from dropping all documents but the first.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func appendPart(objects []Object, part yamledit.Part) ([]Object, error) {
	list := Object{TypeMeta: metav1.TypeMeta{APIVersion: part.List.APIVersion, Kind: part.List.Kind}}
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(lineEnds.Replace(string(part.Text))), 4096)
	for {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, err
		}
		objects, err = unwrap(objects, document, list)
		if err != nil {
			return nil, err
		}
	}
}

// unwrap appends the object in raw, or those that it wraps. outer is the wrapper around raw.
func unwrap(objects []Object, raw json.RawMessage, outer Object) ([]Object, error) {
	if !bytes.HasPrefix(raw, []byte("{")) {
		var items []json.RawMessage
		if err := json.Unmarshal(raw, &items); err != nil {
			return objects, nil //nolint:nilerr // Text that is no object, such as an empty document.
		}
		return unwrapAll(objects, items, outer)
	}

	object, err := Read(raw)
	if err != nil {
		return nil, err
	}
	object.inheritFrom(outer)
	if object.TypeMeta == (metav1.TypeMeta{}) {
		return objects, nil
	}
	if !isWrapper(object.Kind) {
		return append(objects, object), nil
	}
	items, err := wrappedIn(raw)
	if err != nil {
		return nil, fmt.Errorf("the %s %s: %w", object.Kind, object.Name, err)
	}
	return unwrapAll(objects, items, object)
}

func unwrapAll(objects []Object, items []json.RawMessage, outer Object) ([]Object, error) {
	for _, item := range items {
		var err error
		objects, err = unwrap(objects, item, outer)
		if err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// inheritFrom fills in what an object leaves to its wrapper. The API server leaves the kind out of a list's items.
func (o *Object) inheritFrom(outer Object) {
	o.Namespace = cmp.Or(o.Namespace, outer.Namespace)
	if kind, isList := strings.CutSuffix(outer.Kind, "List"); isList && o.Kind == "" {
		o.Kind = kind
		o.APIVersion = outer.APIVersion
	}
}
