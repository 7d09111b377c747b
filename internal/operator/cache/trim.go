package cache

import (
	"cmp"
	"maps"
	"reflect"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"github.com/ray-project/kuberay/ray-operator/controllers/ray/utils"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/heapsize"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// maxCachedSize bounds the memory that one object takes. Any tenant can put our
// label on a megabyte of JSON, which takes up to 32 MiB once it is decoded.
const maxCachedSize = 32 << 10

// trim drops what nothing reads. Owned objects keep their spec, to be compared.
func trim(item client.Object) client.Object {
	tooLarge := names.IsOversized(item) || names.IsPastLimits(item)
	item.SetManagedFields(nil)
	switch obj := item.(type) {
	case *corev1.Pod:
		return rayspec.TrimPod(obj)
	case *v1alpha1.RayAccessRevocation:
		return &v1alpha1.RayAccessRevocation{ObjectMeta: rayspec.TrimMeta(obj), Status: obj.Status}
	case *v1alpha1.RayAccessKey:
		item = trimKey(obj)
	case *endpoints:
		return trimEndpoints(obj)
	case *gatewayv1.Gateway:
		return &gatewayv1.Gateway{ObjectMeta: rayspec.TrimMeta(obj), Spec: gatewayv1.GatewaySpec{GatewayClassName: obj.Spec.GatewayClassName}}
	case *gatewayv1.GatewayClass:
		return &gatewayv1.GatewayClass{
			ObjectMeta: rayspec.TrimMeta(obj),
			Spec:       gatewayv1.GatewayClassSpec{ControllerName: obj.Spec.ControllerName},
			Status:     gatewayv1.GatewayClassStatus{SupportedFeatures: obj.Status.SupportedFeatures},
		}
	case *rbacv1.ClusterRole:
		return &rbacv1.ClusterRole{ObjectMeta: rayspec.TrimMeta(obj)}
	case *rayv1.RayJob:
		return rayspec.TrimJob(history.WithValuesHidden(obj))
	case *rayv1.RayService:
		return rayspec.TrimService(obj)
	case *rayv1.RayCluster:
		tooLarge = names.IsOversized(obj) // Reading one that is past the limits again would show no more.
		item = trimCluster(obj)
	case *metav1.PartialObjectMetadata:
		obj.Annotations = rayspec.Pick(obj.Annotations, rayspec.AnnotationLinkerd)
	case *v1alpha1.RayGuardPolicy, *corev1.LimitRange, *networkingv1.IngressClass,
		*configv1.Ingress, *configv1.APIServer, *configv1.Authentication, *configv1.Console, *configv1.Proxy:
		return obj // Only admins write these.
	}
	if tooLarge || heapsize.Of(item) > maxCachedSize {
		return placeholder(item)
	}
	return item
}

// trimKey leaves out a person's groups and extra values, of which there may be thousands.
func trimKey(key *v1alpha1.RayAccessKey) *v1alpha1.RayAccessKey {
	trimmed := &v1alpha1.RayAccessKey{ObjectMeta: rayspec.TrimMeta(key), Spec: key.Spec, Status: key.Status}
	if key.Spec.Creator != nil {
		trimmed.Spec.Creator = new(accesskey.Lasting(*key.Spec.Creator))
	}
	return trimmed
}

func trimTrustedCA(obj client.Object) client.Object {
	bundle := obj.(*corev1.ConfigMap).Data[platform.TrustedCAKey]
	return &corev1.ConfigMap{ObjectMeta: rayspec.TrimMeta(obj), Data: map[string]string{platform.TrustedCAKey: bundle}}
}

// placeholder keeps enough to tell whose obj is. Whoever needs more reads it from the API server.
func placeholder(obj client.Object) client.Object {
	meta := rayspec.TrimMeta(obj)
	meta.Labels = rayspec.Pick(obj.GetLabels(),
		names.LabelManagedBy, names.LabelClusterName, names.LabelClusterNamespace,
		names.LabelProxy, names.LabelComponent, names.LabelAddress)
	meta.Annotations = map[string]string{names.AnnotationOversized: meta.ResourceVersion} // So that each update counts as a change.
	maps.Copy(meta.Annotations, rayspec.Pick(obj.GetAnnotations(), names.AnnotationAddressOf, names.AnnotationPolicy))
	if published := rayspec.PublishedNames(obj); published != nil {
		meta.Annotations[rayspec.AnnotationPublish] = strings.Join(published, ",")
	}
	value := reflect.New(reflect.TypeOf(obj).Elem())
	value.Elem().FieldByName("ObjectMeta").Set(reflect.ValueOf(meta))
	kept := value.Interface().(client.Object)
	kept.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	if access, ok := obj.(*v1alpha1.RayAccess); ok && len(access.Status.Policy) <= validation.DNS1123SubdomainMaxLength {
		kept.(*v1alpha1.RayAccess).Status.Policy = access.Status.Policy
	}
	if policy, ok := obj.(*networkingv1.NetworkPolicy); ok && heapsize.Of(policy.Spec.PodSelector) < maxCachedSize/8 {
		kept.(*networkingv1.NetworkPolicy).Spec = networkingv1.NetworkPolicySpec{
			PodSelector: policy.Spec.PodSelector,
			PolicyTypes: policy.Spec.PolicyTypes,
		}
	}
	return kept
}

// trimCluster also notes a spec that KubeRay's own rules reject. KubeRay says so only in an event, and never writes that cluster's status.
func trimCluster(full *rayv1.RayCluster) *rayv1.RayCluster {
	cluster := rayspec.TrimCluster(full)
	isUntouched := len(cluster.Status.Conditions) == 0 && full.Status.ObservedGeneration < full.Generation
	if isUntouched && !names.IsPastLimits(cluster) {
		if err := kubeRaysVerdict(full); err != nil {
			rayspec.SetFailure(cluster, v1alpha1.Trouble{Reason: rayspec.Rejected, Message: "with its default settings, KubeRay refuses this: " + err.Error()})
		}
	}
	return cluster
}

func kubeRaysVerdict(cluster *rayv1.RayCluster) error {
	defer func() { _ = recover() }() // Those rules expect values that a lenient reader may have left out.
	return cmp.Or(
		utils.ValidateRayClusterMetadata(cluster.ObjectMeta),
		utils.ValidateRayClusterSpec(&cluster.Spec, cluster.Annotations),
		utils.ValidateRayClusterUpgradeOptions(cluster),
	)
}
