package lenient

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	jsonserializer "k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
)

const maxListed = 10

// Decode is Unmarshal for an object, which then carries what was left out.
func Decode(data []byte, obj runtime.Object) error {
	dropped, err := Unmarshal(data, obj)
	if meta, ok := obj.(metav1.Object); ok && len(dropped) > 0 {
		encoded, _ := json.Marshal(dropped[:min(len(dropped), maxListed)]) //nolint:errchkjson // Each value is a string.
		holder := metav1.ObjectMeta{Annotations: meta.GetAnnotations()}
		metav1.SetMetaDataAnnotation(&holder, names.AnnotationDropped, string(encoded))
		if SpecWasDropped(dropped) {
			metav1.SetMetaDataAnnotation(&holder, names.AnnotationPastLimits, "true")
		}
		meta.SetAnnotations(holder.Annotations)
	}
	return err
}

// Dropped returns what Decode left out of obj.
func Dropped(obj metav1.Object) field.ErrorList {
	var dropped field.ErrorList
	encoded := obj.GetAnnotations()[names.AnnotationDropped]
	if encoded == "" {
		return nil
	}
	if err := json.Unmarshal([]byte(encoded), &dropped); err != nil {
		return nil
	}
	return slices.DeleteFunc(dropped, func(err *field.Error) bool { return err == nil })
}

type serializer struct {
	runtime.Serializer
	scheme *runtime.Scheme
}

func (s serializer) Decode(data []byte, _ *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	kind, err := jsonserializer.DefaultMetaFactory.Interpret(data)
	if err == nil && (into == nil || kind.Kind == "Status") {
		into, err = s.scheme.New(*kind)
	}
	if err != nil {
		return nil, nil, err
	}
	return into, kind, Decode(data, into)
}

// NewClient returns a client for one group of custom resources that reads with Decode.
func NewClient(config *rest.Config, httpClient *http.Client, scheme *runtime.Scheme, version schema.GroupVersion) (rest.Interface, error) {
	strict := jsonserializer.NewSerializerWithOptions(jsonserializer.DefaultMetaFactory, scheme, scheme, jsonserializer.SerializerOptions{})
	config = rest.CopyConfig(config)
	config.APIPath = "/apis"
	config.GroupVersion = &version
	config.ContentType = runtime.ContentTypeJSON
	config.NegotiatedSerializer = runtime.NewSimpleNegotiatedSerializer(runtime.SerializerInfo{
		MediaType:        runtime.ContentTypeJSON,
		MediaTypeType:    "application",
		MediaTypeSubType: "json",
		Serializer:       serializer{Serializer: strict, scheme: scheme},
		StreamSerializer: &runtime.StreamSerializerInfo{Serializer: strict, Framer: jsonserializer.Framer},
	})
	return rest.RESTClientForConfigAndClient(config, httpClient)
}

// NewOwnKindsClient returns a client for the kinds in rayguard's own API group, with no limit on its rate.
func NewOwnKindsClient(api *rest.Config) (rest.Interface, error) {
	api = rest.CopyConfig(api)
	api.QPS = -1
	types := runtime.NewScheme()
	httpClient, err := rest.HTTPClientFor(api)
	if err := errors.Join(err, v1alpha1.AddToScheme(types), metav1.AddMetaToScheme(types)); err != nil {
		return nil, err
	}
	return NewClient(api, httpClient, types, v1alpha1.GroupVersion)
}
