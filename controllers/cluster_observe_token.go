package controllers

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// secretPatience is how long after a cluster's creation its Secrets are waited for.
const secretPatience = 30 * time.Second

// observeSharedToken reads the token of a cluster that this one trusts, or that trusts it, and its own.
func (r *clusterReconciler) observeSharedToken(ctx context.Context, in plan.ClusterInput) (found plan.SharedToken) {
	if !in.MayChangeToken() {
		return found
	}
	source := r.tokenSource(ctx, in)
	if source == nil {
		return found
	}
	read := r.view.Reader(ctx)
	// The absence of a new cluster's Secret is a conflict, which is retried without a report.
	expected := func(secret *corev1.Secret, of *rayv1.RayCluster) *corev1.Secret {
		if secret == nil && in.Now.Sub(of.CreationTimestamp.Time) < secretPatience {
			read.Note(apierrors.NewConflict(corev1.Resource("secrets"), of.Name, errors.New("it does not exist yet")))
		}
		return secret
	}
	// Until the source has its CA, its own token may still change.
	expected(cache.Get[corev1.Secret](read, source.Namespace, names.Of(source).CASecret(source.UID)), source)
	if read.Err == nil {
		found.Theirs = expected(cache.GetLive[corev1.Secret](read, source.Namespace, rayspec.AuthOf(source).TokenSecret), source)
		found.Ours = expected(cache.GetLive[corev1.Secret](read, in.Ray.Namespace, rayspec.AuthOf(in.Ray).TokenSecret), in.Ray)
	}
	found.Err = read.Err
	return found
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
