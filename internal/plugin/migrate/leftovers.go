package migrate

import (
	"context"
	"reflect"
	"slices"

	routev1 "github.com/openshift/api/route/v1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/shared/names"
)

// leftovers are the objects that CodeFlare made for one cluster.
type leftovers struct {
	// free can go at once. held must outlast the pods that were started with them.
	free, held []client.Object
	// bindingsHidden is set if the user may not list some kind of binding.
	bindingsHidden bool
	// roleBindingsHidden is set if that kind is RoleBinding.
	roleBindingsHidden bool
}

func describe(obj client.Object) string {
	return reflect.TypeOf(obj).Elem().Name() + " " + obj.GetName()
}

func findLeftovers(ctx context.Context, c client.Client, cluster *rayv1.RayCluster) (leftovers, error) {
	name := cluster.Name
	ours := names.Of(cluster)
	routes := []string{ours.DashboardRoute(), ours.ClientRoute()}
	var found leftovers
	kinds := []struct {
		list client.ObjectList
		// Older versions label nothing, and use these names.
		oldNames []string
		into     *[]client.Object
	}{
		{list: &routev1.RouteList{}, oldNames: routes, into: &found.free},
		{list: &networkingv1.IngressList{}, oldNames: routes, into: &found.free},
		{list: &networkingv1.NetworkPolicyList{}, oldNames: []string{name + "-head", name + "-workers"}, into: &found.free},
		// OpenShift removes the proxy's certificate along with its Service.
		{list: &corev1.ServiceList{}, oldNames: []string{name + "-oauth"}, into: &found.held},
		{list: &corev1.SecretList{}, oldNames: []string{"ca-secret-" + name, name + "-oauth-config"}, into: &found.held},
		{list: &corev1.ServiceAccountList{}, oldNames: []string{name + "-oauth-proxy"}, into: &found.held},
	}
	for _, kind := range kinds {
		err := each(ctx, c, kind.list, cluster.Namespace, func(obj client.Object) {
			if isMadeByCodeFlare(obj, cluster, kind.oldNames) {
				*kind.into = append(*kind.into, obj)
			}
		})
		if err != nil && !meta.IsNoMatchError(err) {
			return found, err
		}
	}
	err := found.addBindings(ctx, c, cluster)
	return found, err
}

func isMadeByCodeFlare(obj client.Object, cluster *rayv1.RayCluster, oldNames []string) bool {
	labels := obj.GetLabels()
	byRayguard := labels[names.LabelManagedBy] == names.ManagedBy
	byKubeRay := labels["app.kubernetes.io/created-by"] == names.KubeRayOperator || labels[names.LabelRayCluster] != ""
	if !ownedBy(obj, cluster) || byRayguard || byKubeRay {
		return false
	}
	return labels[names.LabelClusterName] == cluster.Name || slices.Contains(oldNames, obj.GetName())
}

// addBindings includes KubeRay's for the autoscaler. KubeRay never updates that one, but makes it anew for the head's next account.
func (l *leftovers) addBindings(ctx context.Context, c client.Client, cluster *rayv1.RayCluster) error {
	toProxy := func(subjects []rbacv1.Subject) bool {
		return len(subjects) == 1 && subjects[0].Namespace == cluster.Namespace && isProxyAccount(subjects[0].Name, cluster.Name)
	}
	for _, scope := range []struct {
		namespace string
		list      client.ObjectList
	}{
		{namespace: cluster.Namespace, list: &rbacv1.RoleBindingList{}},
		{list: &rbacv1.ClusterRoleBindingList{}},
	} {
		err := each(ctx, c, scope.list, scope.namespace, func(obj client.Object) {
			switch binding := obj.(type) {
			case *rbacv1.RoleBinding:
				if ownedBy(binding, cluster) && toProxy(binding.Subjects) {
					l.held = append(l.held, binding)
				}
			case *rbacv1.ClusterRoleBinding:
				if binding.RoleRef.Name == "system:auth-delegator" && toProxy(binding.Subjects) {
					l.held = append(l.held, binding)
				}
			}
		})
		if apierrors.IsForbidden(err) {
			l.bindingsHidden = true
			l.roleBindingsHidden = l.roleBindingsHidden || scope.namespace != ""
		} else if err != nil {
			return err
		}
	}
	return nil
}

func each(ctx context.Context, c client.Client, list client.ObjectList, namespace string, visit func(client.Object)) error {
	if err := c.List(ctx, list, client.InNamespace(namespace)); err != nil {
		return err
	}
	return meta.EachListItem(list, func(item runtime.Object) error {
		visit(item.(client.Object))
		return nil
	})
}

func ownedBy(obj metav1.Object, cluster *rayv1.RayCluster) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.UID == cluster.UID })
}

// podsThatHold counts terminating pods too, since they still run.
func podsThatHold(ctx context.Context, c client.Client, cluster *rayv1.RayCluster, held []client.Object) (int, error) {
	var pods corev1.PodList
	err := c.List(ctx, &pods, client.InNamespace(cluster.Namespace), client.MatchingLabels{names.LabelRayCluster: cluster.Name})
	count := 0
	for _, pod := range pods.Items {
		finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		if usesHeld(&pod, cluster.Name, held) && !finished {
			count++
		}
	}
	return count, err
}

// usesHeld reports whether a pod runs as the proxy's ServiceAccount, or mounts one of the held Secrets.
func usesHeld(pod *corev1.Pod, cluster string, held []client.Object) bool {
	isHeldSecret := func(volume corev1.Volume) bool {
		return volume.Secret != nil && slices.ContainsFunc(held, func(obj client.Object) bool {
			_, isSecret := obj.(*corev1.Secret)
			return isSecret && obj.GetName() == volume.Secret.SecretName
		})
	}
	return isProxyAccount(pod.Spec.ServiceAccountName, cluster) || slices.ContainsFunc(pod.Spec.Volumes, isHeldSecret)
}
