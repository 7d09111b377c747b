package cache

import (
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	anp "sigs.k8s.io/network-policy-api/apis/v1alpha1"
	cnp "sigs.k8s.io/network-policy-api/apis/v1alpha2"

	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/protect/overrule"
)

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
