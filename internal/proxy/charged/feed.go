package charged

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/kube/listwatch"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/shared/heapsize"
)

// feed is the store of a cache.Reflector.
type feed[T client.Object] struct {
	kind       Kind[T]
	budget     *limits.Budget
	store      *Store
	markSynced func()
	// mayFitNow is set when a tenant that is past its share has deleted something.
	mayFitNow atomic.Bool

	mu      sync.Mutex
	charges map[cache.ObjectName]charge
	flagged sets.Set[string]
}

type charge struct {
	account limits.Account
	bytes   int64
}

func newFeed[T client.Object](kind Kind[T], budget *limits.Budget) *feed[T] {
	store := Holding(kind.Indexers)
	return &feed[T]{
		kind:       kind,
		budget:     budget,
		store:      store,
		markSynced: sync.OnceFunc(func() { close(store.synced) }),
		charges:    map[cache.ObjectName]charge{},
		flagged:    sets.New[string](),
	}
}

func (f *feed[T]) tenantOf(obj T) string {
	if f.kind.Tenant == nil {
		return obj.GetNamespace()
	}
	return f.kind.Tenant(obj)
}

func (f *feed[T]) costOf(obj T) int64 {
	cost := objectOverhead + heapsize.Of(obj)
	for _, index := range f.kind.Indexers {
		keys, _ := index(obj)
		cost += indexOverhead * len(keys)
	}
	return int64(cost)
}

// keep trims and charges an object as it arrives, so that a listing stays within the budget too.
// For one that does not fit it returns a stub, which has no UID and names the tenant as its namespace.
func (f *feed[T]) keep(full T) T {
	obj := f.kind.Trim(full)
	name := cache.MetaObjectToName(obj)
	next := charge{account: limits.Account{Tenant: f.tenantOf(obj), IsEssential: f.kind.IsEssential}, bytes: f.costOf(obj)}
	f.mu.Lock()
	defer f.mu.Unlock()
	if before := f.charges[name]; before.account == next.account && f.budget.Hold(next.account, next.bytes-before.bytes) {
		f.charges[name] = next
		return obj
	}
	f.release(name)
	if f.budget.Hold(next.account, next.bytes) {
		f.charges[name] = next
		return obj
	}
	stub := f.kind.Empty.DeepCopyObject().(T)
	stub.SetNamespace(next.account.Tenant)
	stub.SetName(obj.GetName())
	return stub
}

func isStub(obj client.Object) bool { return obj.GetUID() == "" }

func (f *feed[T]) release(name cache.ObjectName) {
	if held, found := f.charges[name]; found {
		f.budget.Hold(held.account, -held.bytes)
		delete(f.charges, name)
	}
}

func (f *feed[T]) flag(tenant string) {
	if !f.flagged.Has(tenant) {
		slog.Warn("a tenant is past its share of the proxy's memory, so some of its objects are left out", "tenant", tenant, "resource", f.kind.Resource)
	}
	f.flagged.Insert(tenant)
	f.store.pastShare.Store(tenant, true)
}

// Transformer is for a streamed listing, and implements cache.TransformingStore.
func (f *feed[T]) Transformer() cache.TransformFunc { return listwatch.Transform(f.keep) }

func (f *feed[T]) Add(obj any) error {
	kept := f.keep(obj.(T))
	if !isStub(kept) {
		return f.store.Add(kept)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.flag(kept.GetNamespace())
	return f.store.Delete(obj) // An earlier version must not stay.
}

func (f *feed[T]) Update(obj any) error { return f.Add(obj) }
func (f *feed[T]) Resync() error        { return nil }

func (f *feed[T]) Delete(item any) error {
	obj := item.(T)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.forget(cache.MetaObjectToName(obj))
	if f.flagged.Has(f.tenantOf(obj)) {
		f.mayFitNow.Store(true)
	}
	return f.store.Delete(obj)
}

func (f *feed[T]) forget(name cache.ObjectName) {
	f.release(name)
	if f.kind.Deleted != nil {
		f.kind.Deleted(name.Name)
	}
}

// Replace takes objects that have been through keep.
func (f *feed[T]) Replace(items []any, version string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	listed := sets.New[cache.ObjectName]()
	pastShare := sets.New[string]()
	items = slices.DeleteFunc(items, func(item any) bool {
		obj := item.(T)
		if isStub(obj) {
			pastShare.Insert(obj.GetNamespace())
		} else {
			listed.Insert(cache.MetaObjectToName(obj))
		}
		return isStub(obj)
	})
	for name := range f.charges {
		if !listed.Has(name) {
			f.forget(name)
		}
	}
	for tenant := range pastShare {
		f.flag(tenant)
	}
	defer f.markSynced()
	err := f.store.Replace(items, version)
	for tenant := range f.flagged.Difference(pastShare) {
		f.flagged.Delete(tenant)
		f.store.pastShare.Delete(tenant)
	}
	return err
}
