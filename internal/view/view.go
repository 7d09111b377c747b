// Package view is the operator's picture of the cluster: its caches, and the
// questions that both admission and the reconcilers ask of them. What it returns
// is shared with the cache, and must not be changed.
package view

import (
	"context"
	"slices"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/platform"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// View holds for one set of served APIs. When that set changes, a new View replaces it.
type View struct {
	APIs  platform.APIs
	Cache cache.Cache
	// Client reads from Cache, and sees its own writes.
	Client client.Client
	// Live is for what Cache does not hold.
	Live client.Client
}

// Coverage is how a cluster stands to the policies.
type Coverage struct {
	// Settings is nil where no policy applies.
	Settings *policy.Settings
	// Frozen is set for a cluster that stays under a policy whose selector can no longer be read.
	Frozen      bool
	Terminating bool
}

// Facts returns what is known of the platform.
func (v *View) Facts(ctx context.Context) (platform.Facts, error) {
	return platform.Read(ctx, v.Cache, v.APIs)
}

// Coverage finds the policy for a cluster, which need not exist or have a name yet.
func (v *View) Coverage(ctx context.Context, cluster client.ObjectKey) (Coverage, error) {
	namespace := Namespace()
	err := v.getFresh(ctx, client.ObjectKey{Name: cluster.Namespace}, namespace)
	if apierrors.IsNotFound(err) {
		return Coverage{Terminating: true}, nil
	}
	var policies v1alpha1.RayGuardPolicyList
	if err == nil {
		err = v.Cache.List(ctx, &policies)
	}
	if err != nil {
		return Coverage{}, err
	}
	winner, unreadable := policy.Select(policies.Items, namespace.Labels)
	coverage := Coverage{Terminating: namespace.DeletionTimestamp != nil}
	for _, candidate := range unreadable {
		var access v1alpha1.RayAccess
		if v.Cache.Get(ctx, cluster, &access) == nil && access.Status.Policy == candidate.Name {
			winner, coverage.Frozen = candidate, true
		}
	}
	if winner == nil {
		return coverage, nil
	}
	facts, err := v.Facts(ctx)
	coverage.Settings = policy.Resolve(winner, facts)
	return coverage, err
}

// getFresh asks the API server about an object that may be newer than the cache.
func (v *View) getFresh(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	if err := v.Cache.Get(ctx, key, obj); !apierrors.IsNotFound(err) {
		return err
	}
	return v.Live.Get(ctx, key, obj)
}

// Cluster returns a cluster from the cache.
func (v *View) Cluster(ctx context.Context, key client.ObjectKey) (*rayv1.RayCluster, error) {
	if !v.APIs.RayClusters {
		return nil, apierrors.NewNotFound(schema.GroupResource{Group: rayv1.GroupVersion.Group, Resource: "rayclusters"}, key.Name)
	}
	cluster := &rayv1.RayCluster{}
	return cluster, v.Cache.Get(ctx, key, cluster)
}

// Clusters returns the clusters of a namespace, or of all for "".
func (v *View) Clusters(ctx context.Context, namespace string) ([]rayv1.RayCluster, error) {
	if !v.APIs.RayClusters {
		return nil, nil
	}
	var clusters rayv1.RayClusterList
	err := v.Cache.List(ctx, &clusters, client.InNamespace(namespace))
	return clusters.Items, err
}

// Pods returns a cluster's live pods.
func (v *View) Pods(ctx context.Context, cluster *rayv1.RayCluster) (rayspec.Pods, error) {
	var pods corev1.PodList
	err := v.Cache.List(ctx, &pods, client.InNamespace(cluster.Namespace), client.MatchingFields{podsByCluster: cluster.Name})
	return rayspec.LivePods(cluster, pods.Items), err
}

// Owner returns rayjobs/NAME or rayservices/NAME if the cluster names that owner
// and the owner's status, which only KubeRay writes, names the cluster.
func (v *View) Owner(ctx context.Context, cluster *rayv1.RayCluster) (string, error) {
	claim := rayspec.Owner(cluster)
	var owner client.Object
	switch {
	case claim != nil && claim.Kind == rayspec.KindRayJob && v.APIs.RayJobs:
		owner = &rayv1.RayJob{}
	case claim != nil && claim.Kind == rayspec.KindRayService && v.APIs.RayServices:
		owner = &rayv1.RayService{}
	default:
		return "", nil
	}
	err := v.Cache.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: claim.Name}, owner)
	if err != nil || owner.GetUID() != claim.UID || !slices.Contains(rayspec.ClustersOf(owner), cluster.Name) {
		return "", client.IgnoreNotFound(err)
	}
	return strings.ToLower(claim.Kind) + "s/" + claim.Name, nil
}
