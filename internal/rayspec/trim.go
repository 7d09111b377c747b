package rayspec

import (
	"encoding/json"
	"slices"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rayguard/rayguard/internal/names"
)

// maxText is longer than any valid name. The API server takes some fields at any length.
const maxText = 256

// readParams are the rayStartParams that this package reads.
var readParams = append([]string{
	"dashboard-port", "ray-client-server-port", "port", "dashboard-agent-listen-port", "metrics-export-port", "include-dashboard", "dashboard-host",
}, internalPortParams...)

// TrimCluster returns the part of a cluster that this package reads. Caches
// hold only that, and a change to anything else is no reason to reconcile.
func TrimCluster(full *rayv1.RayCluster) *rayv1.RayCluster {
	spec, head := &full.Spec, &full.Spec.HeadGroupSpec
	cluster := &rayv1.RayCluster{
		ObjectMeta: TrimMeta(full),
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
				RayStartParams: Pick(head.RayStartParams, readParams...),
				ServiceType:    head.ServiceType,
			},
		},
	}
	if spec.NetworkPolicy != nil {
		cluster.Spec.NetworkPolicy = &rayv1.NetworkPolicyConfig{Mode: spec.NetworkPolicy.Mode}
	}
	// Groups mostly differ in what is dropped here, so a few stand for hundreds.
	seen := map[string]bool{}
	for _, group := range Groups(spec)[1:] {
		trimmed := rayv1.WorkerGroupSpec{Template: trimTemplate(group.Pod), RayStartParams: Pick(group.Params, readParams...)}
		if key, err := json.Marshal(trimmed); err != nil || !seen[string(key)] {
			seen[string(key)] = true
			cluster.Spec.WorkerGroupSpecs = append(cluster.Spec.WorkerGroupSpecs, trimmed)
		}
	}
	cluster.Spec.WorkerGroupSpecs = slices.Clone(cluster.Spec.WorkerGroupSpecs) // Without spare capacity.
	if HeadUp(full) {
		cluster.Status.Conditions = []metav1.Condition{{Type: string(rayv1.HeadPodReady), Status: metav1.ConditionTrue}}
	}
	return cluster
}

func trimTemplate(full *corev1.PodSpec) corev1.PodTemplateSpec {
	pod := corev1.PodSpec{HostNetwork: full.HostNetwork, ServiceAccountName: full.ServiceAccountName}
	for i, container := range full.Containers {
		if i == 0 {
			env := slices.DeleteFunc(slices.Clone(container.Env), func(e corev1.EnvVar) bool { return !IsTLSVariable(e.Name) })
			pod.Containers = append(pod.Containers, corev1.Container{Name: container.Name, Ports: container.Ports, Env: append([]corev1.EnvVar(nil), env...)})
		} else if container.Name == CodeFlareProxyContainer {
			pod.Containers = append(pod.Containers, corev1.Container{Name: container.Name})
		}
	}
	for _, container := range full.InitContainers {
		if container.Name == CodeFlareCertContainer || container.Name == names.IssuerContainer {
			pod.InitContainers = append(pod.InitContainers, corev1.Container{Name: container.Name})
		}
	}
	for _, volume := range full.Volumes {
		if volume.Name == CodeFlareProxyVolume || volume.Name == CodeFlareCAVolume {
			pod.Volumes = append(pod.Volumes, corev1.Volume{Name: volume.Name})
		}
	}
	return corev1.PodTemplateSpec{Spec: pod}
}

// TrimPod returns the part of a Ray pod that rayguard reads. Its size is bounded.
func TrimPod(full *corev1.Pod) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: TrimMeta(full)}
	pod.Labels = Pick(full.Labels, names.LabelRayCluster, names.LabelRayNodeType)
	if state := certificateState(full); state != "" {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, names.LabelTLS, state)
	}
	pod.Spec.HostNetwork, pod.Spec.ServiceAccountName = full.Spec.HostNetwork, full.Spec.ServiceAccountName
	// Only a restored pod, which has no owner, can mount another CA than its cluster's.
	if secret := CASecretOf(full); secret != "" && len(pod.OwnerReferences) == 0 {
		pod.Spec.Volumes = []corev1.Volume{{Name: names.CAVolume, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: clip(secret)}}}}
	}
	pod.Status.Phase, pod.Status.PodIP = full.Status.Phase, full.Status.PodIP
	if issuer := IssuerStatus(full); issuer != nil {
		status := corev1.ContainerStatus{Name: issuer.Name}
		if waiting := issuer.State.Waiting; waiting != nil {
			status.State.Waiting = &corev1.ContainerStateWaiting{Reason: clip(waiting.Reason)}
		}
		if ended := issuer.State.Terminated; ended != nil {
			status.State.Terminated = &corev1.ContainerStateTerminated{ExitCode: ended.ExitCode, Message: clip(ended.Message)}
		}
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{status}
	}
	return pod
}

// TrimJob returns the part of a RayJob that rayguard reads. Its size is bounded.
func TrimJob(full *rayv1.RayJob) *rayv1.RayJob {
	job := &rayv1.RayJob{ObjectMeta: TrimMeta(full)}
	job.Spec.ClusterSelector, job.Status.RayClusterName = Pick(full.Spec.ClusterSelector, names.LabelRayCluster), clip(full.Status.RayClusterName)
	if !HasSubmitter(full) {
		job.Spec.SubmissionMode = rayv1.HTTPMode
	}
	if ClusterInUse(full) == "" {
		job.Status.JobDeploymentStatus = rayv1.JobDeploymentStatusComplete
	}
	return job
}

// TrimService returns the part of a RayService that rayguard reads. Its size is bounded.
func TrimService(full *rayv1.RayService) *rayv1.RayService {
	service := &rayv1.RayService{ObjectMeta: TrimMeta(full)}
	service.Status.ActiveServiceStatus.RayClusterName = clip(full.Status.ActiveServiceStatus.RayClusterName)
	service.Status.PendingServiceStatus.RayClusterName = clip(full.Status.PendingServiceStatus.RayClusterName)
	return service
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

// TrimMeta keeps an object's identity, times and controller. Its size is bounded.
func TrimMeta(full metav1.Object) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{
		Name: full.GetName(), Namespace: full.GetNamespace(), UID: full.GetUID(), ResourceVersion: full.GetResourceVersion(),
		CreationTimestamp: full.GetCreationTimestamp(), DeletionTimestamp: full.GetDeletionTimestamp(),
	}
	if owner := metav1.GetControllerOfNoCopy(full); owner != nil {
		meta.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: clip(owner.APIVersion), Kind: clip(owner.Kind), Name: clip(owner.Name), UID: types.UID(clip(string(owner.UID))), Controller: owner.Controller,
		}}
	}
	return meta
}

// Pick returns the entries at keys, with values of a bounded length.
func Pick(from map[string]string, keys ...string) map[string]string {
	var picked map[string]string
	for _, key := range keys {
		if value, ok := from[key]; ok {
			if picked == nil {
				picked = map[string]string{}
			}
			picked[key] = clip(value)
		}
	}
	return picked
}

func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.Clone(text[:maxText])
}
