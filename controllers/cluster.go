package controllers

import (
	"context"
	"errors"
	"slices"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/rayspec"
	"github.com/rayguard/rayguard/internal/render"
	"github.com/rayguard/rayguard/internal/status"
)

// Nothing tells us when a user creates the account that the policy would not.
const missingAccountRecheck = 30 * time.Second

type clusterReconciler struct{ base }

// pass is one run over one cluster.
type pass struct {
	*base
	seen  status.Observed
	names names.Cluster
	// wanted collects what the steps keep; the rest of the inventory goes.
	wanted []client.Object
	ca     render.Keys
	proxy  runningProxy
}

func (r *clusterReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cluster, err := r.view.Cluster(ctx, request.NamespacedName)
	if apierrors.IsNotFound(err) || (err == nil && cluster.DeletionTimestamp != nil) {
		// Garbage collection takes the rest, and leaves the policies on pods that are orphaned on purpose.
		r.Metrics.Forget(request.NamespacedName)
		return reconcile.Result{}, r.applier.Prune(ctx, r.inventory.Outside(names.Cluster(request.NamespacedName)), nil)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	coverage, err := r.view.Coverage(ctx, cluster.Namespace)
	if err != nil || coverage.Terminating {
		return reconcile.Result{}, err
	}
	p, err := r.observe(ctx, cluster, coverage.Settings)
	if err != nil {
		return reconcile.Result{}, err
	}
	if len(coverage.Unreadable) > 0 {
		var access v1alpha1.RayAccess
		if r.view.Client.Get(ctx, request.NamespacedName, &access) == nil && slices.Contains(coverage.Unreadable, access.Status.Policy) {
			return reconcile.Result{}, p.report(ctx, status.Frozen(access.Status))
		}
	}

	p.run(ctx)
	failures := errors.Join(p.seen.Err, p.seen.AccountErr)
	switch {
	case apierrors.IsConflict(failures) || ctx.Err() != nil:
		return reconcile.Result{}, failures // Lost a race, or shutting down: nothing to tell the owner.
	case p.seen.Settings == nil && p.seen.CA == nil && failures == nil:
		return reconcile.Result{}, p.withdraw(ctx)
	}
	if err := errors.Join(failures, p.report(ctx, p.seen.Access())); err != nil {
		return reconcile.Result{}, err
	}
	due := append(p.seen.RestartsDue(), p.ca.RenewAt, p.proxy.keys.RenewAt)
	if p.seen.MissingAccount != "" {
		due = append(due, p.seen.Now.Add(missingAccountRecheck))
	}
	return wakeAt(due...), nil
}

func (r *clusterReconciler) observe(ctx context.Context, cluster *rayv1.RayCluster, settings *policy.Settings) (*pass, error) {
	p := &pass{base: &r.base, names: names.Of(cluster), seen: status.Observed{
		Cluster: render.Cluster{Operator: r.Operator, Ray: cluster, Settings: settings}, Webhooks: r.Webhooks, Now: time.Now(),
	}}
	var podsErr, ownerErr error
	p.seen.Pods, podsErr = r.view.Pods(ctx, cluster)
	p.seen.Encrypted = p.seen.Pods.UseTLS(p.seen.WantsTLS())
	p.seen.Owner, ownerErr = r.view.Owner(ctx, cluster)
	return p, errors.Join(podsErr, ownerErr)
}

// run closes before it opens, and stops at the first step that fails.
func (p *pass) run(ctx context.Context) {
	if p.seen.Settings != nil && p.seen.Settings.Shared {
		p.sharedProxies.RLock()
		defer p.sharedProxies.RUnlock()
	}
	steps := []struct {
		step status.Step
		do   func(context.Context) error
	}{
		{status.StepNetwork, p.closeRoutes},
		{status.StepNetwork, p.ensureNetwork},
		{status.StepCA, p.ensureCA},
		{status.StepProxy, p.ensureAccountsAndProxy},
		{status.StepDashboardRoute, p.ensureDashboardRoute},
		{status.StepClientRoute, p.ensureClientRoute},
		{status.StepCleanup, p.removeUnwanted},
	}
	for _, s := range steps {
		if err := s.do(ctx); err != nil {
			p.seen.Failed, p.seen.Err = s.step, err
			return
		}
	}
}

func (p *pass) caKey() client.ObjectKey {
	return client.ObjectKey{Namespace: p.names.Namespace, Name: p.names.CASecret(p.seen.Ray.UID)}
}

// ensureCA comes after the policies: a pod that mounts the CA cannot start before it is isolated.
func (p *pass) ensureCA(ctx context.Context) error {
	if !p.seen.WantsTLS() && !slices.ContainsFunc(p.seen.Pods, rayspec.HasCertificate) {
		return nil
	}
	var err error
	p.ca, err = p.ensureKeys(ctx, p.caKey(), func(current map[string][]byte) (render.Keys, error) {
		return render.CA(p.seen.Ray, current, p.seen.Now, p.seen.Validity())
	})
	p.seen.CA, p.wanted = p.ca.CA, append(p.wanted, secretNamed(p.caKey()))
	return err
}

func (p *pass) ensureNetwork(ctx context.Context) error {
	if p.seen.Settings == nil || !p.seen.Settings.Network {
		return nil
	}
	if p.seen.Settings.Spec.Network.Peers.KubeRay == nil {
		var err error
		if p.seen.KubeRayNamespaces, err = p.KubeRay.Namespaces(ctx, p.names.Namespace); err != nil {
			return err
		}
	}
	policies, err := p.ensureAll(ctx, p.seen.NetworkPolicies())
	p.wanted = append(p.wanted, policies...)
	return err
}

func (p *pass) removeUnwanted(ctx context.Context) error {
	candidates := slices.Concat(p.inventory.Proxy(p.names), p.inventory.Network(p.names), []client.Object{secretNamed(p.caKey())})
	return p.applier.Prune(ctx, candidates, p.wanted)
}
