package controllers

import (
	"context"
	"errors"
	"slices"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/rayspec"
	"github.com/rayguard/rayguard/internal/render"
	"github.com/rayguard/rayguard/internal/status"
	"github.com/rayguard/rayguard/internal/view"
)

// Nothing tells us when a user creates the account that the policy would not.
const missingAccountRecheck = 30 * time.Second

type clusterReconciler struct{ base }

// pass is one run over one cluster.
type pass struct {
	*base
	seen  status.Observed
	names names.Cluster
	// reported is the status that the last pass left.
	reported v1alpha1.RayAccessStatus
	// wanted collects what the steps keep; the rest of the inventory goes.
	wanted []client.Object
	ca     render.Keys
	proxy  runningProxy
}

func (r *clusterReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cluster, err := r.view.Cluster(ctx, request.NamespacedName, false)
	if errors.Is(err, view.ErrBusy) {
		return wakeAt(time.Now()), nil
	}
	if apierrors.IsNotFound(err) || (err == nil && cluster.DeletionTimestamp != nil) {
		// Garbage collection takes the rest, and leaves the policies on pods that are orphaned on purpose.
		r.forget(request.NamespacedName)
		return reconcile.Result{}, r.applier.Prune(ctx, r.inventory.Outside(names.Cluster(request.NamespacedName)), nil)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	coverage, err := r.view.Coverage(ctx, request.Namespace)
	if err != nil || coverage.Terminating {
		return reconcile.Result{}, err
	}
	p, err := r.observe(ctx, cluster, coverage.Settings)
	if err != nil {
		return reconcile.Result{}, err
	}
	p.run(ctx)
	failures := errors.Join(p.seen.Err, p.seen.AccountErr)
	p.acceptedChanges(request.NamespacedName, true)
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
	p := &pass{names: names.Of(cluster), seen: status.Observed{
		Cluster: render.Cluster{Operator: r.Operator, Ray: cluster, Settings: settings}, Webhooks: r.Webhooks, Now: time.Now(),
	}}
	var podsErr, ownerErr error
	p.seen.Pods, podsErr = r.view.Pods(ctx, cluster)
	// The client port's objects select heads by a label, which only the pod webhook keeps honest.
	p.seen.Encrypted = r.Webhooks && p.seen.Pods.Tally().UseTLS(p.seen.WantsTLS()) &&
		!slices.ContainsFunc(p.seen.Pods, func(pod *corev1.Pod) bool { return rayspec.IsHead(pod) && !rayspec.MayOpenClientPort(pod) })
	p.seen.Owner, ownerErr = r.view.Owner(ctx, cluster)
	var access v1alpha1.RayAccess
	accessErr := client.IgnoreNotFound(r.applier.Get(ctx, p.names.Key(), &access))
	p.reported = access.Status
	p.base = r.accepting(p.names.Key(), p.reported.AdmittedChanges)
	if created := p.reported.CreatedServiceAccount; created == rayspec.AutoscalerAccount(&cluster.Spec) {
		p.seen.CreatedAccount = created
	}
	return p, errors.Join(podsErr, ownerErr, accessErr)
}

// run closes before it opens, and stops at the first step that fails.
func (p *pass) run(ctx context.Context) {
	if p.seen.Settings != nil && p.seen.Settings.Shared {
		lock := p.sharedProxyLock(p.seen.Settings.Name)
		lock.RLock()
		defer lock.RUnlock()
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
		{status.StepCleanup, p.removeLeftovers},
	}
	for _, s := range steps {
		if err := s.do(ctx); err != nil {
			p.seen.Failed, p.seen.Err = s.step, errors.Join(err, p.closeRoutesToStrangers(ctx, err))
			p.readStoredKeys(ctx)
			return
		}
	}
}

func (p *pass) caKey() client.ObjectKey {
	return client.ObjectKey{Namespace: p.names.Namespace, Name: p.names.CASecret(p.seen.Ray.UID)}
}

// readStoredKeys is for a pass that stops short, since what it could not renew still expires.
func (p *pass) readStoredKeys(ctx context.Context) {
	p.seen.CA = p.storedKeys(ctx, p.caKey()).CA
	p.proxy.keys = p.storedKeys(ctx, client.ObjectKey{Namespace: p.names.Namespace, Name: p.names.Proxy()})
}

// ensureCA comes after the policies: a pod that mounts the CA cannot start before it is isolated.
func (p *pass) ensureCA(ctx context.Context) error {
	if !p.seen.WantsTLS() && !slices.ContainsFunc(p.seen.Pods, rayspec.HasCertificate) {
		return nil
	}
	var err error
	p.ca, err = p.ensureKeys(ctx, p.caKey(), func(current map[string][]byte) (render.Keys, error) {
		if current == nil {
			var err error
			if current, err = p.restoredCA(ctx); err != nil {
				return render.Keys{}, err
			}
		}
		return render.CA(p.seen.Ray, current, p.seen.Now, p.seen.Validity())
	})
	p.seen.CA, p.wanted = p.ca.CA, append(p.wanted, secretNamed(p.caKey()))
	return err
}

func (p *pass) ensureNetwork(ctx context.Context) error {
	if p.seen.Settings == nil || !p.seen.Settings.Network {
		return nil
	}
	if err := p.observeCallers(ctx); err != nil {
		return err
	}
	policies, err := p.ensureAll(ctx, p.seen.NetworkPolicies())
	if err != nil {
		return err
	}
	p.wanted = append(p.wanted, policies...)
	// The client port's policy opens, so it must not wait for the later steps to succeed.
	return p.applier.Prune(ctx, p.inventory.Network(p.names), p.wanted)
}

// observeCallers finds who has to reach the dashboard without sign-in. KubeRay calls
// only the clusters of RayJobs and RayServices, and a tenant may be able to misdirect it.
func (p *pass) observeCallers(ctx context.Context) error {
	jobs, err := p.view.Jobs(ctx, p.seen.Ray)
	if err != nil {
		return err
	}
	for i := range jobs {
		if rayspec.HasSubmitter(&jobs[i]) {
			p.seen.Submitters = append(p.seen.Submitters, jobs[i].Name)
		}
	}
	slices.Sort(p.seen.Submitters)
	owner := rayspec.Owner(p.seen.Ray)
	if p.seen.Settings.Spec.Network.Peers.KubeRay != nil || (len(jobs) == 0 && (owner == nil || owner.Kind != rayspec.KindRayService)) {
		p.KubeRay.Forget(p.names.Key())
		return nil
	}
	trusted, settled := p.KubeRay.Trusted(p.names.Key())
	if !settled { // Just after a start, KubeRay keeps the access that it had.
		var head networkingv1.NetworkPolicy
		err = p.applier.Get(ctx, client.ObjectKey{Namespace: p.names.Namespace, Name: p.names.HeadPolicy()}, &head)
		trusted = slices.Compact(slices.Sorted(slices.Values(slices.Concat(trusted, render.KubeRayNamespacesIn(&head)))))
	}
	p.seen.KubeRayNamespaces = trusted
	return client.IgnoreNotFound(err)
}

func (p *pass) removeUnwanted(ctx context.Context) error {
	candidates := slices.Concat(p.inventory.Proxy(p.names), p.inventory.Network(p.names), []client.Object{secretNamed(p.caKey())})
	return p.applier.Prune(ctx, candidates, p.wanted)
}
