package harness

import (
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Objects returns the objects in YAML or JSON input, with Lists opened. They
// stay unstructured, to keep the fields that our types lack.
func Objects(input io.Reader) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLOrJSONDecoder(input, 4096)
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
