package cache

import (
	"context"
	"errors"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/shared/rayspec"
)

// byTrustedOwner finds the Ray objects that trust a RayJob or a RayService, by its RESOURCE/NAME.
const byTrustedOwner = "trustedOwner"

func (v *View) indexTrust(ctx context.Context) (err error) {
	for _, kind := range v.RayKinds() {
		err = errors.Join(err, v.Cache.IndexField(ctx, kind, byTrustedOwner, trustedOwners))
	}
	return err
}

func trustedOwners(obj client.Object) (owners []string) {
	for _, target := range rayspec.TrustedBy(obj.GetAnnotations()) {
		if target.Resource != names.RayClusters {
			owners = append(owners, target.Object())
		}
	}
	return owners
}

// ClustersOfTrusted names the clusters of the RayJobs and RayServices that a cluster trusts.
func (v *View) ClustersOfTrusted(ctx context.Context, cluster rayspec.Cluster) (clusters []string) {
	for _, target := range cluster.OwnerOptions.Trusted {
		target.Namespace = cluster.Ray.Namespace
		owner, _ := v.Target(ctx, target) // A synced cache does not fail.
		clusters = append(clusters, rayspec.ClustersOf(owner)...)
	}
	return clusters
}

// ClustersThatTrust names the clusters whose rules follow those that a RayJob or RayService has.
func (v *View) ClustersThatTrust(ctx context.Context, owner client.Object) (clusters []string) {
	target := names.Target{Resource: names.RayServices, Name: owner.GetName()}
	if _, isJob := owner.(*rayv1.RayJob); isJob {
		target.Resource = names.RayJobs
	}
	trusting, _ := v.listKinds(ctx, v.RayKinds(), owner.GetNamespace(), client.MatchingFields{byTrustedOwner: target.Object()})
	for _, obj := range trusting {
		if _, isCluster := obj.(*rayv1.RayCluster); isCluster {
			clusters = append(clusters, obj.GetName())
		}
		clusters = append(clusters, rayspec.ClustersOf(obj)...)
	}
	return clusters
}
