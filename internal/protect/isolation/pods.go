package isolation

import (
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Pods returns a cluster's pods that still run, and then one as KubeRay would make it for each group.
// A group that has none now may get one at any moment.
func Pods(cluster rayspec.Cluster, state encryption.State) []reach.Pod {
	var pods []reach.Pod
	for pod := range eachPod(cluster, state, true) {
		pods = append(pods, pod)
	}
	return pods
}

// eachPod yields one pod for all the names of a trimmed group, unless byGroup is set.
func eachPod(cluster rayspec.Cluster, state encryption.State, byGroup bool) iter.Seq[reach.Pod] {
	return func(yield func(reach.Pod) bool) {
		for _, pod := range cluster.AllPods() {
			if !yield(PodOf(pod)) {
				return
			}
		}
		for i, group := range rayspec.Groups(&cluster.Ray.Spec) {
			nodeType := names.NodeWorker
			groupNames := group.Names
			if i == 0 {
				nodeType = names.NodeHead
				groupNames = "headgroup"
			}
			for name := range strings.SplitSeq(groupNames, ",") {
				if !yield(futurePod(cluster, state, group, nodeType, name)) {
					return
				}
				if !byGroup {
					break
				}
			}
		}
	}
}

// PodOf returns what NetworkPolicies see of a pod, which may be trimmed.
func PodOf(pod *corev1.Pod) reach.Pod {
	return reach.Pod{
		Labels:      pod.Labels,
		MoreLabels:  names.IsOversized(pod),
		Ports:       declaredPorts(&pod.Spec),
		HostNetwork: pod.Spec.HostNetwork,
	}
}

func futurePod(cluster rayspec.Cluster, state encryption.State, group rayspec.Group, nodeType, groupName string) reach.Pod {
	podLabels := labels.Set{
		names.LabelName:      "kuberay",
		names.LabelCreatedBy: names.KubeRayOperator,
		names.LabelRayNode:   "yes",
		"ray.io/identifier":  cluster.Ray.Name + "-" + nodeType,
	}
	if owner := rayspec.Parent(cluster.Ray); owner != nil && owner.Kind == rayspec.KindRayService {
		podLabels[names.LabelRayServe] = "true"
	}
	maps.Copy(podLabels, group.PodLabels())
	podLabels[names.LabelRayCluster] = cluster.Ray.Name
	podLabels[names.LabelRayNodeType] = nodeType
	podLabels[names.LabelRayGroup] = groupName

	// The pod webhook overrides what a template says for these labels.
	delete(podLabels, names.LabelTLS)
	delete(podLabels, names.LabelCommand)
	if state.InUse {
		podLabels[names.LabelTLS] = "true"
	}
	if state.InUse && nodeType == names.NodeHead && rayspec.RunsOwnCommand(group.Ray()) {
		podLabels[names.LabelCommand] = "next"
	}
	return reach.Pod{Labels: podLabels, Ports: declaredPorts(group.Pod), HostNetwork: group.Pod.HostNetwork}
}

func declaredPorts(pod *corev1.PodSpec) (ports []corev1.ContainerPort) {
	for _, containers := range [][]corev1.Container{pod.Containers, pod.InitContainers} {
		for i := range containers {
			ports = append(ports, containers[i].Ports...)
		}
	}
	return ports
}

func nodeType(pod reach.Pod) string {
	if pod.Labels[names.LabelRayNodeType] == names.NodeHead {
		return names.NodeHead
	}
	return names.NodeWorker
}

// distinctPods keeps one of all the pods that network cannot tell apart.
func distinctPods(cluster rayspec.Cluster, state encryption.State, network reach.Network) []reach.Pod {
	selected := network.SelectedLabels().Insert(names.LabelRayNodeType)
	seen := sets.New[string]()
	var distinct []reach.Pod
	for pod := range eachPod(cluster, state, selected.Has(names.LabelRayGroup)) {
		if !network.Budget.Spend(len(pod.Labels) + len(pod.Ports)) {
			break
		}
		if key := appearance(pod, selected); !seen.Has(key) {
			seen.Insert(key)
			distinct = append(distinct, pod)
		}
	}
	return distinct
}

// appearance is the same for two pods that NetworkPolicies cannot tell apart.
func appearance(pod reach.Pod, selected sets.Set[string]) string {
	parts := []string{strconv.FormatBool(pod.MoreLabels) + strconv.FormatBool(pod.HostNetwork)}
	for key, value := range pod.Labels {
		if selected.Has(key) {
			parts = append(parts, key+"="+value)
		}
	}
	for _, port := range pod.Ports {
		parts = append(parts, port.Name+":"+strconv.Itoa(int(port.ContainerPort))+string(port.Protocol))
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}
