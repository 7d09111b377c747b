package cache

import (
	"context"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	anp "sigs.k8s.io/network-policy-api/apis/v1alpha1"
	cnp "sigs.k8s.io/network-policy-api/apis/v1alpha2"

	"github.com/rayguard/rayguard/internal/kube/listwatch"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/protect/overrule"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/heapsize"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// bySelected indexes NetworkPolicies by the pods that their selector confines them to. Most are those of one cluster or one
// proxy, so a reconcile need not look at the policies of every other cluster in its namespace.
const bySelected = "selected"

const anyPods = "any"

func podsOfCluster(name string) string { return "cluster=" + name }
func podsOfProxy(name string) string   { return "proxy=" + name }

func selectedBy(obj client.Object) string {
	selector := &obj.(*networkingv1.NetworkPolicy).Spec.PodSelector
	if cluster := reach.Pinned(selector, names.LabelRayCluster); cluster != "" {
		return podsOfCluster(cluster)
	}
	if proxy := reach.Pinned(selector, names.LabelProxy); proxy != "" {
		return podsOfProxy(proxy)
	}
	return anyPods
}

// watchNetworkPolicies keeps other people's policies in a second informer, because the applier assumes that all in the main cache are ours.
func (v *View) watchNetworkPolicies(ctx context.Context) error {
	source := v.sources[reflect.TypeFor[*networkingv1.NetworkPolicy]()]
	source.LabelSelector = names.LabelManagedBy + "!=" + names.ManagedBy
	source.Trim = func(obj client.Object) client.Object { return v.budget.fit(trimOtherPolicy(obj)) }
	v.UnlabelledPolicies = source.Informer(toolscache.Indexers{bySelected: func(item any) ([]string, error) {
		obj := item.(client.Object)
		return []string{obj.GetNamespace() + "/" + selectedBy(obj)}, nil
	}})
	return v.Cache.IndexField(ctx, &networkingv1.NetworkPolicy{}, bySelected, func(obj client.Object) []string {
		return []string{selectedBy(obj)}
	})
}

// NetworkPolicies returns, by name, all that may select a cluster's pods, whoever made them.
func (v *View) NetworkPolicies(ctx context.Context, cluster rayspec.Cluster) ([]*networkingv1.NetworkPolicy, error) {
	keys := sets.New(anyPods, podsOfCluster(cluster.Ray.Name))
	for _, pod := range cluster.AllPods() {
		if proxy := pod.Labels[names.LabelProxy]; proxy != "" {
			keys.Insert(podsOfProxy(proxy))
		}
	}
	var found []*networkingv1.NetworkPolicy
	for key := range keys {
		found = append(found, v.othersSelecting(cluster.Ray.Namespace, key)...)
		var labelled networkingv1.NetworkPolicyList
		if err := v.Cache.List(ctx, &labelled, client.InNamespace(cluster.Ray.Namespace), client.MatchingFields{bySelected: key}); err != nil {
			return nil, err
		}
		for i := range labelled.Items {
			found = append(found, &labelled.Items[i])
		}
	}
	slices.SortFunc(found, func(a, b *networkingv1.NetworkPolicy) int { return strings.Compare(a.Name, b.Name) })
	return found, nil
}

// PoliciesAroundProxy returns those of others that may select a proxy's pods.
func (v *View) PoliciesAroundProxy(proxy client.ObjectKey) []*networkingv1.NetworkPolicy {
	return append(v.othersSelecting(proxy.Namespace, anyPods), v.othersSelecting(proxy.Namespace, podsOfProxy(proxy.Name))...)
}

func (v *View) othersSelecting(namespace, pods string) []*networkingv1.NetworkPolicy {
	return listwatch.ByIndex[*networkingv1.NetworkPolicy](v.UnlabelledPolicies.GetIndexer(), bySelected, namespace+"/"+pods)
}

// ClustersSelectedBy names the clusters whose pods a NetworkPolicy may select. all is set if it may be any in its namespace.
func (v *View) ClustersSelectedBy(ctx context.Context, policy *networkingv1.NetworkPolicy) (clusters []string, all bool) {
	key := selectedBy(policy)
	if cluster, pinned := strings.CutPrefix(key, podsOfCluster("")); pinned {
		return []string{cluster}, false
	}
	if key == anyPods {
		return nil, true
	}
	var pods corev1.PodList
	err := v.Cache.List(ctx, &pods, client.InNamespace(policy.Namespace), client.MatchingFields{byCluster: key})
	for i := range pods.Items {
		clusters = append(clusters, pods.Items[i].Labels[names.LabelRayCluster])
	}
	return clusters, err != nil
}

// trimOtherPolicy trims a NetworkPolicy that is not ours. If its sources are too large to keep, its rules count as admitting anyone.
func trimOtherPolicy(obj client.Object) client.Object {
	full := obj.(*networkingv1.NetworkPolicy)
	if names.IsOversized(full) || names.IsPastLimits(full) {
		return placeholder(full)
	}
	policy := &networkingv1.NetworkPolicy{ObjectMeta: rayspec.TrimMeta(full), Spec: full.Spec}
	if heapsize.Of(full.Spec.Egress) > maxCachedSize/8 { // Then it counts as allowing all.
		policy.Spec.Egress = []networkingv1.NetworkPolicyEgressRule{{}}
	}
	if heapsize.Of(policy) > maxCachedSize {
		policy.Spec.Ingress = slices.Clone(policy.Spec.Ingress)
		for i := range policy.Spec.Ingress {
			policy.Spec.Ingress[i].From = nil
		}
	}
	return trim(policy)
}

func (v *View) watchAdminPolicies(api *connector) {
	watch := func(version, resource string, empty client.Object) {
		at := schema.GroupVersion{Group: platform.NetworkPolicyGroup, Version: version}
		types := runtime.NewScheme()
		types.AddKnownTypes(at, empty) // All versions of a ClusterNetworkPolicy have the same fields.
		metav1.AddToGroupVersion(types, at)
		whole := func(obj client.Object) client.Object { return obj } // Only admins write these.
		policies := source{Client: api.lenientClient(types, at), Resource: resource, SmallObjects: true, Empty: empty, Trim: whole}
		v.AdminPolicies = append(v.AdminPolicies, policies.Informer(nil))
	}
	if v.APIs.AdminNetworkPolicies {
		watch(anp.GroupVersion.Version, "adminnetworkpolicies", &anp.AdminNetworkPolicy{})
	}
	if version := v.APIs.ClusterNetworkPolicies; version != "" {
		watch(version, "clusternetworkpolicies", &cnp.ClusterNetworkPolicy{})
	}
}

// Overruling returns what those policies admit in a namespace, whatever its NetworkPolicies say.
func (v *View) Overruling(namespace metav1.ObjectMeta) []*networkingv1.NetworkPolicy {
	var rules []overrule.Rule
	for _, informer := range v.AdminPolicies {
		for _, item := range informer.GetStore().List() {
			switch policy := item.(type) {
			case *anp.AdminNetworkPolicy:
				rules = append(rules, overrule.OfAdminPolicy(policy)...)
			case *cnp.ClusterNetworkPolicy:
				rules = append(rules, overrule.OfClusterPolicy(policy)...)
			}
		}
	}
	return overrule.Admitted(rules, namespace)
}
