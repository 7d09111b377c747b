// Package apply carries out a plan: it makes the API server's objects match the
// planned ones, with no request at all when they already do.
//
// It creates and updates rather than applying server-side. A create cannot take
// over someone else's object that the filtered cache does not show, and an update
// also removes what was added by hand.
//
// A Secret is written only if it is unchanged since it was read, so a stale cache never replaces a CA.
package apply

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"

	routev1 "github.com/openshift/api/route/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Applier is safe for concurrent use.
type Applier struct {
	view *cache.View
	// ownWrites holds the last *ownWrite of each object.
	ownWrites *lru.Cache
	// mutations holds the digest of what admission did to each object's last write.
	mutations *lru.Cache
}

// New returns an Applier that reads from view, whose cache holds only labelled objects.
func New(view *cache.View) *Applier {
	return &Applier{view: view, ownWrites: lru.New(rememberedWrites), mutations: lru.New(rememberedMutations)}
}

// Run applies stages in order. A stage that fails stops the rest, unless it is optional.
func (a *Applier) Run(ctx context.Context, stages ...plan.Stage) plan.Outcome {
	outcome := plan.Outcome{Stored: map[plan.Step][]client.Object{}}
	for _, stage := range stages {
		err := a.runStage(ctx, stage, &outcome)
		if stage.Optional {
			outcome.OptionalErr = cmp.Or(outcome.OptionalErr, err)
		} else if err != nil {
			outcome.Failed = stage.Step
			outcome.Err = err
			break
		}
	}
	return outcome
}

func (a *Applier) runStage(ctx context.Context, stage plan.Stage, outcome *plan.Outcome) error {
	if stage.Err != nil {
		return stage.Err
	}
	var stored []client.Object
	for _, want := range stage.Ensure {
		obj, err := a.Ensure(ctx, want)
		if _, isService := want.(*corev1.Service); isService && errors.Is(err, plan.ErrNotOurs) {
			err = errors.Join(err, a.delete(ctx, stage.RoutesToService, outcome))
		}
		if err != nil {
			return err
		}
		stored = append(stored, obj)
	}
	for _, obj := range stage.Write {
		if err := a.write(ctx, obj.DeepCopyObject().(client.Object)); err != nil {
			return ErrorFor(obj, err)
		}
	}
	outcome.Stored[stage.Step] = append(outcome.Stored[stage.Step], stored...)
	return a.delete(ctx, stage.Delete, outcome)
}

// Ensure creates or updates an object to match want. It returns the stored object, which must not be changed.
func (a *Applier) Ensure(ctx context.Context, want client.Object) (client.Object, error) {
	stored, err := a.ensure(ctx, want)
	return stored, ErrorFor(want, a.noteUnconfirmed(want, err))
}

func (a *Applier) noteUnconfirmed(obj client.Object, err error) error {
	refusal, answered := errors.AsType[*apierrors.StatusError](err)
	mayBeStored := !answered || refusal.Status().Code >= http.StatusInternalServerError
	if err != nil && !errors.Is(err, plan.ErrNotOurs) && mayBeStored {
		a.view.NoteUnconfirmed(obj)
	}
	return err
}

// write is for an object that has other owners too, so nothing is compared or merged.
func (a *Applier) write(ctx context.Context, obj client.Object) error {
	if obj.GetResourceVersion() == "" {
		return client.IgnoreAlreadyExists(a.view.Client.Create(ctx, obj))
	}
	if obj.GetDeletionTimestamp() != nil {
		// Removing the last finalizer deletes it, and the cached client would wait for a version that never arrives.
		return client.IgnoreNotFound(a.view.Live.Update(ctx, obj))
	}
	if obj.GetLabels()[names.LabelManagedBy] != names.ManagedBy { // The cache will never hold it.
		return a.view.Live.Update(ctx, obj)
	}
	return a.view.Client.Update(ctx, obj)
}

func (a *Applier) ensure(ctx context.Context, want client.Object) (client.Object, error) {
	key := client.ObjectKeyFromObject(want)
	current := cache.EmptyLike(want)
	err := a.view.Get(ctx, key, current)
	if apierrors.IsNotFound(err) {
		var created client.Object
		created, err = a.create(ctx, want)
		if !apierrors.IsAlreadyExists(err) {
			return created, err
		}
		err = a.view.Live.Get(ctx, key, current)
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
		if err := remove(ctx, a.view.Live, current); err != nil {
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
	created := merge(cache.EmptyLike(want), want).DeepCopyObject().(client.Object)
	if err := a.noteOwnWrite(created, func() error { return a.view.Client.Create(ctx, created) }); err != nil {
		return nil, err
	}
	return created, a.noteMutation(created, want)
}

func (a *Applier) update(ctx context.Context, current, want client.Object) (client.Object, error) {
	next := merge(current, want)
	if equal(next, current) || a.isAdmitted(ctx, current, next, want) {
		return current, nil
	}
	next = next.DeepCopyObject().(client.Object) // The client decodes into it.
	if err := a.view.Client.Update(ctx, next); err != nil {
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
func (a *Applier) delete(ctx context.Context, candidates []client.Object, outcome *plan.Outcome) error {
	for _, candidate := range candidates {
		obj := cache.EmptyLike(candidate)
		err := a.view.Get(ctx, client.ObjectKeyFromObject(candidate), obj)
		if err == nil && obj.GetDeletionTimestamp() == nil && !controlledByOther(obj) {
			err = a.noteUnconfirmed(obj, remove(ctx, a.view.Client, obj))
			if err == nil && len(obj.GetFinalizers()) == 0 {
				outcome.Deleted = append(outcome.Deleted, obj)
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
