package controllers

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// secretPatience is how long after a cluster's creation its Secrets are waited for.
const secretPatience = 30 * time.Second

// observeSharedToken gives a cluster the token of one that it trusts, or that trusts it. Ray's clients know
// only one token, so that is the only way in which the jobs of one can call the other.
func (r *clusterReconciler) observeSharedToken(ctx context.Context, in plan.ClusterInput) plan.SharedToken {
	if !in.MayChangeToken() {
		return plan.SharedToken{}
	}
	source := r.tokenSource(ctx, in)
	if source == nil {
		return plan.SharedToken{}
	}
	// Until the source has its CA, its own token may still change.
	sourcesCA := client.ObjectKey{Namespace: source.Namespace, Name: names.Of(source).CASecret(source.UID)}
	if err := pending(r.applier.Get(ctx, sourcesCA, &corev1.Secret{}), source, in.Now); err != nil {
		return plan.SharedToken{Err: err}
	}
	theirs, theirErr := r.tokenSecret(ctx, source, in.Now)
	ours, ourErr := r.tokenSecret(ctx, in.Ray, in.Now)
	if theirs == nil || ours == nil {
		return plan.SharedToken{Err: cmp.Or(theirErr, ourErr)}
	}
	token := theirs.Data[rayspec.AuthTokenKey]
	isKubeRays := rayspec.ClusterUID(ours) == in.Ray.UID // An owner's Secret stays as it is.
	if !isKubeRays || len(token) == 0 || len(ours.Data) == 0 || bytes.Equal(token, ours.Data[rayspec.AuthTokenKey]) {
		return plan.SharedToken{}
	}
	ours.Data[rayspec.AuthTokenKey] = token
	return plan.SharedToken{Secret: ours}
}

// tokenSource returns the oldest partner whose head is up, or else the oldest of all if that is not the cluster itself.
func (r *clusterReconciler) tokenSource(ctx context.Context, in plan.ClusterInput) *rayv1.RayCluster {
	candidates := []*rayv1.RayCluster{in.Ray}
	for _, name := range r.view.TrustPartners(ctx, in.Cluster) {
		partner, err := r.view.Cluster(ctx, client.ObjectKey{Namespace: in.Ray.Namespace, Name: name})
		if err == nil && rayspec.AuthOf(partner).TokenSecret != "" {
			candidates = append(candidates, partner)
		}
	}
	rank := func(cluster *rayv1.RayCluster) int {
		if rayspec.HeadUp(cluster) {
			return 0
		}
		return 1
	}
	first := slices.MinFunc(candidates, func(a, b *rayv1.RayCluster) int {
		return cmp.Or(rank(a)-rank(b), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	if first.UID == in.Ray.UID {
		return nil
	}
	return first
}

// tokenSecret returns nil if there is none.
func (r *clusterReconciler) tokenSecret(ctx context.Context, cluster *rayv1.RayCluster, now time.Time) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	key := client.ObjectKey{Namespace: cluster.Namespace, Name: rayspec.AuthOf(cluster).TokenSecret}
	if err := r.view.Live.Get(ctx, key, secret); err != nil {
		return nil, pending(err, cluster, now)
	}
	return secret, nil
}

// pending turns the absence of a new cluster's Secret into a conflict, which is retried without a report. For an older cluster it is no error.
func pending(err error, cluster *rayv1.RayCluster, now time.Time) error {
	if apierrors.IsNotFound(err) && now.Sub(cluster.CreationTimestamp.Time) < secretPatience {
		return apierrors.NewConflict(corev1.Resource("secrets"), cluster.Name, errors.New("it does not exist yet"))
	}
	return client.IgnoreNotFound(err)
}
