// Package owned names the kinds and the objects that rayguard may own. Reading, planning and removing all go by it.
package owned

import (
	"slices"

	routev1 "github.com/openshift/api/route/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Inventory names every object that any policy could have led to, as empty
// objects in the order of their removal. What is there and not wanted goes.
type Inventory struct {
	APIs              platform.APIs
	OperatorNamespace string
}

// Kinds returns an empty object of each kind that rayguard owns and the cluster serves.
func (i Inventory) Kinds() []client.Object {
	kinds := append(i.httpRoutes(), i.proxyKinds()...)
	if i.APIs.TLSRoutes {
		kinds = append(kinds, &gatewayv1.TLSRoute{})
	}
	return append(kinds, &rbacv1.Role{}, &rbacv1.ClusterRoleBinding{}, &policyv1.PodDisruptionBudget{}, &v1alpha1.RayAccess{}, &v1alpha1.RayGuardSite{})
}

// HostKinds returns an empty object of each kind that a host of a Shared proxy is made of: its site, and its route.
func (i Inventory) HostKinds() []client.Object {
	return slices.Concat([]client.Object{&v1alpha1.RayGuardSite{}}, i.httpRoutes(), []client.Object{&corev1.Service{}})
}

// DashboardRoutes names the site and the routes of a cluster's dashboard, through either kind of proxy.
func (i Inventory) DashboardRoutes(cluster names.Cluster) []client.Object {
	return append(Named(cluster.Namespace, cluster.DashboardRoute(), i.httpRoutes()...), i.SharedDashboardRoutes(cluster)...)
}

// SharedDashboardRoutes names those of them that lead to a Shared proxy.
func (i Inventory) SharedDashboardRoutes(cluster names.Cluster) []client.Object {
	return Named(i.OperatorNamespace, cluster.DashboardLabel(), i.HostKinds()...)
}

// ClientRoutes names a cluster's passthrough routes, through either kind of proxy.
func (i Inventory) ClientRoutes(cluster names.Cluster) []client.Object {
	return append(Named(cluster.Namespace, cluster.ClientRoute(), i.passthroughRoutes()...), i.SharedClientRoutes(cluster)...)
}

// SharedClientRoutes names those of them that lead to a Shared proxy.
func (i Inventory) SharedClientRoutes(cluster names.Cluster) []client.Object {
	return Named(i.OperatorNamespace, cluster.ClientLabel(), i.passthroughRoutes()...)
}

// Proxy names the objects of a cluster's Dedicated proxy.
func (i Inventory) Proxy(cluster names.Cluster) []client.Object {
	return slices.Concat(
		Named(cluster.Namespace, cluster.Proxy(), i.proxyKinds()...),
		Named(cluster.Namespace, cluster.Client(), &corev1.Service{}),
		Named("", cluster.Binding(), &rbacv1.ClusterRoleBinding{}),
	)
}

// OwnRights names the objects that record what the owner lets the autoscaler's account patch.
func (i Inventory) OwnRights(cluster names.Cluster) []client.Object {
	return Named(cluster.Namespace, cluster.OwnRights(), &rbacv1.RoleBinding{}, &rbacv1.Role{})
}

// Network names the NetworkPolicies of a cluster's pods.
func (i Inventory) Network(cluster names.Cluster) []client.Object {
	var objects []client.Object
	for _, name := range []string{cluster.Client(), cluster.WorkersPolicy(), cluster.HeadPolicy()} {
		objects = append(objects, Named(cluster.Namespace, name, &networkingv1.NetworkPolicy{})...)
	}
	return objects
}

// OutsideNamespace names the objects that garbage collection does not remove along with a cluster.
func (i Inventory) OutsideNamespace(cluster names.Cluster) []client.Object {
	return slices.Concat(
		i.SharedClientRoutes(cluster),
		i.SharedDashboardRoutes(cluster),
		Named("", cluster.Binding(), &rbacv1.ClusterRoleBinding{}),
	)
}

// IsLeftOver reports whether obj, which has no controller, was made for this cluster before a restore:
// under another UID, or in another namespace. A user's copy under a name of their own does not count.
func IsLeftOver(obj client.Object, cluster names.Cluster, uid types.UID) bool {
	if _, isSecret := obj.(*corev1.Secret); isSecret && cluster.IsCASecret(obj.GetName()) {
		return obj.GetName() != cluster.CASecret(uid)
	}
	earlier, _ := names.FromLabels(obj)
	return earlier != cluster && earlier.Name == cluster.Name &&
		slices.Contains([]string{earlier.HeadPolicy(), earlier.WorkersPolicy(), earlier.Client(), earlier.Proxy(), earlier.OwnRights()}, obj.GetName())
}

// SharedProxy names the objects of a policy's Shared proxy.
func (i Inventory) SharedProxy(policy names.Policy) []client.Object {
	objects := append(i.PolicyRoutes(policy), Named(i.OperatorNamespace, policy.LoadBalancer(), &corev1.Service{})...)
	objects = append(objects, Named(i.OperatorNamespace, policy.Proxy(), append(i.proxyKinds(), &policyv1.PodDisruptionBudget{})...)...)
	return append(objects, Named("", policy.Proxy(), &rbacv1.ClusterRoleBinding{})...)
}

// PolicyRoutes names the routes to a Shared proxy that belong to no cluster.
func (i Inventory) PolicyRoutes(policy names.Policy) []client.Object {
	return slices.Concat(
		Named(i.OperatorNamespace, policy.Home(), i.httpRoutes()...),
		Named(i.OperatorNamespace, policy.SignIn(), i.httpRoutes()...),
		i.WildcardRoutes(policy),
	)
}

// WildcardRoutes names those of them that take all hosts.
func (i Inventory) WildcardRoutes(policy names.Policy) []client.Object {
	kinds := i.httpRoutes()
	if i.APIs.TLSRoutes {
		kinds = append(kinds, &gatewayv1.TLSRoute{})
	}
	return Named(i.OperatorNamespace, policy.Proxy(), kinds...)
}

func (i Inventory) httpRoutes() []client.Object {
	return i.routes(i.APIs.HTTPRoutes, &gatewayv1.HTTPRoute{})
}

func (i Inventory) passthroughRoutes() []client.Object {
	return i.routes(i.APIs.TLSRoutes, &gatewayv1.TLSRoute{})
}

func (i Inventory) routes(gatewayServed bool, gatewayKind client.Object) []client.Object {
	kinds := []client.Object{&networkingv1.Ingress{}}
	if i.APIs.Routes {
		kinds = append(kinds, &routev1.Route{})
	}
	if gatewayServed {
		kinds = append(kinds, gatewayKind)
	}
	return kinds
}

func (i Inventory) proxyKinds() []client.Object {
	var kinds []client.Object
	if i.APIs.BackendTLSPolicies {
		kinds = append(kinds, &gatewayv1.BackendTLSPolicy{})
	}
	return append(kinds,
		&corev1.ConfigMap{}, &appsv1.Deployment{}, &corev1.Service{}, &corev1.Secret{},
		&corev1.ServiceAccount{}, &networkingv1.NetworkPolicy{}, &rbacv1.RoleBinding{},
	)
}

// Named gives each object that namespace and name.
func Named(namespace, name string, objects ...client.Object) []client.Object {
	for _, obj := range objects {
		obj.SetNamespace(namespace)
		obj.SetName(name)
	}
	return objects
}

// GuardKinds returns an empty object of each kind that a guard is made of.
func GuardKinds() []client.Object {
	return []client.Object{&admissionv1.ValidatingAdmissionPolicyBinding{}, &admissionv1.ValidatingAdmissionPolicy{}}
}
