package cache

import (
	"context"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/shared/inuse"
	"github.com/rayguard/rayguard/internal/shared/names"
)

const (
	parallelLiveReads = 2
	// rememberedClusters are oversized ones, which take up to 10 MiB each.
	rememberedClusters = 4
	liveReadTimeout    = 30 * time.Second
)

// liveReads bounds the memory of reading clusters from the API server, which is up to 30 MiB for each.
type liveReads struct {
	byCluster   singleflight.Group
	byNamespace *inuse.Turns
	// recent holds trimmed clusters by their version.
	recent *lru.Cache
}

type clusterVersion struct {
	uid             types.UID
	resourceVersion string
}

func versionOf(cluster *rayv1.RayCluster) clusterVersion {
	return clusterVersion{uid: cluster.UID, resourceVersion: cluster.ResourceVersion}
}

// Cluster returns a trimmed cluster: from the cache, unless it is too large for that.
func (v *View) Cluster(ctx context.Context, key client.ObjectKey) (*rayv1.RayCluster, error) {
	if !v.APIs.RayClusters {
		return nil, apierrors.NewNotFound(schema.GroupResource{Group: rayv1.GroupVersion.Group, Resource: "rayclusters"}, key.Name)
	}
	cached := &rayv1.RayCluster{}
	if err := v.Cache.Get(ctx, key, cached); err != nil || !names.IsOversized(cached) {
		return cached, err
	}
	version := versionOf(cached)
	return v.liveReads.share(ctx, key, cached.ResourceVersion, func(ctx context.Context) (*rayv1.RayCluster, error) {
		if known, ok := v.liveReads.recent.Get(version); ok {
			return known.(*rayv1.RayCluster), nil
		}
		cluster, err := v.readCluster(ctx, key)
		if err == nil {
			v.liveReads.recent.Add(version, cluster)
		}
		return cluster, err
	})
}

// NewerCluster is for a pod whose owner, the cluster with this UID, is not in the cache yet. uid is empty for a pod without an owner.
func (v *View) NewerCluster(ctx context.Context, key client.ObjectKey, uid types.UID) (*rayv1.RayCluster, error) {
	return v.liveReads.share(ctx, key, string(uid), func(ctx context.Context) (*rayv1.RayCluster, error) {
		return v.readCluster(ctx, key)
	})
}

type readFunc func(context.Context) (*rayv1.RayCluster, error)

// share gives one result to all who ask for the same version of a cluster at once.
func (l *liveReads) share(ctx context.Context, key client.ObjectKey, version string, read readFunc) (*rayv1.RayCluster, error) {
	done := l.byCluster.DoChan(key.String()+"/"+version, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), liveReadTimeout)
		defer cancel()
		return read(ctx)
	})
	select {
	case result := <-done:
		return result.Val.(*rayv1.RayCluster), result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (v *View) readCluster(ctx context.Context, key client.ObjectKey) (*rayv1.RayCluster, error) {
	release, err := v.liveReads.byNamespace.Take(ctx, key.Namespace)
	if err != nil {
		return nil, err
	}
	defer release()

	cluster := &rayv1.RayCluster{}
	err = v.rayClient.Get().Namespace(key.Namespace).Resource("rayclusters").Name(key.Name).Do(ctx).Into(cluster)
	return trimCluster(cluster), err
}

// WholeJob asks the API server.
func (v *View) WholeJob(ctx context.Context, key client.ObjectKey) (*rayv1.RayJob, error) {
	job := &rayv1.RayJob{}
	return job, v.rayClient.Get().Namespace(key.Namespace).Resource(names.RayJobs).Name(key.Name).Do(ctx).Into(job)
}
