// Package manifest reads Kubernetes manifests as people save them.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// MaxSize is far above the 1.5 MiB that etcd takes for one object.
const MaxSize = 32 << 20

// ReadText returns the input as UTF-8 without a byte order mark. PowerShell writes UTF-16.
func ReadText(input io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	if err == nil && len(text) > MaxSize {
		err = fmt.Errorf("it is larger than %d MiB: split it", MaxSize>>20)
	}
	return text, err
}

// Objects returns the objects in YAML or JSON input, with Lists opened. They
// stay unstructured, to keep the fields that our types lack.
func Objects(input io.Reader) ([]*unstructured.Unstructured, error) {
	text, err := ReadText(input)
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096)
	for number := 1; ; number++ {
		var document runtime.RawExtension
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err == nil && len(document.Raw) > 0 {
			objects, err = appendObjects(objects, document.Raw)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d is not a Kubernetes object in YAML or JSON: %.300w", number, err)
		}
	}
}

func appendObjects(objects []*unstructured.Unstructured, document []byte) ([]*unstructured.Unstructured, error) {
	decoded, err := runtime.Decode(unstructured.UnstructuredJSONScheme, document)
	switch decoded := decoded.(type) {
	case *unstructured.Unstructured:
		objects = append(objects, decoded)
	case *unstructured.UnstructuredList:
		for i := range decoded.Items {
			objects = append(objects, &decoded.Items[i])
		}
	}
	return objects, err
}
