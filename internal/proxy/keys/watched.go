package keys

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/rayguard/rayguard/internal/kube/listwatch"
	"github.com/rayguard/rayguard/internal/proxy/charged"
	"github.com/rayguard/rayguard/internal/proxy/limits"
)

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
