package apply

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// merge returns current with everything that we own taken from want. It shares memory with both.
func merge(current, want client.Object) client.Object {
	next := mergeContent(current, want)
	next.SetName(want.GetName())
	next.SetNamespace(want.GetNamespace())

	labels := maps.Clone(want.GetLabels())
	dropped := sets.New(strings.Split(current.GetAnnotations()[names.AnnotationOwnLabels], ",")...)
	for key, value := range current.GetLabels() {
		if _, ours := labels[key]; !ours && !dropped.Has(key) {
			labels[key] = value
		}
	}
	next.SetLabels(labels)
	next.SetAnnotations(mergeAnnotations(current.GetAnnotations(), want.GetAnnotations()))

	next.SetOwnerReferences(mergeOwners(current, want))
	return next
}

// mergeOwners keeps others' references beside ours. An object without a controller has only the owners that we name.
func mergeOwners(current, want client.Object) []metav1.OwnerReference {
	if metav1.GetControllerOfNoCopy(want) == nil {
		return want.GetOwnerReferences()
	}
	owners := slices.Clone(current.GetOwnerReferences())
	for _, wanted := range want.GetOwnerReferences() {
		i := slices.IndexFunc(owners, func(owner metav1.OwnerReference) bool { return replacesOwner(wanted, owner) })
		if i >= 0 {
			owners[i] = wanted
		} else {
			owners = append(owners, wanted)
		}
	}
	return owners
}

// replacesOwner also keeps an object to one policy and one controller.
func replacesOwner(wanted, current metav1.OwnerReference) bool {
	bothArePolicies := current.Kind == "RayGuardPolicy" && wanted.Kind == current.Kind
	bothAreControllers := ptr.Deref(current.Controller, false) && ptr.Deref(wanted.Controller, false)
	return current.UID == wanted.UID || bothArePolicies || bothAreControllers
}

func mergeAnnotations(current, want map[string]string) map[string]string {
	next := map[string]string{}
	maps.Copy(next, current)
	for key := range strings.SplitSeq(current[names.AnnotationOwnAnnotations], ",") {
		delete(next, key)
	}
	delete(next, names.AnnotationOwnAnnotations)
	if len(want) > 0 {
		maps.Copy(next, want)
		next[names.AnnotationOwnAnnotations] = strings.Join(slices.Sorted(maps.Keys(want)), ",")
	}
	return next
}

// mergeContent edits a shallow copy, so it must replace fields and not reach into them.
func mergeContent(current, want client.Object) client.Object {
	next := cache.EmptyLike(current)
	fields := reflect.ValueOf(next).Elem()
	fields.Set(reflect.ValueOf(current).Elem())
	take := func(ours ...string) {
		for _, name := range ours {
			fields.FieldByName(name).Set(reflect.ValueOf(want).Elem().FieldByName(name))
		}
	}
	switch next := next.(type) {
	case *corev1.Secret, *corev1.ConfigMap:
		take("Data")
	case *corev1.ServiceAccount: // OpenShift adds pull secrets, which stay.
		next.AutomountServiceAccountToken = nil
	case *rbacv1.ClusterRoleBinding, *rbacv1.RoleBinding:
		take("Subjects", "RoleRef")
	case *rbacv1.Role:
		take("Rules")
	case *v1alpha1.RayGuardSite:
		take("Spec", "Status")
	case *appsv1.Deployment:
		others := next.Spec.Template.Annotations // These stay, such as the mark of kubectl rollout restart.
		take("Spec")
		next.Spec.Template.Annotations = mergeAnnotations(others, next.Spec.Template.Annotations)
	case *corev1.Service:
		next.Spec = withAllocated(want.(*corev1.Service).Spec, next.Spec)
	case *routev1.Route:
		next.Spec = withOwnCertificate(want.(*routev1.Route).Spec, next.Spec.TLS)
	default:
		take("Spec")
	}
	return next
}

// withAllocated keeps what the API server and a cloud have filled in.
func withAllocated(spec, allocated corev1.ServiceSpec) corev1.ServiceSpec {
	spec.ClusterIP = allocated.ClusterIP
	spec.ClusterIPs = allocated.ClusterIPs
	spec.IPFamilies = allocated.IPFamilies
	spec.IPFamilyPolicy = allocated.IPFamilyPolicy
	if spec.Type != corev1.ServiceTypeLoadBalancer {
		return spec
	}
	spec.HealthCheckNodePort = allocated.HealthCheckNodePort
	spec.LoadBalancerClass = cmp.Or(spec.LoadBalancerClass, allocated.LoadBalancerClass)
	spec.Ports = slices.Clone(spec.Ports)
	for i := range spec.Ports {
		sameName := func(port corev1.ServicePort) bool { return port.Name == spec.Ports[i].Name }
		if j := slices.IndexFunc(allocated.Ports, sameName); j >= 0 {
			spec.Ports[i].NodePort = allocated.Ports[j].NodePort
		}
	}
	return spec
}

// withOwnCertificate keeps the certificate that an admin or cert-manager gave to a dashboard's Route.
func withOwnCertificate(spec routev1.RouteSpec, current *routev1.TLSConfig) routev1.RouteSpec {
	if current != nil && spec.TLS.Termination == routev1.TLSTerminationReencrypt {
		tls := *spec.TLS
		tls.Certificate = current.Certificate
		tls.Key = current.Key
		tls.CACertificate = current.CACertificate
		tls.ExternalCertificate = current.ExternalCertificate
		spec.TLS = &tls
	}
	return spec
}

// needsReplacing reports differences that no update can remove.
func needsReplacing(current, want client.Object) bool {
	switch current := current.(type) {
	case *rbacv1.ClusterRoleBinding:
		return current.RoleRef != want.(*rbacv1.ClusterRoleBinding).RoleRef
	case *rbacv1.RoleBinding:
		return current.RoleRef != want.(*rbacv1.RoleBinding).RoleRef
	case *admissionv1.ValidatingAdmissionPolicy, *admissionv1.ValidatingAdmissionPolicyBinding:
		// Its age is what proves a key's creator, and says nothing once it has been edited.
		return current.GetName() == names.KeysGuard && current.GetGeneration() > 1
	case *corev1.Service:
		wanted := want.(*corev1.Service).Spec.LoadBalancerClass
		isChosen := wanted != nil || current.Annotations[names.AnnotationLoadBalancerClass] != ""
		return isChosen && !ptr.Equal(wanted, current.Spec.LoadBalancerClass)
	case *routev1.Route:
		return current.Spec.WildcardPolicy != want.(*routev1.Route).Spec.WildcardPolicy
	}
	return false
}
