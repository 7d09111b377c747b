package keys

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/kube/listwatch"
	"github.com/rayguard/rayguard/internal/proxy/charged"
	"github.com/rayguard/rayguard/internal/proxy/confirmed"
	"github.com/rayguard/rayguard/internal/proxy/limits"
)

// Store holds the keys that a proxy may be shown.
type Store interface {
	// Find returns nil if there is no such key. It calls mayAsk before it asks the API server about a name that it does not know.
	Find(ctx context.Context, namespace, name string, mayAsk func() bool) (*Key, error)
	// IsStalled reports whether a watch has stopped bringing changes.
	IsStalled() bool
}

type store struct {
	*confirmed.Reader[*Key]
	watched *charged.Store
}

// NewStore reads each key when it is used. watched is nil for a Dedicated proxy, which thus costs the API server nothing while idle.
func NewStore(api rest.Interface, watched *charged.Store, clk clock.PassiveClock, outageGrace time.Duration) Store {
	config := confirmed.Config[*Key]{
		Read: func(ctx context.Context, name cache.ObjectName) (*Key, error) {
			stored := &v1alpha1.RayAccessKey{}
			err := api.Get().Namespace(name.Namespace).Resource(resource).Name(name.Name).Do(ctx).Into(stored)
			return From(stored), err
		},
		Every:       limits.KeyTTL,
		OutageGrace: outageGrace,
		Clock:       clk,
		Bytes:       limits.KeyBytes,
		Cost:        func(key *Key) (string, int) { return key.Namespace, key.size() },
	}
	if watched != nil {
		config.Watched = watched
		config.Every = limits.ConfirmEvery
	}
	return store{Reader: confirmed.New(config), watched: watched}
}

func (s store) Find(ctx context.Context, namespace, name string, mayAsk func() bool) (*Key, error) {
	id := cache.NewObjectName(namespace, name)
	watchKnowsAll := s.watched != nil && !s.watched.LeavesOut(namespace)
	switch {
	case s.IsWatched(id):
		return s.Get(ctx, id)
	case watchKnowsAll:
		return nil, nil
	case s.WasFound(id) || mayAsk():
		return s.Get(ctx, id)
	default:
		return nil, auth.ErrThrottled
	}
}

// Watch follows the keys of all namespaces until ctx ends, for a Shared proxy. It returns once it knows them.
// It keeps only their versions, since a key may hold thousands of groups.
func Watch(ctx context.Context, api rest.Interface, budget *limits.Budget) (*charged.Store, error) {
	type metadata = metav1.PartialObjectMetadata
	store := charged.Start(ctx, charged.Kind[*metadata]{Source: listwatch.Source[*metadata]{
		Client:   api,
		Resource: resource,
		Empty:    &metadata{},
		Trim:     func(full *metadata) *metadata { return &metadata{ObjectMeta: charged.Version(full)} },
	}}, budget)
	return store, store.Wait(ctx)
}
