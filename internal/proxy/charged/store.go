// Package charged keeps the objects that a Shared proxy follows, and charges each to its tenant.
// One that does not fit is left out, so a tenant who makes too many loses only its own.
package charged

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/kube/listwatch"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/shared/syncmap"
)

// What an object costs beside its content.
const (
	objectOverhead = 400
	indexOverhead  = 300
)

// Kind says what to follow.
type Kind[T client.Object] struct {
	listwatch.Source[T]
	Indexers    cache.Indexers
	IsEssential bool
	// Tenant may be nil, which stands for the object's namespace.
	Tenant func(T) string
	// Deleted may be nil.
	Deleted func(name string)
}

// Store holds the objects that fit.
type Store struct {
	cache.Indexer
	synced chan struct{}
	// pastShare has the tenants of which an object is left out.
	pastShare syncmap.Map[string, bool]
}

// Holding returns a Store that follows nothing.
func Holding(indexers cache.Indexers) *Store {
	return &Store{Indexer: cache.NewIndexer(cache.MetaNamespaceKeyFunc, indexers), synced: make(chan struct{})}
}

// LeavesOut reports whether some of a tenant's objects are missing.
func (s *Store) LeavesOut(tenant string) bool { return s.pastShare.Load(tenant) }

// Wait returns once the first listing is there.
func (s *Store) Wait(ctx context.Context) error {
	select {
	case <-s.synced:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Start follows kind until ctx ends.
func Start[T client.Object](ctx context.Context, kind Kind[T], budget *limits.Budget) *Store {
	feed := newFeed(kind, budget)
	source := kind.Source
	source.Trim = feed.keep
	go func() {
		for ctx.Err() == nil {
			feed.follow(ctx, source)
		}
	}()
	return feed.store
}

// follow returns when a new listing may bring back what was left out.
func (f *feed[T]) follow(ctx context.Context, source listwatch.Source[T]) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go wait.UntilWithContext(ctx, func(context.Context) {
		if f.mayFitNow.Swap(false) {
			cancel()
		}
	}, limits.RelistEvery)
	cache.NewReflector(source.ListWatch(), source.Empty, f, 0).RunWithContext(ctx)
}

// Version returns no more of an object's metadata than tells it and its versions apart.
func Version(obj metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion()}
}
