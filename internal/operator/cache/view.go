// Package cache is the operator's picture of the cluster: its caches, and the
// questions that both admission and the reconcilers ask of them. What it returns
// is shared with the cache, and must not be changed.
//
// It holds rayguard's own objects and Ray's pods by label, and all NetworkPolicies, because any of them could open a cluster. It
// also holds what roles and bindings give to ServiceAccounts. It keeps only the fields that are read, so other changes start no
// reconcile.
//
// To save memory, it watches no other Services, routes or pods, except KubeRay's. Only the plugin sees those. When an API such as
// KubeRay's appears or disappears, the caches are rebuilt.
//
// The caches and webhooks serve all tenants, so their work is linear in the input, and they measure an object before they decode it.
package cache

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	runtimecache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/lenient"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/protect/policy"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/shared/syncmap"
)

// View holds for one set of served APIs. When that set changes, a new View replaces it.
type View struct {
	APIs  platform.APIs
	Cache runtimecache.Cache
	// Client reads from Cache, and sees its own writes.
	Client client.Client
	// Live is for what Cache does not hold.
	Live client.Client

	// UnlabelledPolicies holds the NetworkPolicies without our label.
	UnlabelledPolicies toolscache.SharedIndexInformer
	Rights             Rights
	// AdminPolicies hold AdminNetworkPolicies and ClusterNetworkPolicies, where those are served.
	AdminPolicies []toolscache.SharedIndexInformer
	// TrustedCAs holds the CA bundles in OpenShift's configuration. It is unset elsewhere.
	TrustedCAs LazyInformer
	// These say where the API server and DNS are.
	APIEndpoints, DNSEndpoints LazyInformer
	// APIService is the Service kubernetes, and ServiceCA the ConfigMap that verifies service-ca's certificates.
	APIService, ServiceCA LazyInformer
	// These describe routers.
	IngressClasses, Gateways, GatewayClasses LazyInformer

	// RoutesUnguarded is nil until the leader has tested that.
	RoutesUnguarded atomic.Pointer[bool]

	limitRanges LazyInformer
	lazy        []LazyInformer
	sources     map[reflect.Type]source
	rayClient   rest.Interface
	metadata    metadata.Interface
	budget      budget
	departures  departures
	pods        podTallies
	podsCounted toolscache.ResourceEventHandlerRegistration
	liveReads   liveReads
	keys        toolscache.Indexer
	unconfirmed syncmap.Map[ObjectID, bool]
}

// Coverage is the policy that applies to a namespace.
type Coverage struct {
	// Settings is nil where no policy applies.
	Settings    *policy.Settings
	Namespace   metav1.ObjectMeta
	Terminating bool
	// GraceEnd is set if that policy has been deleted, and says until when it still counts.
	GraceEnd time.Time
}

// Facts returns what is known of the platform.
func (v *View) Facts(ctx context.Context) (platform.Facts, error) {
	facts, err := platform.Read(ctx, v.Cache, v.APIs)
	facts.Installation = v.installation(ctx)
	if name := facts.HTTPProxy.TrustedCAName; name != "" {
		bundle, bundleErr := itemNamed[corev1.ConfigMap](ctx, v.TrustedCAs, platform.ConfigNamespace, name)
		facts.HTTPProxy.TrustedCA = bundle.Data[platform.TrustedCAKey]
		err = cmp.Or(err, bundleErr)
	}
	return facts, err
}

// installation is nil while none of the installationRoles exists.
func (v *View) installation(ctx context.Context) *metav1.OwnerReference {
	var roles rbacv1.ClusterRoleList
	if v.Cache.List(ctx, &roles) != nil || len(roles.Items) == 0 {
		return nil
	}
	role := slices.MinFunc(roles.Items, func(a, b rbacv1.ClusterRole) int { return strings.Compare(a.Name, b.Name) })
	if role.DeletionTimestamp != nil {
		return nil
	}
	return &metav1.OwnerReference{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: role.Name, UID: role.UID}
}

// Policies returns all that are stored.
func (v *View) Policies(ctx context.Context) ([]v1alpha1.RayGuardPolicy, error) {
	var policies v1alpha1.RayGuardPolicyList
	err := v.Cache.List(ctx, &policies)
	return policies.Items, err
}

// PolicyFor finds the policy for a namespace.
func (v *View) PolicyFor(ctx context.Context, name string) (Coverage, error) {
	namespace := Namespace()
	err := v.Cache.Get(ctx, client.ObjectKey{Name: name}, namespace)
	if apierrors.IsNotFound(err) || names.IsOversized(namespace) { // It may be newer than the cache.
		namespace = Namespace()
		err = v.Live.Get(ctx, client.ObjectKey{Name: name}, namespace)
	}
	if apierrors.IsNotFound(err) {
		return Coverage{Terminating: true}, nil
	}
	policies, listErr := v.Policies(ctx)
	if err := cmp.Or(err, listErr); err != nil {
		return Coverage{}, err
	}
	coverage := Coverage{Namespace: namespace.ObjectMeta, Terminating: namespace.DeletionTimestamp != nil}
	departed, graceEnds := v.Departed(policies)
	winner, unreadable := policy.Select(append(policies, departed...), namespace.Labels)
	if winner == nil && len(unreadable) > 0 {
		var accesses v1alpha1.RayAccessList
		err = v.Cache.List(ctx, &accesses, client.InNamespace(name))
		winner = policy.StillInForce(unreadable, namespace.Labels, accesses.Items)
	}
	if winner == nil {
		return coverage, err
	}
	coverage.Settings, err = v.Resolve(ctx, winner)
	coverage.GraceEnd = graceEnds[winner.Name]
	return coverage, err
}

