package cache

import (
	"errors"
	"net/http"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	anp "sigs.k8s.io/network-policy-api/apis/v1alpha1"
	cnp "sigs.k8s.io/network-policy-api/apis/v1alpha2"

	"github.com/rayguard/rayguard/internal/kube/lenient"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/protect/overrule"
)

func (v *View) watchAdminPolicies(config *rest.Config, httpClient *http.Client) error {
	watch := func(version, resource string, empty client.Object) error {
		at := schema.GroupVersion{Group: platform.NetworkPolicyGroup, Version: version}
		types := runtime.NewScheme()
		types.AddKnownTypes(at, empty) // All versions of a ClusterNetworkPolicy have the same fields.
		metav1.AddToGroupVersion(types, at)
		api, err := lenient.NewClient(config, httpClient, types, at)
		if err != nil {
			return err
		}
		whole := func(obj client.Object) client.Object { return obj } // Only admins write these.
		informer, err := source{Client: api, Resource: resource, SmallObjects: true, Empty: empty, Trim: whole}.Informer(nil)
		v.AdminPolicies = append(v.AdminPolicies, informer)
		return err
	}
	var err error
	if v.APIs.AdminNetworkPolicies {
		err = watch(anp.GroupVersion.Version, "adminnetworkpolicies", &anp.AdminNetworkPolicy{})
	}
	if version := v.APIs.ClusterNetworkPolicies; version != "" {
		err = errors.Join(err, watch(version, "clusternetworkpolicies", &cnp.ClusterNetworkPolicy{}))
	}
	return err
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
