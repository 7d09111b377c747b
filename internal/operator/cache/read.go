package cache

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/operator/owned"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// ObjectID tells objects apart by kind and name.
type ObjectID struct {
	kind reflect.Type
	key  client.ObjectKey
}

// IDOf returns the ObjectID of obj.
func IDOf(obj client.Object) ObjectID {
	return ObjectID{kind: reflect.TypeOf(obj), key: client.ObjectKeyFromObject(obj)}
}

// EmptyLike returns an empty object of the same kind.
func EmptyLike(obj client.Object) client.Object {
	return reflect.New(reflect.TypeOf(obj).Elem()).Interface().(client.Object)
}

// NoteUnconfirmed remembers a write that may have been stored though it failed. The
// cache cannot be waited for then, since we do not know what to wait for.
func (v *View) NoteUnconfirmed(obj client.Object) { v.unconfirmed.Store(IDOf(obj), true) }

// Get reads a cached kind as it is after all our writes. It asks the API server only where the cache has left
// out the content of an object of ours, or where a write is unconfirmed and the cache does not yet agree.
func (v *View) Get(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	isOurs := func(obj client.Object) bool { return obj.GetLabels()[names.LabelManagedBy] == names.ManagedBy }
	id := ObjectID{kind: reflect.TypeOf(obj), key: key}
	err := v.Client.Get(ctx, key, obj)
	if lacksContent := names.IsOversized(obj) && isOurs(obj); !lacksContent && !v.unconfirmed.Load(id) {
		return err
	}
	cachedVersion := obj.GetResourceVersion()
	reflect.ValueOf(obj).Elem().SetZero()
	liveErr := v.Live.Get(ctx, key, obj)
	if err := errors.Join(client.IgnoreNotFound(err), client.IgnoreNotFound(liveErr)); err != nil {
		return err
	}
	if cachedVersion == obj.GetResourceVersion() || (!isOurs(obj) && cachedVersion == "") {
		v.unconfirmed.Delete(id)
	}
	if !isOurs(obj) {
		return apierrors.NewNotFound(schema.GroupResource{Resource: id.kind.Elem().Name()}, key.Name)
	}
	return nil
}

// Reader is how a reconcile reads. It keeps the errors, so that they are checked once.
type Reader struct {
	view *View
	ctx  context.Context
	Err  error
}

// Reader returns one that lasts as long as ctx.
func (v *View) Reader(ctx context.Context) *Reader { return &Reader{view: v, ctx: ctx} }

// Note keeps the error of any other read.
func (r *Reader) Note(err error) { r.Err = cmp.Or(r.Err, err) }

// Existing returns those of the named objects that exist, as View.Get finds them.
func (r *Reader) Existing(named ...client.Object) (found []client.Object) {
	for _, name := range named {
		obj := EmptyLike(name)
		if r.found(r.view.Get(r.ctx, client.ObjectKeyFromObject(name), obj)) {
			found = append(found, obj)
		}
	}
	return found
}

func (r *Reader) found(err error) bool {
	r.Note(client.IgnoreNotFound(err))
	return err == nil
}

type pointerTo[T any] interface {
	*T
	client.Object
}

// Get returns an object as View.Get finds it, or nil.
func Get[T any, P pointerTo[T]](r *Reader, namespace, name string) P {
	if obj := P(new(T)); r.found(r.view.Get(r.ctx, client.ObjectKey{Namespace: namespace, Name: name}, obj)) {
		return obj
	}
	return nil
}

// GetLive is Get for what no cache holds, such as a user's Secret.
func GetLive[T any, P pointerTo[T]](r *Reader, namespace, name string) P {
	if obj := P(new(T)); r.found(r.view.Live.Get(r.ctx, client.ObjectKey{Namespace: namespace, Name: name}, obj)) {
		return obj
	}
	return nil
}

// Ownerless returns the objects in a cluster's namespace that have its name in our labels and no controller,
// as a restore from a backup leaves them.
func (r *Reader) Ownerless(cluster names.Cluster) []client.Object {
	cached := r.list(owned.Inventory{APIs: r.view.APIs}.Kinds(), cluster.Namespace, client.MatchingFields{byCluster: cluster.Name})
	return r.Existing(cached...) // A listing may hold only a placeholder, or miss our last write.
}

func (r *Reader) list(kinds []client.Object, namespace string, selector client.ListOption) (found []client.Object) {
	for _, kind := range kinds {
		r.Note(r.view.Each(r.ctx, kind, func(obj client.Object) { found = append(found, obj) }, client.InNamespace(namespace), selector))
	}
	return found
}

// Each visits the cached objects of a kind.
func (v *View) Each(ctx context.Context, kind client.Object, visit func(client.Object), options ...client.ListOption) error {
	gvk, err := v.Live.GroupVersionKindFor(kind)
	if err != nil {
		return err
	}
	list, err := v.Live.Scheme().New(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	if err != nil {
		return err
	}
	if err := v.Cache.List(ctx, list.(client.ObjectList), options...); err != nil {
		return err
	}
	return meta.EachListItem(list, func(item runtime.Object) error {
		visit(item.(client.Object))
		return nil
	})
}

// ServiceCA returns the bundle in the operator's namespace. It is empty outside OpenShift, and while there is none.
func (r *Reader) ServiceCA(namespace string) string {
	if !r.view.APIs.Routes {
		return ""
	}
	bundle, err := itemNamed[corev1.ConfigMap](r.ctx, r.view.ServiceCA, namespace, platform.ServiceCAConfigMap)
	r.Note(err)
	return bundle.Data[platform.ServiceCAKey]
}
