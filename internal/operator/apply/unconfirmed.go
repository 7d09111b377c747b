package apply

import (
	"context"
	"errors"
	"net/http"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/shared/names"
)

type objectID struct {
	kind reflect.Type
	key  client.ObjectKey
}

func idOf(obj client.Object) objectID {
	return objectID{kind: reflect.TypeOf(obj), key: client.ObjectKeyFromObject(obj)}
}

// noteUnconfirmed remembers a write that may have been stored though it failed. The
// cache cannot be waited for then, since we do not know what to wait for.
func (a *Applier) noteUnconfirmed(obj client.Object, err error) error {
	refusal, answered := errors.AsType[*apierrors.StatusError](err)
	mayBeStored := !answered || refusal.Status().Code >= http.StatusInternalServerError
	if err != nil && !errors.Is(err, plan.ErrNotOurs) && mayBeStored {
		a.unconfirmedWrites.Store(idOf(obj), true)
	}
	return err
}

// Get reads one of our objects as it is after all our writes: from the cache,
// unless that left its content out, or a write is unconfirmed and the cache does not
// yet agree with the API server.
func (a *Applier) Get(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	id := objectID{kind: reflect.TypeOf(obj), key: key}
	err := a.Client.Get(ctx, key, obj)
	if _, unconfirmed := a.unconfirmedWrites.Load(id); !unconfirmed && !names.IsOversized(obj) {
		return err
	}
	cachedVersion := obj.GetResourceVersion()
	live := EmptyLike(obj)
	reflect.ValueOf(obj).Elem().SetZero()
	liveErr := a.Live.Get(ctx, key, live)
	if err := errors.Join(client.IgnoreNotFound(err), client.IgnoreNotFound(liveErr)); err != nil {
		return err
	}
	ours := live.GetLabels()[names.LabelManagedBy] == names.ManagedBy
	if cachedVersion == live.GetResourceVersion() || (!ours && cachedVersion == "") {
		a.unconfirmedWrites.Delete(id)
	}
	if !ours {
		return apierrors.NewNotFound(schema.GroupResource{Resource: id.kind.Elem().Name()}, key.Name)
	}
	reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(live).Elem())
	return nil
}
