package cache

import (
	"context"
	"errors"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// byTrusted finds the Ray objects that trust another, by its RESOURCE/NAME.
const byTrusted = "trusted"

func (v *View) indexTrust(ctx context.Context) (err error) {
	for _, kind := range v.APIs.RayKinds() {
		err = errors.Join(err, v.Cache.IndexField(ctx, kind, byTrusted, trustedObjects))
	}
	return err
}

func trustedObjects(obj client.Object) (objects []string) {
	for _, target := range rayspec.TrustedBy(obj.GetAnnotations()) {
		objects = append(objects, target.Object())
	}
	return objects
}

// ClustersOfTrusted names the clusters of the RayJobs and RayServices that a cluster trusts.
func (v *View) ClustersOfTrusted(ctx context.Context, cluster rayspec.Cluster) (clusters []string) {
	for _, target := range cluster.OwnerOptions.Trusted {
		target.Namespace = cluster.Ray.Namespace
		clusters = append(clusters, rayspec.ClustersOf(v.Target(ctx, target))...)
	}
	return clusters
}

// TrustPartners names the clusters that a cluster trusts, and those that trust it or its parent.
func (v *View) TrustPartners(ctx context.Context, cluster rayspec.Cluster) []string {
	partners := v.ClustersOfTrusted(ctx, cluster)
	for _, target := range cluster.OwnerOptions.Trusted {
		if target.Resource == names.RayClusters {
			partners = append(partners, target.Name)
		}
	}
	if parent := v.ClaimedParent(ctx, cluster.Ray); parent != nil {
		partners = append(partners, v.ClustersThatTrust(ctx, parent)...)
	}
	return append(partners, v.ClustersThatTrust(ctx, cluster.Ray)...)
}

// ClustersThatTrust names the clusters that trust a Ray object, by their own annotation or their parent's.
func (v *View) ClustersThatTrust(ctx context.Context, trusted client.Object) (clusters []string) {
	trusting := v.Reader(ctx).list(v.APIs.RayKinds(), trusted.GetNamespace(), client.MatchingFields{byTrusted: rayspec.TargetOf(trusted).Object()})
	for _, obj := range trusting {
		if _, isCluster := obj.(*rayv1.RayCluster); isCluster {
			clusters = append(clusters, obj.GetName())
		}
		clusters = append(clusters, rayspec.ClustersOf(obj)...)
	}
	return clusters
}
