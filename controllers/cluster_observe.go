package controllers

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/operator/apply"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// observe reads all that a cluster's plan and status depend on. It writes nothing.
func (r *clusterReconciler) observe(ctx context.Context, cluster *rayv1.RayCluster, coverage cache.Coverage) (plan.ClusterInput, error) {
	in := plan.ClusterInput{Operator: r.Operator, APIs: r.view.APIs, Now: time.Now(), Ray: cluster, Settings: coverage.Settings}
	in.Webhooks = r.Webhooks.Matches(labels.Set(coverage.Namespace.Labels))
	in.Namespace, in.Extras = coverage.Namespace, r.view.Extras(ctx, cluster)
	in.Owner, in.OwnersCurrent = r.view.Owner(ctx, cluster)
	var access v1alpha1.RayAccess
	var errs [5]error
	in.Pods, errs[0] = r.view.Pods(ctx, cluster)
	in.OtherPolicies, errs[1] = r.view.OtherPolicies(ctx, cluster.Namespace)
	in.Jobs, errs[2] = r.view.Jobs(ctx, cluster)
	in.Ownerless, errs[3] = r.observeOwnerless(ctx, in.Names())
	errs[4] = client.IgnoreNotFound(r.applier.Get(ctx, in.Names().Key(), &access))
	if in.Reported = access.Status; errors.Join(errs[:]...) != nil {
		return in, errors.Join(errs[:]...)
	}

	// What else is needed follows from the above.
	in.Accounts = r.observeAccounts(ctx, in)
	in.KubeRay, errs[0] = r.observeKubeRay(ctx, in)
	in.CA, errs[1] = r.observeCA(ctx, in)
	in.IsolationTest, errs[3] = r.observeIsolation(ctx, in)
	if in.Settings != nil && in.Settings.LimitsEgress() {
		in.System, errs[4] = r.view.System(ctx)
	}
	in, errs[2] = r.observeProxy(ctx, in)
	return in, errors.Join(errs[:]...)
}

func (r *clusterReconciler) observeOwnerless(ctx context.Context, cluster names.Cluster) ([]client.Object, error) {
	objects, err := r.view.Ownerless(ctx, cluster)
	for i, obj := range objects {
		if _, isSecret := obj.(*corev1.Secret); isSecret { // The cache may hold only a placeholder, or miss our last write.
			objects[i] = &corev1.Secret{}
			err = errors.Join(err, client.IgnoreNotFound(r.applier.Get(ctx, client.ObjectKeyFromObject(obj), objects[i])))
		}
	}
	return objects, err
}

func (r *clusterReconciler) observeKubeRay(ctx context.Context, in plan.ClusterInput) (plan.KubeRay, error) {
	if !in.NeedsKubeRay() {
		r.KubeRay.Forget(in.Names().Key())
		return plan.KubeRay{}, nil
	}
	trust := plan.KubeRay(r.KubeRay.Trusted(in.Names().Key()))
	if trust.Settled {
		return trust, nil
	}
	// Just after a start, KubeRay keeps the access that it had.
	var head networkingv1.NetworkPolicy
	err := r.applier.Get(ctx, client.ObjectKey{Namespace: in.Ray.Namespace, Name: in.Names().HeadPolicy()}, &head)
	trust.Namespaces = slices.Compact(slices.Sorted(slices.Values(slices.Concat(trust.Namespaces, render.KubeRayNamespacesIn(&head)))))
	return trust, client.IgnoreNotFound(err)
}

func (r *clusterReconciler) observeCA(ctx context.Context, in plan.ClusterInput) (plan.Keys, error) {
	key := client.ObjectKey{Namespace: in.Ray.Namespace, Name: in.Names().CASecret(in.Ray.UID)}
	return r.observeKeys(ctx, key, in.Ray.UID, func(current map[string][]byte) (render.Keys, error) {
		if !in.NeedsCA() {
			return render.Keys{}, nil
		}
		if current == nil {
			current = in.RestoredCA()
		}
		return render.CA(in.Ray, current, in.Now, in.Validity())
	})
}

func (d *deps) observeProxyKeys(ctx context.Context, proxy render.Proxy, cluster types.UID, now time.Time) (plan.Keys, error) {
	return d.observeKeys(ctx, client.ObjectKey{Namespace: proxy.Namespace, Name: proxy.Name}, cluster,
		func(current map[string][]byte) (render.Keys, error) { return proxy.Keys(current, now) })
}

// observeKeys gives renew the stored keys, unless they are those of a deleted cluster of the same name.
func (d *deps) observeKeys(ctx context.Context, key client.ObjectKey, cluster types.UID, renew func(map[string][]byte) (render.Keys, error)) (plan.Keys, error) {
	var keys plan.Keys
	stored := &corev1.Secret{}
	err := d.applier.Get(ctx, key, stored)
	if client.IgnoreNotFound(err) != nil {
		return keys, err
	}
	if err == nil && cmp.Or(rayspec.ClusterUID(stored), cluster) == cluster {
		keys.Stored = stored
	} else {
		stored = &corev1.Secret{}
	}
	if keys.Next, err = renew(stored.Data); keys.Next.Secret != nil {
		keys.Next.Secret.ResourceVersion = stored.ResourceVersion
	}
	return keys, err
}

func (r *clusterReconciler) observeAccounts(ctx context.Context, in plan.ClusterInput) (accounts plan.Accounts) {
	for _, name := range rayspec.Accounts(&in.Ray.Spec) {
		key, account := client.ObjectKey{Namespace: in.Ray.Namespace, Name: name}, &corev1.ServiceAccount{}
		err := r.applier.Get(ctx, key, account)
		switch {
		case err == nil && account.Labels[names.LabelComponent] == names.ComponentAutoscaler:
			accounts.Ours = append(accounts.Ours, account)
		case apierrors.IsNotFound(err) && name == rayspec.AutoscalerAccount(&in.Ray.Spec) && in.MayLackAccount():
			err = r.view.Live.Get(ctx, key, account)
			accounts.AutoscalerMissing = apierrors.IsNotFound(err)
		}
		accounts.Err = cmp.Or(accounts.Err, apply.ErrorFor(render.AutoscalerAccount(in.Ray, name), client.IgnoreNotFound(err)))
	}
	return accounts
}
