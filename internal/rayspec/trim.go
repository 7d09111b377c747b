package rayspec

import (
	"slices"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/internal/names"
)

// TrimCluster returns the part of a cluster that this package reads. Caches
// hold only that, and a change to anything else is no reason to reconcile.
func TrimCluster(full *rayv1.RayCluster) *rayv1.RayCluster {
	spec, head := &full.Spec, &full.Spec.HeadGroupSpec
	cluster := &rayv1.RayCluster{
		ObjectMeta: trimMeta(&full.ObjectMeta),
		Spec: rayv1.RayClusterSpec{
			AuthOptions:             spec.AuthOptions,
			Suspend:                 spec.Suspend,
			IdleSuspend:             spec.IdleSuspend,
			ManagedBy:               spec.ManagedBy,
			EnableInTreeAutoscaling: spec.EnableInTreeAutoscaling,
			TLSOptions:              spec.TLSOptions,
			HeadGroupSpec: rayv1.HeadGroupSpec{
				Template:       trimTemplate(&head.Template.Spec),
				HeadService:    head.HeadService,
				RayStartParams: head.RayStartParams,
				ServiceType:    head.ServiceType,
			},
		},
	}
	if spec.NetworkPolicy != nil {
		cluster.Spec.NetworkPolicy = &rayv1.NetworkPolicyConfig{Mode: spec.NetworkPolicy.Mode}
	}
	for _, group := range Groups(spec)[1:] {
		cluster.Spec.WorkerGroupSpecs = append(cluster.Spec.WorkerGroupSpecs,
			rayv1.WorkerGroupSpec{Template: trimTemplate(group.Pod), RayStartParams: group.Params})
	}
	if HeadUp(full) {
		cluster.Status.Conditions = []metav1.Condition{{Type: string(rayv1.HeadPodReady), Status: metav1.ConditionTrue}}
	}
	return cluster
}

func trimTemplate(full *corev1.PodSpec) corev1.PodTemplateSpec {
	pod := corev1.PodSpec{HostNetwork: full.HostNetwork, ServiceAccountName: full.ServiceAccountName}
	for _, container := range full.Containers {
		env := slices.DeleteFunc(slices.Clone(container.Env), func(e corev1.EnvVar) bool { return !IsTLSVariable(e.Name) })
		pod.Containers = append(pod.Containers, corev1.Container{Name: container.Name, Ports: container.Ports, Env: append([]corev1.EnvVar(nil), env...)})
	}
	if Container(full.Containers, CodeFlareProxyContainer) != nil || Container(full.InitContainers, CodeFlareCertContainer) != nil {
		for _, container := range full.InitContainers {
			pod.InitContainers = append(pod.InitContainers, corev1.Container{Name: container.Name})
		}
		for _, volume := range full.Volumes {
			pod.Volumes = append(pod.Volumes, corev1.Volume{Name: volume.Name})
		}
	}
	return corev1.PodTemplateSpec{Spec: pod}
}

// TrimPod returns the part of a Ray pod that rayguard reads.
func TrimPod(full *corev1.Pod) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: trimMeta(&full.ObjectMeta)}
	pod.Labels = pick(full.Labels, names.LabelRayCluster, names.LabelRayNodeType, names.LabelTLS)
	pod.Annotations = pick(full.Annotations, names.AnnotationClientHost)
	pod.Spec.HostNetwork, pod.Spec.ServiceAccountName = full.Spec.HostNetwork, full.Spec.ServiceAccountName
	pod.Status.Phase, pod.Status.PodIP = full.Status.Phase, full.Status.PodIP
	if issuer := IssuerStatus(full); issuer != nil {
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: issuer.Name, State: issuer.State}}
	}
	return pod
}

// IssuerStatus returns the status of the init container that issues pod's certificate, or nil.
func IssuerStatus(pod *corev1.Pod) *corev1.ContainerStatus {
	for i, status := range pod.Status.InitContainerStatuses {
		if status.Name == names.IssuerContainer {
			return &pod.Status.InitContainerStatuses[i]
		}
	}
	return nil
}

func trimMeta(full *metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: full.Name, Namespace: full.Namespace, UID: full.UID, ResourceVersion: full.ResourceVersion,
		CreationTimestamp: full.CreationTimestamp, DeletionTimestamp: full.DeletionTimestamp, OwnerReferences: full.OwnerReferences,
	}
}

func pick(from map[string]string, keys ...string) map[string]string {
	var picked map[string]string
	for _, key := range keys {
		if value, ok := from[key]; ok {
			if picked == nil {
				picked = make(map[string]string, len(keys))
			}
			picked[key] = value
		}
	}
	return picked
}
