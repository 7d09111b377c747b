package directory

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/listwatch"
	"github.com/rayguard/rayguard/internal/proxy/charged"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// The indexes of pods, by NAMESPACE/CLUSTER and by NAMESPACE/CLUSTER/PORT.
const (
	byHeadOf    = "head"
	byReadyPort = "port"
)

var podIndexers = cache.Indexers{
	byHeadOf: func(obj any) ([]string, error) {
		if pod := obj.(*corev1.Pod); rayspec.IsHead(pod) {
			return []string{pod.Namespace + "/" + pod.Labels[names.LabelRayCluster]}, nil
		}
		return nil, nil
	},
	byReadyPort: func(obj any) (keys []string, _ error) {
		pod := obj.(*corev1.Pod)
		for _, port := range readyPorts(pod) {
			keys = append(keys, pod.Namespace+"/"+pod.Labels[names.LabelRayCluster]+"/"+port)
		}
		return keys, nil
	},
}

// readyPorts names the ports at which a trimmed pod may get requests.
func readyPorts(pod *corev1.Pod) (ports []string) {
	if !isReady(pod) || pod.Status.PodIP == "" {
		return nil
	}
	// KubeRay labels a RayService's pods that can serve. In any other cluster, only the head is sure to run Serve's proxy.
	serves, labelled := pod.Labels[names.LabelRayServe]
	if serves == "true" || (!labelled && rayspec.IsHead(pod)) {
		ports = append(ports, rayspec.ServeApp, rayspec.ServeGRPCApp)
	}
	for _, port := range pod.Spec.Containers[0].Ports {
		ports = append(ports, port.Name)
	}
	return ports
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func trimPod(full *corev1.Pod) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: rayspec.TrimMeta(full),
		Status:     corev1.PodStatus{Phase: full.Status.Phase, PodIP: full.Status.PodIP},
	}
	pod.Labels = rayspec.Pick(full.Labels, names.LabelRayCluster, names.LabelRayNodeType, names.LabelRayServe)
	if isReady(full) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	var ports []corev1.ContainerPort
	for _, container := range slices.Concat(full.Spec.Containers, full.Spec.InitContainers) {
		for _, port := range container.Ports {
			if port.Name != "" && !rayspec.IsServe(port.Name) && len(ports) < limits.NamedPortsPerPod {
				ports = append(ports, corev1.ContainerPort{Name: port.Name})
			}
		}
	}
	pod.Spec.Containers = []corev1.Container{{Ports: ports}}
	return pod
}

func watchPods(ctx context.Context, core rest.Interface, budget *limits.Budget) *charged.Store {
	return charged.Start(ctx, charged.Kind[*corev1.Pod]{
		Source: listwatch.Source[*corev1.Pod]{
			Client:        core,
			Resource:      "pods",
			LabelSelector: fmt.Sprintf("%s in (%s,%s)", names.LabelRayNodeType, names.NodeHead, names.NodeWorker),
			Empty:         &corev1.Pod{},
			Trim:          trimPod,
		},
		Indexers:    podIndexers,
		IsEssential: true,
	}, budget)
}

// head returns a cluster's live head pod, and prefers one with an address. Without any, it returns a head that has failed, or nil.
func (d Shared) head(cluster *site) (found *corev1.Pod) {
	target := cluster.Spec.Target
	for _, pod := range listwatch.ByIndex[*corev1.Pod](d.pods, byHeadOf, target.Namespace+"/"+target.Name) {
		switch {
		case rayspec.IsLive(pod, target.UID) && pod.Status.PodIP != "":
			return pod
		case rayspec.IsLive(pod, target.UID):
			found = pod
		case found == nil && pod.DeletionTimestamp == nil && rayspec.ClusterUID(pod) == target.UID:
			found = pod
		}
	}
	return found
}

// endpoints takes the port's number from the site, never from a pod.
func (d Shared) endpoints(cluster *site, app string) (addresses []string) {
	if cluster == nil {
		return nil
	}
	apps := cluster.Spec.Cluster.Apps
	i := slices.IndexFunc(apps, func(published v1alpha1.PublishedPort) bool { return published.Name == app })
	if i < 0 {
		return nil
	}
	target := cluster.Spec.Target
	for _, pod := range listwatch.ByIndex[*corev1.Pod](d.pods, byReadyPort, target.Namespace+"/"+target.Name+"/"+app) {
		if rayspec.IsLive(pod, target.UID) {
			addresses = append(addresses, addressOf(pod, apps[i].Port))
		}
	}
	return addresses
}

func addressOf(pod *corev1.Pod, port int32) string {
	return net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(port)))
}
