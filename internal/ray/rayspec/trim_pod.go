package rayspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/internal/shared/names"
)

// What a trimmed pod keeps at most. A pod with more is marked as oversized.
const (
	maxPodLabels     = 128
	maxPodContainers = 16
	maxPodPorts      = 128
)

// AutoscalerContainer is the one that KubeRay adds to an autoscaling head.
const AutoscalerContainer = "autoscaler"

// TrimPod returns the part of a Ray pod that rayguard reads. Its size is bounded.
func TrimPod(full *corev1.Pod) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: TrimMeta(full)}
	pod.Labels = full.Labels // A NetworkPolicy may select by any of them.
	pod.Annotations = Pick(full.Annotations, NetworkAnnotations...)
	pod.Spec.HostNetwork = full.Spec.HostNetwork
	pod.Spec.AutomountServiceAccountToken = full.Spec.AutomountServiceAccountToken
	pod.Spec.ServiceAccountName = full.Spec.ServiceAccountName
	pod.Spec.Containers = trimPodContainers(full.Spec.Containers)
	pod.Spec.InitContainers = trimPodContainers(full.Spec.InitContainers)
	// Only a restored pod, which has no owner, can mount another CA than its cluster's.
	if secret := CASecretOf(full); secret != "" && len(pod.OwnerReferences) == 0 {
		source := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: clip(secret)}}
		pod.Spec.Volumes = []corev1.Volume{{Name: names.CAVolume, VolumeSource: source}}
	}
	if names.IsOversized(full) || names.IsPastLimits(full) || isOversized(pod) {
		shrink(pod)
	}
	pod.Status.Phase = full.Status.Phase
	pod.Status.PodIP = full.Status.PodIP
	trouble := PodTrouble(full)
	pod.Status.Reason = trouble.Reason
	pod.Status.Message = trouble.Message
	if autoscalerHasRestarted(full) {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: AutoscalerContainer, RestartCount: 1}}
	}
	if isDualStack := len(full.Status.PodIPs) > 1; isDualStack {
		pod.Status.PodIPs = full.Status.PodIPs
	}
	if issuer := IssuerStatus(full); issuer != nil {
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{trimStatus(issuer)}
	}
	return pod
}

func trimPodContainers(all []corev1.Container) (kept []corev1.Container) {
	for i := range all {
		full := &all[i]
		container := corev1.Container{Name: full.Name, Ports: full.Ports, Command: trimCommand(full)}
		runsRay := startsRay(*full) || (len(kept) == 0 && ContainerTLS(full) != TLSUnset && full.Name != WaitContainer)
		if runsRay {
			container.Env = trimPodEnv(full)
			if mountsOurCertificate(full) {
				container.VolumeMounts = []corev1.VolumeMount{{Name: names.TLSVolume}}
			}
		}
		if runsRay || isKnownByName(container) || len(container.Ports) > 0 || len(CommandParams(&container)) > 0 {
			kept = append(kept, container)
		}
	}
	return slices.Clip(kept)
}

// WaitContainer is the init container that KubeRay adds to a worker.
const WaitContainer = "wait-gcs-ready"

func isKnownByName(container corev1.Container) bool {
	known := []string{names.IssuerContainer, names.DashboardTLSContainer, CodeFlareCertContainer, AutoscalerContainer}
	return slices.Contains(known, container.Name)
}

// trimPodEnv keeps no token, and of each other variable the value that counts.
func trimPodEnv(ray *corev1.Container) (kept []corev1.EnvVar) {
	if startsRay(*ray) {
		command := startCommand(nil)
		if starts := startParams(envValue(ray, EnvStartCommand)); len(starts) > 0 {
			command = startCommand(starts[0])
		}
		kept = append(kept, corev1.EnvVar{Name: EnvStartCommand, Value: command})
	}
	if choice := ContainerTLS(ray); choice != TLSUnset {
		values := map[TLSChoice]string{TLSOwn: "1", TLSRefused: "0", TLSOwnUnknown: "$(UNKNOWN)"}
		kept = append(kept, corev1.EnvVar{Name: EnvUseTLS, Value: values[choice]})
	}
	for _, name := range []string{EnvAuthMode, envKubernetesTokens} {
		if value := envValue(ray, name); value != "" {
			kept = append(kept, corev1.EnvVar{Name: name, Value: clip(value)})
		}
	}
	if token := lastEnv(ray, EnvAuthToken); tokenSecretOf(token) != "" {
		kept = append(kept, corev1.EnvVar{Name: EnvAuthToken, ValueFrom: token.ValueFrom})
	}
	return slices.Clip(kept)
}

func isOversized(pod *corev1.Pod) bool {
	containers := slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers)
	ports := 0
	for i := range containers {
		ports += len(containers[i].Ports)
	}
	return len(pod.Labels) > maxPodLabels || len(containers) > maxPodContainers || ports > maxPodPorts
}

// shrink keeps what says whose pod it is, and how Ray was started in it.
func shrink(pod *corev1.Pod) {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, names.AnnotationOversized, "true")
	pod.Labels = Pick(pod.Labels, names.LabelRayCluster, names.LabelRayNodeType, names.LabelTLS, names.LabelCommand)
	essential := func(all []corev1.Container) (kept []corev1.Container) {
		for _, container := range all {
			if isKnownByName(container) || (len(container.Env) > 0 && len(kept) < 2) {
				container.Ports = nil
				kept = append(kept, container)
			}
		}
		return kept
	}
	pod.Spec.Containers = essential(pod.Spec.Containers)
	pod.Spec.InitContainers = essential(pod.Spec.InitContainers)
}

func trimStatus(full *corev1.ContainerStatus) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: full.Name}
	if waiting := full.State.Waiting; waiting != nil {
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: clip(waiting.Reason)}
	}
	if ended := full.State.Terminated; ended != nil {
		status.State.Terminated = &corev1.ContainerStateTerminated{ExitCode: ended.ExitCode, Message: clip(ended.Message)}
	}
	return status
}
