package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/apply"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/operator/render"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// observe reads all that a cluster's plan and status depend on. It writes nothing. heldUntil is set along with in.Held.
func (r *clusterReconciler) observe(ctx context.Context, cluster rayspec.Cluster, coverage cache.Coverage) (in plan.ClusterInput, heldUntil time.Time, err error) {
	in = plan.ClusterInput{
		Operator:  r.Operator,
		APIs:      r.view.APIs,
		Webhooks:  r.Webhooks.Matches(labels.Set(coverage.Namespace.Labels)),
		Now:       time.Now(),
		Cluster:   cluster,
		Namespace: coverage.Namespace,
		Settings:  coverage.Settings,
	}
	if err := r.observeCommon(ctx, &in); err != nil {
		return in, heldUntil, err
	}
	isOurs := func(stored *networkingv1.NetworkPolicy) bool { return isolation.IsManaged(in.Names(), stored) }
	isProtected := in.Reported.Policy != "" || slices.ContainsFunc(in.NetworkPolicies, isOurs)
	heldUntil = r.heldUntil(in.Names().Key(), coverage, isProtected)
	in.Held = !heldUntil.IsZero()

	in.TLSTest = in.Reported.TLSTest
	in.Encryption = in.DecideEncryption()
	if in.CA, err = r.observeCA(ctx, in); err != nil {
		return in, heldUntil, fmt.Errorf("reading the CA: %w", err)
	}
	if newer := r.observeTLSTest(in); newer != in.TLSTest {
		in.TLSTest = newer
		in.Encryption = in.DecideEncryption()
	}
	in.TokenTest = r.observeTokenTest(in)
	err = r.observeOptional(ctx, &in)
	return in, heldUntil, err
}

// observeCommon reads what every cluster needs.
func (r *clusterReconciler) observeCommon(ctx context.Context, in *plan.ClusterInput) (err error) {
	in.Parent, in.IsActiveCluster = r.view.Parent(ctx, in.Ray)
	in.ClustersOfTrusted = r.view.ClustersOfTrusted(ctx, in.Cluster)
	if in.NetworkPolicies, err = r.view.NetworkPolicies(ctx, in.Cluster); err != nil {
		return fmt.Errorf("reading NetworkPolicies: %w", err)
	}
	if in.Jobs, err = r.view.Jobs(ctx, in.Ray); err != nil {
		return fmt.Errorf("reading RayJobs: %w", err)
	}
	if in.Ownerless, err = r.observeOwnerless(ctx, in.Names()); err != nil {
		return fmt.Errorf("reading restored objects: %w", err)
	}
	var access v1alpha1.RayAccess
	if err := r.applier.Get(ctx, in.Names().Key(), &access); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the RayAccess: %w", err)
	}
	in.Reported = access.Status
	return nil
}

// observeOptional reads what only some clusters need.
func (r *clusterReconciler) observeOptional(ctx context.Context, in *plan.ClusterInput) (err error) {
	in.Accounts = r.observeAccounts(ctx, *in)
	in.Rights = r.observeRights(*in)
	in.SharedToken = r.observeSharedToken(ctx, *in)
	if in.KubeRay, err = r.observeKubeRay(ctx, *in); err != nil {
		return fmt.Errorf("reading whom the head admits: %w", err)
	}
	if in.Settings != nil && in.Settings.LimitsEgress() {
		if in.System, err = r.view.System(ctx); err != nil {
			return fmt.Errorf("finding the API server and DNS: %w", err)
		}
	}
	if *in, err = r.observeProxy(ctx, *in); err != nil {
		return fmt.Errorf("reading the proxy's objects: %w", err)
	}
	return nil
}

func (r *clusterReconciler) observeOwnerless(ctx context.Context, cluster names.Cluster) ([]client.Object, error) {
	objects, err := r.view.Ownerless(ctx, cluster)
	for i, obj := range objects {
		if _, isSecret := obj.(*corev1.Secret); isSecret { // The cache may hold only a placeholder, or miss our last write.
			objects[i] = &corev1.Secret{}
			getErr := r.applier.Get(ctx, client.ObjectKeyFromObject(obj), objects[i])
			err = errors.Join(err, client.IgnoreNotFound(getErr))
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
	namespaces := slices.Concat(trust.Namespaces, render.KubeRayNamespacesIn(&head))
	slices.Sort(namespaces)
	trust.Namespaces = slices.Compact(namespaces)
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
	return d.observeKeys(ctx, proxy.Key(), cluster, func(current map[string][]byte) (render.Keys, error) {
		return proxy.Keys(current, now)
	})
}

// renewFunc returns the keys to store, given the data of the stored Secret, or nil.
type renewFunc func(current map[string][]byte) (render.Keys, error)

// observeKeys gives renew the stored keys, unless they are those of a deleted cluster of the same name.
func (d *deps) observeKeys(ctx context.Context, key client.ObjectKey, cluster types.UID, renew renewFunc) (plan.Keys, error) {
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
	keys.Next, err = renew(stored.Data)
	if keys.Next.Secret != nil {
		keys.Next.Secret.ResourceVersion = stored.ResourceVersion
	}
	return keys, err
}

func (r *clusterReconciler) observeAccounts(ctx context.Context, in plan.ClusterInput) (accounts plan.Accounts) {
	for _, name := range rayspec.Accounts(&in.Ray.Spec) {
		key := client.ObjectKey{Namespace: in.Ray.Namespace, Name: name}
		account := &corev1.ServiceAccount{}
		err := r.applier.Get(ctx, key, account)
		switch {
		case err == nil && account.Labels[names.LabelComponent] == names.ComponentAutoscaler:
			accounts.Ours = append(accounts.Ours, account)
		case apierrors.IsNotFound(err) && name == rayspec.AutoscalerAccount(&in.Ray.Spec) && in.MayLackAccount():
			err = r.view.Live.Get(ctx, key, account)
			accounts.AutoscalerMissing = apierrors.IsNotFound(err)
		}
		err = apply.ErrorFor(render.AutoscalerAccount(in.Ray, name), client.IgnoreNotFound(err))
		accounts.Err = cmp.Or(accounts.Err, err)
	}
	return accounts
}

func (r *clusterReconciler) observeRights(in plan.ClusterInput) (rights plan.Rights) {
	if in.Settings == nil {
		return rights
	}
	rights.Bindings = r.view.Rights.Bindings(in.Ray.Namespace)
	if !in.Autoscales() {
		return rights
	}
	autoscaler := client.ObjectKey{Namespace: in.Ray.Namespace, Name: rayspec.HeadAccount(in.Ray)}
	for _, binding := range rights.Bindings {
		if binding.Grants(autoscaler) {
			rights.OfAutoscaler = append(rights.OfAutoscaler, r.view.Rights.GuardedPatches(in.Ray.Namespace, binding.Role)...)
		}
	}
	return rights
}
