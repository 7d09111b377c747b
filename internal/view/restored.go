package view

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/render"
)

// Ownerless returns the objects in a cluster's namespace that have its name in our labels and no controller, as a restore from a backup leaves them.
func (v *View) Ownerless(ctx context.Context, cluster names.Cluster) ([]client.Object, error) {
	var found []client.Object
	for _, kind := range (render.Inventory{APIs: v.APIs}).Kinds() {
		list, err := v.NewList(kind)
		if err == nil {
			err = v.Cache.List(ctx, list, client.InNamespace(cluster.Namespace), client.MatchingFields{byCluster: cluster.Name})
		}
		if err == nil {
			err = meta.EachListItem(list, func(item runtime.Object) error {
				found = append(found, item.(client.Object))
				return nil
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// NewList returns an empty list for objects like kind.
func (v *View) NewList(kind client.Object) (client.ObjectList, error) {
	gvk, err := apiutil.GVKForObject(kind, v.Live.Scheme())
	if err != nil {
		return nil, err
	}
	list, err := v.Live.Scheme().New(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	if err != nil {
		return nil, err
	}
	return list.(client.ObjectList), nil
}
