package controllers

import (
	"cmp"
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/owned"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// observe reads all that a cluster's plan and status depend on. heldUntil is set along with in.Held.
func (r *clusterReconciler) observe(ctx context.Context, cluster rayspec.Cluster, coverage cache.Coverage) (in plan.ClusterInput, heldUntil time.Time, err error) {
	read := r.view.Reader(ctx)
	name := names.Of(cluster.Ray)
	in = plan.ClusterInput{
		Operator:          r.Operator,
		APIs:              r.view.APIs,
		Webhooks:          r.Webhooks.Matches(labels.Set(coverage.Namespace.Labels)),
		Now:               time.Now(),
		Cluster:           cluster,
		Namespace:         coverage.Namespace,
		Settings:          coverage.Settings,
		ClustersOfTrusted: r.view.ClustersOfTrusted(ctx, cluster),
		Overruling:        r.view.Overruling(coverage.Namespace),
		Ownerless:         read.Ownerless(name),
		StoredCA:          cache.Get[corev1.Secret](read, name.Namespace, name.CASecret(cluster.Ray.UID)),
	}
	in.Parent, in.IsActiveCluster = r.view.Parent(ctx, in.Ray)
	in.NetworkPolicies, err = r.view.NetworkPolicies(ctx, cluster)
	read.Note(err)
	in.Jobs, err = r.view.Jobs(ctx, in.Ray)
	read.Note(err)
	if access := cache.Get[v1alpha1.RayAccess](read, name.Namespace, name.Name); access != nil {
		in.Reported = access.Status
	}
	if read.Err != nil {
		return in, heldUntil, read.Err
	}
	isOurs := func(stored *networkingv1.NetworkPolicy) bool { return isolation.IsManaged(name, stored) }
	heldUntil = r.heldUntil(name.Key(), coverage, in.Reported.Policy != "" || slices.ContainsFunc(in.NetworkPolicies, isOurs))
	in.Held = !heldUntil.IsZero()

	head := ptr.Deref(in.Pods.Head(), corev1.Pod{}).UID
	in.NoteProbes(head, r.Isolation.Result(name.Key(), head), r.TLS.Result(name.Key(), head), r.Token.Result(name.Key(), head))
	in.Accounts = r.observeAccounts(ctx, in)
	in.Rights = r.observeRights(in)
	in.SharedToken = r.observeSharedToken(ctx, in)
	if in.NeedsKubeRay() {
		in.KubeRay = r.KubeRay.Trusted(name.Key(), in.Rights.Bindings)
	} else {
		r.KubeRay.Forget(name.Key())
	}
	if in.Settings != nil && in.Settings.LimitsEgress() {
		in.System, err = r.view.System(ctx)
		read.Note(err)
	}
	r.observeProxies(ctx, read, &in)
	return in, heldUntil, read.Err
}

// observeProxies reads the proxies that serve the cluster, or are to serve it.
func (r *clusterReconciler) observeProxies(ctx context.Context, read *cache.Reader, in *plan.ClusterInput) {
	name := in.Names()
	own := r.Operator.Namespace
	in.ServiceCA = read.ServiceCA(own)
	in.Dedicated = storedProxy(read, name.Namespace, name.Proxy())
	in.Host = read.Existing(r.inventory.SharedDashboardRoutes(name)...)
	if len(in.Host) > 0 {
		in.HostProxy = cache.Get[appsv1.Deployment](read, own, in.Host[0].GetLabels()[names.LabelProxy])
	}
	if !in.UsesSharedProxy() {
		return
	}
	proxy := in.Settings.ProxyNames().Proxy()
	in.Shared = storedProxy(read, own, proxy)
	if in.Shared.Deployment == nil {
		return
	}
	in.Shared.Serving = append(read.Existing(owned.Named(own, proxy, &corev1.Service{})...), in.Shared.Deployment)
	if in.Settings.Exposure == v1alpha1.ExposureGateway && in.APIs.BackendTLSPolicies {
		pending := &gatewayv1.BackendTLSPolicy{ObjectMeta: in.Shared.Deployment.ObjectMeta}
		in.Shared.Serving = append(in.Shared.Serving, cmp.Or(cache.Get[gatewayv1.BackendTLSPolicy](read, own, proxy), pending))
	}
	in.TooManyRoutes = len(in.Host) == 0 && read.CountSites(own, name.Namespace) >= in.Settings.RoutesPerNamespace
	if in.Parent != "" || len(in.OwnerOptions.Published) > 0 {
		in.Addresses = read.Addresses(own, in.AddressTarget())
	}
	if in.NeedsRayToken() {
		token := r.view.Reader(ctx) // Its failure must not keep the cluster from being isolated.
		in.RayToken.Secret = cache.GetLive[corev1.Secret](token, name.Namespace, in.Auth.TokenSecret)
		in.RayToken.Err = token.Err
	}
}

func storedProxy(read *cache.Reader, namespace, name string) plan.StoredProxy {
	return plan.StoredProxy{
		Deployment: cache.Get[appsv1.Deployment](read, namespace, name),
		Keys:       cache.Get[corev1.Secret](read, namespace, name),
	}
}

func (r *clusterReconciler) observeAccounts(ctx context.Context, in plan.ClusterInput) (accounts plan.Accounts) {
	for _, name := range rayspec.Accounts(&in.Ray.Spec) {
		read := r.view.Reader(ctx)
		switch account := cache.Get[corev1.ServiceAccount](read, in.Ray.Namespace, name); {
		case account != nil && account.Labels[names.LabelComponent] == names.ComponentAutoscaler:
			accounts.Ours = append(accounts.Ours, account)
		case account == nil && name == rayspec.AutoscalerAccount(&in.Ray.Spec) && in.MayLackAccount():
			accounts.AutoscalerMissing = cache.GetLive[corev1.ServiceAccount](read, in.Ray.Namespace, name) == nil && read.Err == nil
		}
		if read.Err != nil {
			accounts.Err = &plan.WriteError{Kind: "ServiceAccount", Name: name, Err: read.Err}
		}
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
