package rayspec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

// The reasons of a cluster's own troubles. KubeRay sets the first two.
const (
	cannotCreateHead   = "FailedCreateHeadPod"
	cannotCreateWorker = "FailedCreateWorkerPod"
	Rejected           = "Rejected"
)

// HeadTrouble says why the head does not come up by itself. The status, the pages and the plugin all show it.
func (c Cluster) HeadTrouble() v1alpha1.Trouble {
	if HeadUp(c.Ray) {
		return v1alpha1.Trouble{}
	}
	for _, pod := range slices.Concat(c.Pods, c.failed) {
		if IsHead(pod) {
			return PodTrouble(pod)
		}
	}
	if failure := replicaFailure(c.Ray); failure.Reason != cannotCreateWorker {
		return failure
	}
	return v1alpha1.Trouble{}
}

// WorkerTrouble says why a worker cannot start at all. One that waits for a node is usual while a cluster scales.
func (c Cluster) WorkerTrouble() v1alpha1.Trouble {
	for _, pod := range c.Pods {
		if trouble := PodTrouble(pod); IsStartingWorker(pod) && trouble.Reason != "" && trouble.Reason != corev1.PodReasonUnschedulable {
			return trouble
		}
	}
	if failure := replicaFailure(c.Ray); failure.Reason == cannotCreateWorker {
		return failure
	}
	return v1alpha1.Trouble{}
}

// IsStartingWorker is true of one whose Ray container has not started.
func IsStartingWorker(pod *corev1.Pod) bool {
	return isWorker(pod) && pod.Status.Phase == corev1.PodPending
}

// changingWords differ with each try to create a pod: its name, and what the rest of the namespace uses.
var changingWords = regexp.MustCompile(`^(?s:.*?)" is (forbidden|invalid): |, used: \S+(, )`)

func replicaFailure(cluster *rayv1.RayCluster) v1alpha1.Trouble {
	failure := meta.FindStatusCondition(cluster.Status.Conditions, string(rayv1.RayClusterReplicaFailure))
	if failure == nil || !slices.Contains([]string{cannotCreateHead, cannotCreateWorker, Rejected}, failure.Reason) {
		return v1alpha1.Trouble{}
	}
	message := strings.TrimPrefix(failure.Message, failure.Reason)
	return troubleWith(failure.Reason, changingWords.ReplaceAllString(message, "$2"))
}

// SetFailure records a trouble in a trimmed cluster.
func SetFailure(cluster *rayv1.RayCluster, trouble v1alpha1.Trouble) {
	if trouble = troubleWith(trouble.Reason, trouble.Message); trouble.Reason != "" {
		cluster.Status.Conditions = append(cluster.Status.Conditions, metav1.Condition{
			Type:    string(rayv1.RayClusterReplicaFailure),
			Status:  metav1.ConditionTrue,
			Reason:  trouble.Reason,
			Message: trouble.Message,
		})
	}
}

func troubleWith(reason, message string) v1alpha1.Trouble {
	message = strings.ToValidUTF8(clip(strings.TrimSpace(message)), "")
	return v1alpha1.Trouble{Reason: clip(reason), Message: strings.Join(strings.Fields(strings.TrimSuffix(message, ".")), " ")}
}

// PodTrouble says why a pod does not come up by itself. Its words are the same in each phase of a back-off loop.
func PodTrouble(pod *corev1.Pod) v1alpha1.Trouble {
	if pod.Status.Reason != "" {
		return troubleWith(pod.Status.Reason, pod.Status.Message)
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
			message, _, _ := strings.Cut(condition.Message, " preemption:")
			return troubleWith(condition.Reason, message)
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if trouble := containerTrouble(container); trouble.Reason != "" {
			return trouble
		}
	}
	return v1alpha1.Trouble{}
}

func containerTrouble(container corev1.ContainerStatus) v1alpha1.Trouble {
	waiting := ptr.Deref(container.State.Waiting, corev1.ContainerStateWaiting{})
	ended := container.State.Terminated
	if ended == nil && !container.Ready {
		ended = container.LastTerminationState.Terminated
	}
	subject := "the container " + container.Name
	switch {
	case strings.Contains(waiting.Reason, "Image"):
		return troubleWith("ImagePullBackOff", fmt.Sprintf("the image %s of %s cannot be pulled; check its name and the pod's imagePullSecrets", container.Image, subject))
	case ended != nil && ended.Reason == "OOMKilled":
		return troubleWith(ended.Reason, subject+" ran out of memory; raise its memory limit")
	case ended != nil && ended.Reason == "StartError":
		return troubleWith(ended.Reason, subject+" cannot be started: "+ended.Message)
	case ended != nil && ended.ExitCode != 0:
		return troubleWith("CrashLoopBackOff", fmt.Sprintf("%s ends with the exit code %d; its log says why", subject, ended.ExitCode))
	case slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason):
		return v1alpha1.Trouble{}
	case waiting.Reason == "CrashLoopBackOff":
		return troubleWith(waiting.Reason, subject+" keeps ending; its log says why")
	default:
		return troubleWith(waiting.Reason, subject+" cannot be created: "+waiting.Message)
	}
}

// AutoscalerHasRestarted reports whether the head's autoscaler has ever ended.
func (c Cluster) AutoscalerHasRestarted() bool {
	return c.Pods.Head() != nil && autoscalerHasRestarted(c.Pods.Head())
}

func autoscalerHasRestarted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(container corev1.ContainerStatus) bool {
		return container.Name == AutoscalerContainer && (container.RestartCount > 0 || container.State.Terminated != nil)
	})
}
