// Package rayspec answers questions about a RayCluster and its pods the way
// KubeRay and Ray would.
package rayspec

import (
	"cmp"
	"iter"
	"net"
	"slices"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/internal/shared/names"
)

// KubeRay's kinds.
const (
	KindRayCluster = "RayCluster"
	KindRayCronJob = "RayCronJob"
	KindRayJob     = "RayJob"
	KindRayService = "RayService"
)

const kubeRayController = "ray.io/kuberay-operator"

// Group is the head or one worker group.
type Group struct {
	Meta   *metav1.ObjectMeta
	Pod    *corev1.PodSpec
	Params map[string]string
	// Names lists, with commas, the worker groups that it stands for. A trimmed cluster has one group for all that are alike.
	Names  string
	labels map[string]string
}

// Groups returns the head, then the worker groups. They point into spec.
func Groups(spec *rayv1.RayClusterSpec) []Group {
	groups := append(make([]Group, 0, 1+len(spec.WorkerGroupSpecs)), Head(spec))
	for i := range spec.WorkerGroupSpecs {
		worker := &spec.WorkerGroupSpecs[i]
		groups = append(groups, Group{
			Meta:   &worker.Template.ObjectMeta,
			Pod:    &worker.Template.Spec,
			Params: worker.RayStartParams,
			Names:  worker.GroupName,
			labels: worker.Labels,
		})
	}
	return groups
}

// Head returns the head group.
func Head(spec *rayv1.RayClusterSpec) Group {
	head := &spec.HeadGroupSpec
	return Group{Meta: &head.Template.ObjectMeta, Pod: &head.Template.Spec, Params: head.RayStartParams, labels: head.Labels}
}

// PodLabels returns the template's labels and the group's own, which KubeRay also puts on its pods.
func (g Group) PodLabels() map[string]string {
	if len(g.labels) == 0 {
		return g.Meta.Labels
	}
	return labels.Merge(g.Meta.Labels, g.labels)
}

// Ray returns the container that runs Ray, or an empty one if the group has none.
func (g Group) Ray() *corev1.Container {
	if len(g.Pod.Containers) == 0 {
		return &corev1.Container{}
	}
	return &g.Pod.Containers[0]
}

// Containers yields the init containers and then the others.
func (g Group) Containers() iter.Seq[*corev1.Container] { return ContainersOf(g.Pod) }

// ContainersOf yields a pod's init containers and then the others.
func ContainersOf(pod *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
			for i := range containers {
				if !yield(&containers[i]) {
					return
				}
			}
		}
	}
}

// Parent returns the RayJob or RayService that the cluster claims as its
// controller. A tenant can write any claim.
func Parent(cluster metav1.Object) *metav1.OwnerReference {
	parent := metav1.GetControllerOfNoCopy(cluster)
	if parent == nil || !strings.HasPrefix(parent.APIVersion, rayv1.GroupVersion.Group+"/") ||
		(parent.Kind != KindRayJob && parent.Kind != KindRayService) {
		return nil
	}
	return parent
}

// ClustersOf names the clusters that a RayJob or RayService reports as its own, the active one first.
func ClustersOf(parent metav1.Object) []string {
	var clusters []string
	switch parent := parent.(type) {
	case *rayv1.RayJob:
		clusters = []string{parent.Status.RayClusterName}
	case *rayv1.RayService:
		clusters = []string{parent.Status.ActiveServiceStatus.RayClusterName, parent.Status.PendingServiceStatus.RayClusterName}
	}
	return slices.DeleteFunc(clusters, func(name string) bool { return name == "" })
}

// HeadService names the Service that KubeRay makes for the head.
func HeadService(cluster *rayv1.RayCluster) string {
	if custom := cluster.Spec.HeadGroupSpec.HeadService; custom != nil && custom.Name != "" {
		return custom.Name
	}
	return cluster.Name + "-head-svc"
}

// HeadServices names every Service of KubeRay's that leads to the head.
func HeadServices(cluster *rayv1.RayCluster) []string {
	services := []string{HeadService(cluster)}
	if parent := Parent(cluster); parent != nil {
		services = append(services, parent.Name+"-head-svc")
	}
	return services
}

// HeadServiceType is the type that the head's Service gets, or empty for the default.
func HeadServiceType(spec *rayv1.RayClusterSpec) corev1.ServiceType {
	if custom := spec.HeadGroupSpec.HeadService; custom != nil && custom.Spec.Type != "" {
		return custom.Spec.Type
	}
	return spec.HeadGroupSpec.ServiceType
}