// NamespacesUnder names the namespaces that the proxy of a policy serves, and those of which that is not known.
func (v *View) NamespacesUnder(ctx context.Context, policyName string) (found []string) {
	namespaces := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NamespaceList"}}
	if v.Cache.List(ctx, namespaces) != nil {
		return []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces.Items {
		coverage, err := v.PolicyFor(ctx, namespace.Name)
		if err != nil || (coverage.Settings != nil && coverage.Settings.ProxyPolicy.Name == policyName) {
			found = append(found, namespace.Name)
		}
	}
	return found
}

// UpdatePolicyStatus also works for a policy that only a lenient reader can decode.
func (v *View) UpdatePolicyStatus(ctx context.Context, updated *v1alpha1.RayGuardPolicy) error {
	if len(lenient.Dropped(updated)) == 0 {
		return v.Client.Status().Update(ctx, updated)
	}
	s := v.sources[reflect.TypeOf(updated)]
	updated.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("RayGuardPolicy"))
	return s.Client.Put().Resource(s.Resource).Name(updated.Name).SubResource("status").Body(updated).Do(ctx).Error()
}

// IsCASecret reports whether the Secret at key holds the CA of a cluster.
func (v *View) IsCASecret(ctx context.Context, key client.ObjectKey) bool {
	var secret corev1.Secret
	if v.Cache.Get(ctx, key, &secret) != nil {
		return false
	}
	cluster, ours := names.FromLabels(&secret)
	return ours && cluster.IsCASecret(key.Name)
}

// Jobs returns the RayJobs that own or select a cluster and have not ended.
func (v *View) Jobs(ctx context.Context, cluster *rayv1.RayCluster) ([]rayv1.RayJob, error) {
	if !v.APIs.RayJobs {
		return nil, nil
	}
	var jobs rayv1.RayJobList
	err := v.Cache.List(ctx, &jobs, client.InNamespace(cluster.Namespace), client.MatchingFields{byCluster: cluster.Name})
	return jobs.Items, err
}

// Pods returns the heads and workers that have a cluster's label, whether or not that cluster exists.
func (v *View) Pods(ctx context.Context, cluster client.ObjectKey) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := v.Cache.List(ctx, &pods, client.InNamespace(cluster.Namespace), client.MatchingFields{byCluster: cluster.Name})
	return pods.Items, err
}

// ClaimedParent returns the RayJob or RayService that a cluster names as its parent, or nil if there is none with that UID.
func (v *View) ClaimedParent(ctx context.Context, cluster *rayv1.RayCluster) client.Object {
	target, _ := rayspec.ParentTarget(cluster)
	if parent := v.rayObject(ctx, target); parent != nil && parent.GetUID() == rayspec.Parent(cluster).UID {
		return parent
	}
	return nil
}

// LimitRanges returns the items of all that a namespace has.
func (v *View) LimitRanges(ctx context.Context, namespace string) (items []corev1.LimitRangeItem, err error) {
	ranges, err := itemsIn[*corev1.LimitRange](ctx, v.limitRanges, namespace)
	for _, stored := range ranges {
		items = append(items, stored.Spec.Limits...)
	}
	return items, err
}

// CountKeys returns how many keys a namespace has.
func (v *View) CountKeys(namespace string) int {
	keys, _ := v.keys.ByIndex(toolscache.NamespaceIndex, namespace) // The index exists.
	return len(keys)
}

// Parent returns rayjobs/NAME or rayservices/NAME if the cluster names that parent
// and the parent's status, which only KubeRay writes, names the cluster.
// current is false for a RayService's next cluster, while the previous one still serves.
func (v *View) Parent(ctx context.Context, cluster *rayv1.RayCluster) (object string, current bool) {
	parent := v.ClaimedParent(ctx, cluster)
	clusters := rayspec.ClustersOf(parent)
	if !slices.Contains(clusters, cluster.Name) {
		return "", false
	}
	return rayspec.TargetOf(parent).Object(), clusters[0] == cluster.Name
}

// Options returns a cluster's options, from its parent if it has one.
// KubeRay copies annotations to the cluster, but does not take them away again.
func (v *View) Options(ctx context.Context, cluster *rayv1.RayCluster) rayspec.Options {
	if parent := v.ClaimedParent(ctx, cluster); parent != nil {
		return rayspec.OptionsOf(parent)
	}
	options := rayspec.OptionsOf(cluster)
	options.ParentIsGone = rayspec.Parent(cluster) != nil
	return options
}
