package rayspec

import (
	"cmp"
	"slices"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rayguard/rayguard/internal/shared/names"
)

// Pods are pods of one cluster, heads first, then by name.
type Pods []*corev1.Pod

// LivePods keeps the pods that are running as part of cluster, or about to.
func LivePods(cluster *rayv1.RayCluster, labelled []corev1.Pod) Pods {
	var pods Pods
	for i := range labelled {
		if IsLive(&labelled[i], cluster.UID) {
			pods = append(pods, &labelled[i])
		}
	}
	pods.sort()
	return pods
}

func (p Pods) sort() {
	slices.SortFunc(p, func(a, b *corev1.Pod) int {
		if byType := strings.Compare(a.Labels[names.LabelRayNodeType], b.Labels[names.LabelRayNodeType]); byType != 0 {
			return byType
		}
		return strings.Compare(a.Name, b.Name)
	})
}

// IsFinished reports whether all of a pod's containers have ended for good.
func IsFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// IsLive reports whether a pod with a cluster's label has not ended, and is not left from an earlier cluster of that name.
func IsLive(pod *corev1.Pod, cluster types.UID) bool {
	fromDeletedCluster := cmp.Or(ClusterUID(pod), cluster) != cluster
	return pod.DeletionTimestamp == nil && !IsFinished(pod) && !fromDeletedCluster
}

// ClusterUID is that of the RayCluster that controls obj, or empty.
func ClusterUID(obj metav1.Object) types.UID {
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil && owner.Kind == "RayCluster" {
		return owner.UID
	}
	return ""
}

// IsHead reports whether pod is a head.
func IsHead(pod *corev1.Pod) bool { return pod.Labels[names.LabelRayNodeType] == names.NodeHead }

// IsNode reports whether pod is a head or a worker. KubeRay's other pods, such as the one that cleans up Redis, run no Ray node.
func IsNode(pod *corev1.Pod) bool {
	return IsHead(pod) || pod.Labels[names.LabelRayNodeType] == names.NodeWorker
}

func isWorker(pod *corev1.Pod) bool { return !IsHead(pod) }

// Head returns the head pod, or nil.
func (p Pods) Head() *corev1.Pod {
	if len(p) > 0 && IsHead(p[0]) {
		return p[0]
	}
	return nil
}

// Tally counts live pods, by where their certificates come from.
type Tally struct{ heads, workers counts }

type counts struct{ all, ours, own int }

func (c counts) plus(other counts) counts {
	return counts{all: c.all + other.all, ours: c.ours + other.ours, own: c.own + other.own}
}

// Count adds pod for a delta of 1, and takes it away for -1.
func (t *Tally) Count(pod *corev1.Pod, delta int) {
	kind := &t.workers
	if IsHead(pod) {
		kind = &t.heads
	}
	kind.all += delta
	if HasCertificate(pod) {
		kind.ours += delta
	} else if HasOwnCertificate(pod) {
		kind.own += delta
	}
}

// Plus returns the sum of two tallies.
func (t Tally) Plus(other Tally) Tally {
	return Tally{heads: t.heads.plus(other.heads), workers: t.workers.plus(other.workers)}
}

// Total is the number of pods.
func (t Tally) Total() int { return t.heads.all + t.workers.all }

// deciding returns the counts that a new pod follows: the head's, or else the workers'. Ray cannot mix pods with and without TLS.
func (t Tally) deciding() counts { return cmp.Or(t.heads, t.workers) }

// UseTLS says whether a new pod needs a certificate. The policy decides only when there are no pods.
func (t Tally) UseTLS(policyWantsTLS bool) bool {
	return t.deciding().ours > 0 || (t.deciding().all == 0 && policyWantsTLS)
}

// OwnTLS says whether the pods have TLS from someone else.
func (t Tally) OwnTLS() bool { return t.deciding().ours == 0 && t.deciding().own > 0 }

// Tally counts the pods.
func (p Pods) Tally() Tally {
	var tally Tally
	for _, pod := range p {
		tally.Count(pod, 1)
	}
	return tally
}

// Where returns the pods for which match holds.
func (p Pods) Where(match func(*corev1.Pod) bool) Pods {
	return slices.DeleteFunc(slices.Clone(p), func(pod *corev1.Pod) bool { return !match(pod) })
}
