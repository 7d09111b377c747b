// Package listwatch feeds informers without holding a whole listing in memory.
// Where the API server cannot stream one, an informer would get every object
// whole, in one answer, before it trims any.
package listwatch

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/rayguard/rayguard/internal/kube/lenient"
)

// Source is a set of objects of one kind.
type Source[T runtime.Object] struct {
	Client                       rest.Interface
	Resource, Namespace          string
	LabelSelector, FieldSelector string
	// SmallObjects is set where a plain listing is no burden on the API server.
	SmallObjects bool
	// Empty is copied for each object. If it is a PartialObjectMetadata, the API server sends no more than that.
	Empty T
	// Trim returns the part to keep. Listed objects pass it twice, which must do no harm.
	Trim func(T) T
}

func (s Source[T]) request(options metav1.ListOptions) *rest.Request {
	options.LabelSelector = s.LabelSelector
	options.FieldSelector = s.FieldSelector
	return s.Client.Get().
		NamespaceIfScoped(s.Namespace, s.Namespace != "").
		Resource(s.Resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

func (s Source[T]) accepting(request *rest.Request, metadataKind string) *rest.Request {
	if _, isMetadata := runtime.Object(s.Empty).(*metav1.PartialObjectMetadata); isMetadata {
		return request.SetHeader("Accept", runtime.ContentTypeJSON+";g=meta.k8s.io;v=v1;as="+metadataKind)
	}
	return request
}

// ListWatch is for an informer whose transform also trims.
func (s Source[T]) ListWatch() cache.ListerWatcher {
	return cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return s.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.Watch = true
			return s.accepting(s.request(options), "PartialObjectMetadata").Watch(ctx)
		},
	}, s)
}

// IsWatchListSemanticsUnSupported is asked by client-go. Small objects gain little
// from a streamed listing, and an API server that cannot stream costs a request to find out.
func (s Source[T]) IsWatchListSemanticsUnSupported() bool {
	return s.SmallObjects || s.FieldSelector != ""
}

// Informer returns an informer that holds the trimmed objects.
func (s Source[T]) Informer(indexers cache.Indexers) cache.SharedIndexInformer {
	informer := cache.NewSharedIndexInformer(s.ListWatch(), s.Empty, 0, indexers)
	_ = informer.SetTransform(Transform(s.Trim)) // It fails only once the informer runs.
	return informer
}

// Transform makes an informer trim each object of type T.
func Transform[T any](trim func(T) T) cache.TransformFunc {
	return func(item any) (any, error) {
		if obj, ok := item.(T); ok {
			return trim(obj), nil
		}
		return item, nil
	}
}

// List trims each object before it reads the next.
func (s Source[T]) List(ctx context.Context, options metav1.ListOptions) (*internalversion.List, error) {
	body, err := s.accepting(s.request(options).SetHeader("Accept", runtime.ContentTypeJSON), "PartialObjectMetadataList").Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	list, err := s.readList(body)
	if err != nil {
		return nil, fmt.Errorf("reading the list of %s: %w", s.Resource, err)
	}
	return list, nil
}

func (s Source[T]) readList(body io.Reader) (*internalversion.List, error) {
	list := &internalversion.List{}
	stream := json.NewDecoder(body)
	err := eachEntry(stream, func() error {
		key, err := stream.Token()
		if err != nil {
			return err
		}
		switch key {
		case "metadata":
			return stream.Decode(&list.ListMeta)
		case "items":
			return eachEntry(stream, func() error { return s.readItem(stream, list) })
		default:
			return stream.Decode(&json.RawMessage{})
		}
	})
	return list, err
}

// readItem adds the next object in stream to list, trimmed.
func (s Source[T]) readItem(stream *json.Decoder, list *internalversion.List) error {
	var raw json.RawMessage
	if err := stream.Decode(&raw); err != nil {
		return err
	}
	obj := s.Empty.DeepCopyObject().(T)
	err := lenient.Decode(raw, obj)
	list.Items = append(list.Items, s.Trim(obj))
	return err
}

// eachEntry calls read for each entry of the object or array that comes next. An answer that is cut short is an error.
func eachEntry(stream *json.Decoder, read func() error) error {
	opening, err := stream.Token()
	if err != nil || opening == nil {
		return err
	}
	for stream.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err = stream.Token()
	return err
}

// ByIndex returns the objects under one key of an index that exists.
func ByIndex[T runtime.Object](store cache.Indexer, index, key string) []T {
	items, _ := store.ByIndex(index, key)
	objects := make([]T, len(items))
	for i, item := range items {
		objects[i] = item.(T)
	}
	return objects
}
