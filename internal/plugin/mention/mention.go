// Package mention searches a Kubernetes object of any kind for what bears on a Ray cluster:
// the addresses that it calls, the Services to which it routes, and the specs of clusters inside it.
// It goes by the shape of the values, so it needs no list of kinds.
package mention

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/internal/plugin/manifest"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Fields is a JSON object whose type is not known.
type Fields = map[string]any

// Mentions is all that was found in one object.
type Mentions struct {
	Addresses  []Address
	References []Reference
	ConfigMaps []ConfigMapUse
	Specs      []Spec
	// PodLabels are those of all its pod templates.
	PodLabels labels.Set
	// Connected are the clusters to which its pods get a sidecar.
	Connected []names.Target
	Images    []string
	// IsSubmitter is set for a pod through which KubeRay submits a RayJob.
	IsSubmitter bool
	// IsIncomplete is set if it holds a manifest as text that cannot be read.
	IsIncomplete bool
}

// ConfigMapUse is a ConfigMap that pods read. Key is empty for all of it.
type ConfigMapUse struct{ Name, Key string }

// In searches an object that is none of KubeRay's.
func In(object manifest.Object) (Mentions, error) { return scan(object, true) }

// InRayObject searches one of KubeRay's, whose spec is its own.
func InRayObject(object manifest.Object) (Mentions, error) { return scan(object, false) }

type scanner struct {
	Mentions
	namespace  string
	findsSpecs bool
	texts      []setting
	variables  map[string]string
}

type setting struct{ key, text string }

// place is where in an object a value stands.
type place struct {
	path *field.Path
	key  string
	// name and annotations are those of the nearest metadata.
	name        string
	annotations map[string]string
	inManifest  bool
}

func (p place) child(key string) place {
	p.path = p.path.Child(key)
	p.key = key
	return p
}

// ignoredKeys hold names that no one calls.
var ignoredKeys = sets.New(
	"name", "host", "hosts", "hostnames", "sniHosts", "dnsNames",
	"commonName", "serviceName", "subdomain", "description", "status",
)

func scan(object manifest.Object, findsSpecs bool) (Mentions, error) {
	var fields Fields
	if err := json.Unmarshal(object.Raw, &fields); err != nil {
		return Mentions{}, err
	}
	s := &scanner{namespace: object.Namespace, findsSpecs: findsSpecs, variables: map[string]string{}}
	at := place{name: object.Name, annotations: textsIn(fields, "metadata", "annotations")}
	if object.Kind != "Pod" { // Only a pod's own labels are those of a pod.
		delete(fields, "metadata")
	}
	maps.Copy(s.variables, textsIn(fields, "data"))
	s.visitFields(fields, at)
	s.readAddresses()
	return s.Mentions, nil
}

func (s *scanner) visit(value any, at place) {
	switch value := value.(type) {
	case Fields:
		s.visitFields(value, at)
	case []any:
		for i, item := range value {
			itemAt := at
			itemAt.path = at.path.Index(i)
			s.visit(item, itemAt)
		}
	case string:
		s.visitText(value, at)
	}
}

func (s *scanner) visitText(text string, at place) {
	switch {
	case at.key == "image":
		s.Images = append(s.Images, text)
	case s.findsSpecs && !at.inManifest && strings.Contains(text, "headGroupSpec"):
		s.visitManifest(text, at)
	default:
		s.texts = append(s.texts, setting{key: at.key, text: text})
	}
}

func (s *scanner) visitFields(fields Fields, at place) {
	if s.findsSpecs {
		if kind := rayKindOf(fields); kind != "" {
			s.addSpec(kind, fields, at)
			return
		}
	}
	if name := textIn(fields, "metadata", "name"); name != "" {
		at.name = name
	}
	if annotations := textsIn(fields, "metadata", "annotations"); annotations != nil {
		at.annotations = annotations
	}
	if s.readKnownShape(fields, at) {
		return
	}

	reference, referenceKey := referenceIn(at.key, fields, s.namespace)
	if referenceKey != "" {
		s.References = append(s.References, reference)
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		isData := at.key == "data"
		if isData || (key != referenceKey && !ignoredKeys.Has(key)) {
			s.visit(fields[key], at.child(key))
		}
	}
}

// readKnownShape reads the parts that Kubernetes' kinds share with those that wrap a pod. It reports whether fields was one.
func (s *scanner) readKnownShape(fields Fields, at place) bool {
	name := textIn(fields, "name")
	value, hasValue := fields["value"].(string)
	switch {
	case at.key == "metadata" || at.key == "podMetadata":
		s.readPodMetadata(textsIn(fields, "labels"), textsIn(fields, "annotations"))
	case at.key == "configMap" || at.key == "configMapRef" || at.key == "configMapKeyRef":
		s.ConfigMaps = append(s.ConfigMaps, ConfigMapUse{Name: name, Key: textIn(fields, "key")})
	case name != "" && hasValue:
		s.IsSubmitter = s.IsSubmitter || name == "RAY_JOB_SUBMISSION_ID"
		s.variables[name] = value
		at.key = name
		s.visitText(value, at)
	default:
		return false
	}
	return true
}

func (s *scanner) readPodMetadata(podLabels, annotations map[string]string) {
	if len(podLabels) == 0 {
		return
	}
	if s.PodLabels == nil {
		s.PodLabels = labels.Set{}
	}
	maps.Copy(s.PodLabels, podLabels)
	targets, err := names.ParseTargets(annotations[names.AnnotationTarget], s.namespace)
	if err == nil && podLabels[names.LabelConnect] == "true" {
		s.Connected = append(s.Connected, targets...)
	}
}

// readAddresses comes last, when all variables are known.
func (s *scanner) readAddresses() {
	withPort := sets.New[string]()
	for _, found := range s.texts {
		text := expand(found.text, s.variables, s.namespace)
		if prefix, isHost := strings.CutSuffix(found.key, "HOST"); isHost && s.variables[prefix+"PORT"] != "" && !strings.Contains(text, ":") {
			text += ":" + s.variables[prefix+"PORT"]
		}
		for _, address := range addressesIn(found.key, text) {
			s.Addresses = append(s.Addresses, address)
			if address.Port != 0 {
				withPort.Insert(address.Host)
			}
		}
	}
	// A bare host is mostly a part of another address.
	s.Addresses = slices.DeleteFunc(s.Addresses, func(a Address) bool { return a.Scheme == "" && a.Port == 0 && withPort.Has(a.Host) })
}

func textIn(fields Fields, path ...string) string {
	text, _, _ := unstructured.NestedString(fields, path...)
	return text
}

func textsIn(fields Fields, path ...string) map[string]string {
	texts, _, _ := unstructured.NestedStringMap(fields, path...)
	return texts
}
