package mention

import (
	"encoding/json"
	"regexp"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/internal/plugin/manifest"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// Spec is the spec of a RayCluster, RayJob or RayService inside an object of another kind.
type Spec struct {
	// Object is one of that kind, made of the spec and the nearest metadata around it.
	Object manifest.Object
	Path   *field.Path
}

// rayKindOf returns the kind whose spec these fields are, or is empty.
func rayKindOf(fields Fields) string {
	hasHead := func(path ...string) bool {
		containers, _, _ := unstructured.NestedFieldNoCopy(fields, append(path, "headGroupSpec", "template", "spec", "containers")...)
		_, isList := containers.([]any)
		return isList
	}
	switch {
	case hasHead():
		return rayspec.KindRayCluster
	case hasHead("rayClusterSpec"):
		return rayspec.KindRayJob
	case hasHead("rayClusterConfig"):
		return rayspec.KindRayService
	default:
		return ""
	}
}

func (s *scanner) addSpec(kind string, spec Fields, at place) {
	raw, err := json.Marshal(Fields{"metadata": Fields{"annotations": at.annotations}, "spec": spec})
	if err != nil {
		s.IsIncomplete = true
	}
	typeMeta := metav1.TypeMeta{APIVersion: rayv1.GroupVersion.String(), Kind: kind}
	s.Specs = append(s.Specs, Spec{
		Object: manifest.Object{TypeMeta: typeMeta, Name: at.name, Namespace: s.namespace, Raw: raw},
		Path:   at.path,
	})
}

// placeholder is what a workflow engine fills in.
var placeholder = regexp.MustCompile(`\{\{[^{}]*\}\}`)

// visitManifest looks into a manifest that is held as text.
func (s *scanner) visitManifest(text string, at place) {
	objects, err := manifest.Objects([]byte(placeholder.ReplaceAllLiteralString(text, "templated")))
	if err != nil || len(objects) == 0 {
		s.IsIncomplete = true
	}
	at.inManifest = true
	for _, object := range objects {
		var fields Fields
		if err := json.Unmarshal(object.Raw, &fields); err == nil {
			s.visitFields(fields, at)
		}
	}
}
