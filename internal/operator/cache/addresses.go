package cache

import (
	"context"
	"errors"
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/owned"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

const (
	// byAddressOf indexes the sites and routes of addresses by the Path of their target.
	byAddressOf = "address-of"
	// byTenant indexes the sites of clusters by that cluster's namespace.
	byTenant = "tenant"
)

func (v *View) indexAddresses(ctx context.Context) error {
	err := v.Cache.IndexField(ctx, &v1alpha1.RayGuardSite{}, byTenant, func(site client.Object) []string {
		return []string{site.GetLabels()[names.LabelClusterNamespace]}
	})
	for _, kind := range v.hostKinds() {
		err = errors.Join(err, v.Cache.IndexField(ctx, kind, byAddressOf, func(obj client.Object) []string {
			if target, isAddress := names.AddressOf(obj); isAddress {
				return []string{target.Path()}
			}
			return nil
		}))
	}
	return err
}

func (v *View) hostKinds() []client.Object { return owned.Inventory{APIs: v.APIs}.HostKinds() }

// Addresses returns a target's sites and routes, which are in the operator's namespace.
func (r *Reader) Addresses(operatorNamespace string, target names.Target) []client.Object {
	return r.list(r.view.hostKinds(), operatorNamespace, client.MatchingFields{byAddressOf: target.Path()})
}

// HostsOf returns all sites and routes that lead to a Shared proxy.
func (r *Reader) HostsOf(proxy client.ObjectKey) []client.Object {
	return r.list(r.view.hostKinds(), proxy.Namespace, client.MatchingLabels{names.LabelProxy: proxy.Name})
}

// CountSites returns how many clusters of a namespace have a site.
func (r *Reader) CountSites(operatorNamespace, namespace string) int {
	return len(r.list([]client.Object{&v1alpha1.RayGuardSite{}}, operatorNamespace, client.MatchingFields{byTenant: namespace}))
}

// HasSites asks the API server whether a site leads to a Shared proxy, since the cache may not have the newest one yet.
func (r *Reader) HasSites(proxy client.ObjectKey) bool {
	var sites v1alpha1.RayGuardSiteList
	r.Note(r.view.Live.List(r.ctx, &sites, client.InNamespace(proxy.Namespace), client.MatchingLabels{names.LabelProxy: proxy.Name}, client.Limit(1)))
	return len(sites.Items) > 0
}

// rayObject returns nil if the cache has no such object.
func (v *View) rayObject(ctx context.Context, target names.Target) client.Object {
	key := client.ObjectKey{Namespace: target.Namespace, Name: target.Name}
	for _, obj := range v.APIs.RayKinds() {
		if rayspec.TargetOf(obj).Resource == target.Resource && v.Cache.Get(ctx, key, obj) == nil {
			return obj
		}
	}
	return nil
}

// Target returns the object that target names. It is nil if there is none, or if it is being deleted.
func (v *View) Target(ctx context.Context, target names.Target) client.Object {
	if obj := v.rayObject(ctx, target); obj != nil && obj.GetDeletionTimestamp() == nil {
		return obj
	}
	return nil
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
