package cache

import (
	"context"
	"errors"
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/operator/owned"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// byAddressOf indexes routes by the Path of their target.
const byAddressOf = "address-of"

// byTenant indexes a cluster's routes by that cluster's namespace.
const byTenant = "tenant"

func (v *View) indexAddresses(ctx context.Context) (err error) {
	for _, kind := range (owned.Inventory{APIs: v.APIs}).ClusterRouteKinds() {
		err = errors.Join(err, v.Cache.IndexField(ctx, kind, byTenant, func(route client.Object) []string {
			if cluster, ours := names.FromLabels(route); ours && cluster.Namespace != route.GetNamespace() {
				return []string{cluster.Namespace}
			}
			return nil
		}))
	}
	for _, kind := range (owned.Inventory{APIs: v.APIs}).SharedRouteKinds() {
		err = errors.Join(err, v.Cache.IndexField(ctx, kind, byAddressOf, func(route client.Object) []string {
			if target, isAddress := names.AddressOf(route); isAddress {
				return []string{target.Path()}
			}
			return nil
		}))
	}
	return err
}

// Addresses returns a target's routes, which are in the operator's namespace.
func (v *View) Addresses(ctx context.Context, operatorNamespace string, target names.Target) ([]client.Object, error) {
	kinds := owned.Inventory{APIs: v.APIs}.SharedRouteKinds()
	return v.listKinds(ctx, kinds, operatorNamespace, client.MatchingFields{byAddressOf: target.Path()})
}

// RoutedClusters names the clusters of a namespace that have a route in the operator's namespace.
func (v *View) RoutedClusters(ctx context.Context, operatorNamespace, namespace string) (sets.Set[string], error) {
	kinds := owned.Inventory{APIs: v.APIs}.ClusterRouteKinds()
	routes, err := v.listKinds(ctx, kinds, operatorNamespace, client.MatchingFields{byTenant: namespace})
	clusters := sets.New[string]()
	for _, route := range routes {
		clusters.Insert(route.GetLabels()[names.LabelClusterName])
	}
	return clusters, err
}

// Target returns the object that target names. It is nil if there is none, or if it is being deleted.
func (v *View) Target(ctx context.Context, target names.Target) (client.Object, error) {
	var obj client.Object
	switch {
	case target.Resource == names.RayClusters && v.APIs.RayClusters:
		obj = &rayv1.RayCluster{}
	case target.Resource == names.RayJobs && v.APIs.RayJobs:
		obj = &rayv1.RayJob{}
	case target.Resource == names.RayServices && v.APIs.RayServices:
		obj = &rayv1.RayService{}
	default:
		return nil, nil
	}
	key := client.ObjectKey{Namespace: target.Namespace, Name: target.Name}
	if err := v.Cache.Get(ctx, key, obj); err != nil || obj.GetDeletionTimestamp() != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

// HasParent reports whether the RayJob or RayService that a cluster names exists.
func (v *View) HasParent(ctx context.Context, cluster *rayv1.RayCluster) bool {
	return v.claimedParent(ctx, cluster) != nil
}

// OwnedClusters names the clusters in a parent's status that exist and name it as their parent.
func (v *View) OwnedClusters(ctx context.Context, parent client.Object) []string {
	return slices.DeleteFunc(rayspec.ClustersOf(parent), func(name string) bool {
		var cluster rayv1.RayCluster
		if v.Cache.Get(ctx, client.ObjectKey{Namespace: parent.GetNamespace(), Name: name}, &cluster) != nil {
			return true
		}
		claim := rayspec.Parent(&cluster)
		return claim == nil || claim.UID != parent.GetUID()
	})
}
