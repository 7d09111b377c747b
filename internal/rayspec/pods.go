package rayspec

import (
	"slices"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rayguard/rayguard/internal/names"
)

// Pods are the live pods of one cluster, heads first, then by name.
type Pods []*corev1.Pod

// LivePods keeps the pods that are running as part of cluster, or about to.
func LivePods(cluster *rayv1.RayCluster, labelled []corev1.Pod) Pods {
	var pods Pods
	for i := range labelled {
		if IsLive(&labelled[i], cluster.UID) {
			pods = append(pods, &labelled[i])
		}
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		if byType := strings.Compare(a.Labels[names.LabelRayNodeType], b.Labels[names.LabelRayNodeType]); byType != 0 {
			return byType
		}
		return strings.Compare(a.Name, b.Name)
	})
	return pods
}

// IsLive reports whether a pod with a cluster's label has not ended, and is not left from an earlier cluster of that name.
func IsLive(pod *corev1.Pod, cluster types.UID) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	fromPredecessor := owner != nil && owner.Kind == "RayCluster" && owner.UID != cluster
	finished := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	return pod.DeletionTimestamp == nil && !finished && !fromPredecessor
}

// IsHead reports whether pod is a head.
func IsHead(pod metav1.Object) bool { return pod.GetLabels()[names.LabelRayNodeType] == names.NodeHead }

// HasCertificate reports whether the pod webhook gave pod a certificate.
func HasCertificate(pod *corev1.Pod) bool { return pod.Labels[names.LabelTLS] == "true" }

// Head returns the head pod, or nil.
func (p Pods) Head() *corev1.Pod {
	if len(p) > 0 && IsHead(p[0]) {
		return p[0]
	}
	return nil
}

// UseTLS says whether a new pod needs a certificate. Ray cannot mix TLS and
// plain pods, so live pods decide, and the policy only when there are none.
func (p Pods) UseTLS(policyWantsTLS bool) bool {
	if len(p) == 0 {
		return policyWantsTLS
	}
	return HasCertificate(p[0])
}

// Where returns the pods for which match holds.
func (p Pods) Where(match func(*corev1.Pod) bool) Pods {
	return slices.DeleteFunc(slices.Clone(p), func(pod *corev1.Pod) bool { return !match(pod) })
}
