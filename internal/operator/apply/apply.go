// Package apply carries out a plan: it makes the API server's objects match the
// planned ones, with no request at all when they already do.
//
// It creates and updates rather than applying server-side. A create cannot take
// over someone else's object that the filtered cache does not show, and an update
// also removes what was added by hand.
package apply

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"reflect"
	"sync"

	routev1 "github.com/openshift/api/route/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Applier reads from a cache that holds only labelled objects.
type Applier struct {
	Client client.Client
	Live   client.Client

	// unconfirmedWrites holds the objects whose last write got no clear answer.
	unconfirmedWrites *sync.Map
	// ownWrites holds the last *ownWrite of each object.
	ownWrites *lru.Cache
	// These are digests of admission's changes: those from earlier reconciles, and those seen in this one. Each Run has its own.
	knownMutations, seenMutations []string
	// deleted are the objects that this Run has removed.
	deleted []client.Object
}

// New returns an Applier. It is safe for concurrent use.
func New(cached, live client.Client) *Applier {
	return &Applier{Client: cached, Live: live, unconfirmedWrites: new(sync.Map), ownWrites: lru.New(rememberedWrites)}
}

// Run applies stages in order. A stage that fails stops the rest, unless it is optional.
// knownMutations is Outcome.MutationDigests from the previous Run.
func (a *Applier) Run(ctx context.Context, stages []plan.Stage, knownMutations []string) plan.Outcome {
	// Each Run records its mutations and deletions in a copy of its own.
	a = &Applier{
		Client:            a.Client,
		Live:              a.Live,
		unconfirmedWrites: a.unconfirmedWrites,
		ownWrites:         a.ownWrites,
		knownMutations:    knownMutations,
	}
	outcome := plan.Outcome{Stored: map[plan.Step][]client.Object{}}
	for _, stage := range stages {
		stored, err := a.runStage(ctx, stage)
		outcome.Stored[stage.Step] = append(outcome.Stored[stage.Step], stored...)
		if stage.Optional {
			outcome.OptionalErr = cmp.Or(outcome.OptionalErr, err)
		} else if err != nil {
			outcome.Failed = stage.Step
			outcome.Err = err
			break
		}
	}
	outcome.Deleted = a.deleted
	outcome.MutationDigests = a.mutationDigests(outcome.Failure() != nil)
	return outcome
}

func (a *Applier) runStage(ctx context.Context, stage plan.Stage) ([]client.Object, error) {
	if stage.Err != nil {
		return nil, stage.Err
	}
	var stored []client.Object
	for _, want := range stage.Ensure {
		obj, err := a.ensure(ctx, want)
		err = ErrorFor(want, a.noteUnconfirmed(want, err))
		if _, isService := want.(*corev1.Service); isService && errors.Is(err, plan.ErrNotOurs) {
			err = errors.Join(err, a.delete(ctx, stage.RoutesToService...))
		}
		if err != nil {
			return nil, err
		}
		stored = append(stored, obj)
	}
	for _, obj := range stage.Write {
		if err := a.write(ctx, obj.DeepCopyObject().(client.Object)); err != nil {
			return nil, ErrorFor(obj, err)
		}
	}
	return stored, a.delete(ctx, stage.Delete...)
}

// write is for an object that has other owners too, so nothing is compared or merged.
func (a *Applier) write(ctx context.Context, obj client.Object) error {
	if obj.GetResourceVersion() == "" {
		return client.IgnoreAlreadyExists(a.Client.Create(ctx, obj))
	}
	if obj.GetDeletionTimestamp() != nil {
		// Removing the last finalizer deletes it, and the cached client would wait for a version that never arrives.
		return client.IgnoreNotFound(a.Live.Update(ctx, obj))
	}
	if obj.GetLabels()[names.LabelManagedBy] != names.ManagedBy { // The cache will never hold it.
		return a.Live.Update(ctx, obj)
	}
	return a.Client.Update(ctx, obj)
}

