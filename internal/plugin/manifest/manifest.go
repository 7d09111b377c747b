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
)

// maxFileSize is far above the 1.5 MiB that etcd takes for one object.
const maxFileSize = 32 << 20

// maxWrappers bounds how often the same text is read. A List of AppWrappers has two.
const maxWrappers = 20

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

// lineEnds keeps the decoder from dropping all documents but the first.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Objects returns the objects in YAML or JSON text, and those that they wrap. It reads as kubectl does.
func Objects(text []byte) (objects []Object, err error) {
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(lineEnds.Replace(string(text))), 4096)
	for number := 1; ; number++ {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, fmt.Errorf("its document %d is neither YAML nor JSON: %w", number, err)
		}
		objects, err = unwrap(objects, document, Object{}, 0)
		if err != nil {
			return nil, err
		}
	}
}

// unwrap appends the object in raw, or those that it wraps. outer is the innermost of the depth wrappers around raw.
func unwrap(objects []Object, raw json.RawMessage, outer Object, depth int) ([]Object, error) {
	var items []json.RawMessage
	switch {
	case depth > maxWrappers:
		return nil, fmt.Errorf("its lists are nested more than %d levels deep: flatten them", maxWrappers)
	case !bytes.HasPrefix(raw, []byte("{")):
		_ = json.Unmarshal(raw, &items) // Anything but an array holds no object.
	default:
		object, err := Read(raw)
		object.inheritFrom(outer)
		if err != nil || object.TypeMeta == (metav1.TypeMeta{}) {
			return objects, err
		}
		if !isWrapper(object.Kind) {
			return append(objects, object), nil
		}
		outer = object
		if items, err = wrappedIn(raw); err != nil {
			return nil, fmt.Errorf("the %s %s: %w", object.Kind, object.Name, err)
		}
	}
	for _, item := range items {
		var err error
		if objects, err = unwrap(objects, item, outer, depth+1); err != nil {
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
