// Package apply makes the API server's objects match rendered ones, with no
// request at all when they already do.
//
// It creates and updates rather than applying server-side. A create cannot take
// over a stranger's object that the filtered cache does not show, and an update
// also removes what was added by hand.
package apply

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/names"
)

// ErrNotOurs means that someone else's object has the name.
var ErrNotOurs = errors.New("it exists and is not rayguard's")

// Error says which object could not be written.
type Error struct {
	Kind, Name string
	Err        error
}

func (e *Error) Error() string { return fmt.Sprintf("%s %s: %v", e.Kind, e.Name, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Failure ties err to obj. It returns nil for nil.
func Failure(obj client.Object, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Kind: reflect.TypeOf(obj).Elem().Name(), Name: obj.GetName(), Err: err}
}

// Applier reads from a cache that holds only labelled objects.
type Applier struct {
	Client client.Client
	Live   client.Client

	doubts *sync.Map
	// known and accepted are digests of admission's changes: those from earlier reconciles, and those seen in this one.
	known, accepted []string
}

// New returns an Applier. Concurrent reconciles each need their own, from Accepting.
func New(cached, live client.Client) *Applier {
	return &Applier{Client: cached, Live: live, doubts: new(sync.Map)}
}

// Ensure makes want so, and returns the stored object, which must not be changed.
func (a *Applier) Ensure(ctx context.Context, want client.Object) (client.Object, error) {
	return a.EnsureFrom(ctx, want, func(client.Object) (client.Object, error) { return want, nil })
}

// EnsureFrom is Ensure for an object that builds on its stored self, such as a
// key. build gets an empty object when there seems to be none; if there is one
// after all, its result is dropped and it is called again.
func (a *Applier) EnsureFrom(ctx context.Context, named client.Object, build func(current client.Object) (client.Object, error)) (client.Object, error) {
	stored, err := a.ensure(ctx, client.ObjectKeyFromObject(named), emptyLike(named), build)
	return stored, Failure(named, a.noteDoubt(named, err))
}

func (a *Applier) ensure(ctx context.Context, key client.ObjectKey, current client.Object, build func(client.Object) (client.Object, error)) (client.Object, error) {
	err := a.Get(ctx, key, current)
	if apierrors.IsNotFound(err) {
		var created client.Object
		if created, err = a.create(ctx, current, build); !apierrors.IsAlreadyExists(err) {
			return created, err
		}
		err = a.Live.Get(ctx, key, current)
	}
	if err != nil {
		return nil, err
	}
	want, err := build(current)
	switch {
	case err != nil:
		return nil, err
	case !isOurs(current, want):
		return nil, ErrNotOurs
	case current.GetDeletionTimestamp() != nil:
		return nil, errors.New("it is being deleted, and a finalizer holds it")
	case fromPredecessor(current, want) || needsReplacing(current, want):
		// Not through the cache, which would wait to see the end of an object that it may never have held.
		if err := remove(ctx, a.Live, current); err != nil {
			return nil, err
		}
		return a.create(ctx, emptyLike(current), build)
	}
	return a.update(ctx, current, want)
}

func (a *Applier) create(ctx context.Context, empty client.Object, build func(client.Object) (client.Object, error)) (client.Object, error) {
	want, err := build(empty)
	if err != nil {
		return nil, err
	}
	created := merge(empty, want).DeepCopyObject().(client.Object)
	if err := a.Client.Create(ctx, created); err != nil {
		return nil, err
	}
	return created, a.noteAdmitted(created, want)
}

func (a *Applier) update(ctx context.Context, current, want client.Object) (client.Object, error) {
	next := merge(current, want)
	if equal(next, current) || a.accepts(current, next) {
		return current, nil
	}
	next = next.DeepCopyObject().(client.Object) // The client decodes into it.
	if err := a.Client.Update(ctx, next); err != nil {
		return nil, err
	}
	return next, a.noteAdmitted(next, want)
}

func equal(a, b client.Object) bool { return equality.Semantic.DeepEqual(a, b) }

// Prune deletes, in order, those of candidates that exist, are ours and are not among keep.
func (a *Applier) Prune(ctx context.Context, candidates, keep []client.Object) error {
	for _, candidate := range candidates {
		if slices.ContainsFunc(keep, func(kept client.Object) bool { return same(kept, candidate) }) {
			continue
		}
		obj := emptyLike(candidate)
		err := a.Get(ctx, client.ObjectKeyFromObject(candidate), obj)
		if err == nil && obj.GetDeletionTimestamp() == nil && !hasStrangeController(obj) {
			err = a.noteDoubt(obj, remove(ctx, a.Client, obj))
		}
		if client.IgnoreNotFound(err) != nil {
			return Failure(candidate, err)
		}
	}
	return nil
}

func remove(ctx context.Context, writer client.Writer, obj client.Object) error {
	return client.IgnoreNotFound(writer.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())}))
}

func same(a, b client.Object) bool {
	return reflect.TypeOf(a) == reflect.TypeOf(b) && client.ObjectKeyFromObject(a) == client.ObjectKeyFromObject(b)
}

func emptyLike(obj client.Object) client.Object {
	return reflect.New(reflect.TypeOf(obj).Elem()).Interface().(client.Object)
}

// isOurs looks for a mark that only rayguard leaves. The owner alone is none,
// since KubeRay and CodeFlare make objects that the cluster owns too.
func isOurs(current, want client.Object) bool {
	if hasStrangeController(current) {
		return false
	}
	_, isAccess := current.(*v1alpha1.RayAccess)
	wroteIt := slices.ContainsFunc(current.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool { return f.Manager == names.ManagedBy })
	if !isAccess && !wroteIt && current.GetLabels()[names.LabelManagedBy] != names.ManagedBy {
		return false
	}
	had, wanted := metav1.GetControllerOfNoCopy(current), metav1.GetControllerOfNoCopy(want)
	return had == nil || wanted != nil && had.Kind == wanted.Kind && (had.Name == wanted.Name || had.Kind == "RayGuardPolicy")
}

func hasStrangeController(obj client.Object) bool {
	owner := metav1.GetControllerOfNoCopy(obj)
	return owner != nil && owner.Kind != "RayCluster" && owner.Kind != "RayGuardPolicy"
}

// fromPredecessor reports whether current belongs to a deleted cluster of the same name, whose keys must not live on.
func fromPredecessor(current, want client.Object) bool {
	had := metav1.GetControllerOfNoCopy(current)
	return had != nil && had.Kind == "RayCluster" && had.UID != metav1.GetControllerOfNoCopy(want).UID
}