// ensure creates or updates an object to match want. It returns the stored object, which must not be changed.
func (a *Applier) ensure(ctx context.Context, want client.Object) (client.Object, error) {
	key := client.ObjectKeyFromObject(want)
	current := EmptyLike(want)
	err := a.Get(ctx, key, current)
	if apierrors.IsNotFound(err) {
		var created client.Object
		created, err = a.create(ctx, want)
		if !apierrors.IsAlreadyExists(err) {
			return created, err
		}
		err = a.Live.Get(ctx, key, current)
	}
	_, isSecret := want.(*corev1.Secret)
	switch {
	case err != nil:
		return nil, err
	case !isOurs(current, want):
		return nil, plan.ErrNotOurs
	case current.GetDeletionTimestamp() != nil:
		return nil, errors.New("it is being deleted, and a finalizer holds it")
	case fromDeletedCluster(current, want) || needsReplacing(current, want):
		// Not through the cache, which would wait to see the end of an object that it may never have held.
		if err := remove(ctx, a.Live, current); err != nil {
			return nil, err
		}
		return a.create(ctx, want)
	case isSecret && want.GetResourceVersion() != current.GetResourceVersion():
		return nil, a.keepStoredKeys(ctx, current.(*corev1.Secret), *want.(*corev1.Secret))
	}
	return a.update(ctx, current, want)
}

// keepStoredKeys is for a Secret that holds other private keys than the plan was made from. Those
// must survive, so it only restores the labels, by which the next reconcile sees them.
func (a *Applier) keepStoredKeys(ctx context.Context, current *corev1.Secret, want corev1.Secret) error {
	want.Data = current.Data
	if _, err := a.update(ctx, current, &want); err != nil {
		return err
	}
	return apierrors.NewConflict(corev1.Resource("secrets"), want.Name, errors.New("it changed after it was read"))
}

func (a *Applier) create(ctx context.Context, want client.Object) (client.Object, error) {
	created := merge(EmptyLike(want), want).DeepCopyObject().(client.Object)
	if err := a.noteOwnWrite(created, func() error { return a.Client.Create(ctx, created) }); err != nil {
		return nil, err
	}
	return created, a.noteMutation(created, want)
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
	return next, a.noteMutation(next, want)
}

// equal first compares the protobuf of the commonest kinds, which is much faster. Objects that differ in it may still be equal.
func equal(a, b client.Object) bool {
	switch a.(type) { // By name, since a custom kind inherits a Marshal from its metadata that leaves out its spec.
	case *networkingv1.NetworkPolicy, *networkingv1.Ingress, *routev1.Route, *appsv1.Deployment,
		*rbacv1.ClusterRoleBinding, *corev1.Secret, *corev1.Service, *corev1.ServiceAccount:
		type message interface{ Marshal() ([]byte, error) }
		first, firstErr := a.(message).Marshal()
		second, secondErr := b.(message).Marshal()
		if firstErr == nil && secondErr == nil && bytes.Equal(first, second) {
			return true
		}
	}
	return equality.Semantic.DeepEqual(a, b)
}

// delete removes, in order, those of candidates that exist and are ours.
func (a *Applier) delete(ctx context.Context, candidates ...client.Object) error {
	for _, candidate := range candidates {
		obj := EmptyLike(candidate)
		err := a.Get(ctx, client.ObjectKeyFromObject(candidate), obj)
		if err == nil && obj.GetDeletionTimestamp() == nil && !controlledByOther(obj) {
			err = a.noteUnconfirmed(obj, remove(ctx, a.Client, obj))
			if err == nil && len(obj.GetFinalizers()) == 0 {
				a.deleted = append(a.deleted, obj)
			}
		}
		if client.IgnoreNotFound(err) != nil {
			return ErrorFor(candidate, err)
		}
	}
	return nil
}

func remove(ctx context.Context, writer client.Writer, obj client.Object) error {
	return client.IgnoreNotFound(writer.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())}))
}

// EmptyLike returns an empty object of the same kind.
func EmptyLike(obj client.Object) client.Object {
	return reflect.New(reflect.TypeOf(obj).Elem()).Interface().(client.Object)
}