// Suspended reports whether the cluster is meant to have no pods.
func Suspended(spec *rayv1.RayClusterSpec) bool {
	return ptr.Deref(spec.Suspend, false) || ptr.Deref(spec.IdleSuspend, false)
}

// ManagedElsewhere reports whether KubeRay leaves the cluster to another controller.
func ManagedElsewhere(spec *rayv1.RayClusterSpec) bool {
	return ptr.Deref(spec.ManagedBy, kubeRayController) != kubeRayController
}

// HeadUp reports whether KubeRay sees a ready head.
func HeadUp(cluster *rayv1.RayCluster) bool {
	if head := meta.FindStatusCondition(cluster.Status.Conditions, string(rayv1.HeadPodReady)); head != nil {
		return head.Status == metav1.ConditionTrue
	}
	return cluster.Status.State == rayv1.Ready //nolint:staticcheck // The only signal when KubeRay's conditions are gated off.
}

// RestrictsOwnIngress reports whether the cluster asks KubeRay to deny ingress.
func RestrictsOwnIngress(spec *rayv1.RayClusterSpec) bool {
	return spec.NetworkPolicy != nil && ptr.Deref(spec.NetworkPolicy.Mode, rayv1.NetworkPolicyDenyAll) != rayv1.NetworkPolicyDenyAllEgress
}

// RestrictsOwnEgress reports whether the cluster asks KubeRay to deny egress.
func RestrictsOwnEgress(spec *rayv1.RayClusterSpec) bool {
	return spec.NetworkPolicy != nil && ptr.Deref(spec.NetworkPolicy.Mode, rayv1.NetworkPolicyDenyAll) != rayv1.NetworkPolicyDenyAllIngress
}

// DashboardBlocker names a head's start parameter that keeps the dashboard
// out of a proxy's reach, or is empty.
func (g Group) DashboardBlocker() string {
	params := g.Params
	if strings.EqualFold(params["include-dashboard"], "false") {
		return "include-dashboard"
	}
	if host := params["dashboard-host"]; host == "localhost" || net.ParseIP(host).IsLoopback() {
		return "dashboard-host"
	}
	return ""
}

// Autoscales reports whether KubeRay runs Ray's autoscaler in the head.
func Autoscales(spec *rayv1.RayClusterSpec) bool {
	return ptr.Deref(spec.EnableInTreeAutoscaling, false)
}

// AutoscalerAccount names the ServiceAccount that an autoscaling head asks for
// and KubeRay will not create, or is empty.
func AutoscalerAccount(spec *rayv1.RayClusterSpec) string {
	if !Autoscales(spec) {
		return ""
	}
	return Head(spec).Pod.ServiceAccountName
}

// Accounts names the ServiceAccounts that the cluster's templates ask for.
func Accounts(spec *rayv1.RayClusterSpec) []string {
	var accounts []string
	for _, group := range Groups(spec) {
		if name := group.Pod.ServiceAccountName; name != "" && !slices.Contains(accounts, name) {
			accounts = append(accounts, name)
		}
	}
	return accounts
}

// Container finds a container by name.
func Container(containers []corev1.Container, name string) *corev1.Container {
	for i := range containers {
		if containers[i].Name == name {
			return &containers[i]
		}
	}
	return nil
}

// CollectsDependents reports whether the garbage collector is now deleting or orphaning what the cluster owns.
func CollectsDependents(cluster metav1.Object) bool {
	return cluster.GetDeletionTimestamp() != nil && slices.ContainsFunc(cluster.GetFinalizers(), func(finalizer string) bool {
		return finalizer == metav1.FinalizerDeleteDependents || finalizer == metav1.FinalizerOrphanDependents
	})
}

// HeadAccount names the ServiceAccount of an autoscaling head, to which KubeRay binds its Role.
func HeadAccount(cluster *rayv1.RayCluster) string {
	return cmp.Or(AutoscalerAccount(&cluster.Spec), KubeRaysName(cluster.Name))
}

// TargetOf names a RayCluster, RayJob or RayService.
func TargetOf(obj metav1.Object) names.Target {
	target := names.Of(obj).Target()
	switch obj.(type) {
	case *rayv1.RayJob:
		target.Resource = names.RayJobs
	case *rayv1.RayService:
		target.Resource = names.RayServices
	}
	return target
}

// ParentTarget names the Parent of a cluster, if it has one.
func ParentTarget(cluster metav1.Object) (names.Target, bool) {
	parent := Parent(cluster)
	if parent == nil {
		return names.Target{}, false
	}
	return names.Target{Namespace: cluster.GetNamespace(), Resource: names.ResourceOf(parent.Kind), Name: parent.Name}, true
}
