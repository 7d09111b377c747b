package directory

import (
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// withState adds what a target's record says of it. spec is nil where it has no cluster.
func (d Shared) withState(backend Backend, address proxyconfig.AddressSpec, spec *proxyconfig.BackendSpec) Backend {
	backend.Phase, backend.Trouble = d.phase(address, spec)
	if address.Outcome != "" {
		backend.Trouble = address.Trouble
		backend.JobEnd = &JobEnd{
			Outcome:      address.Outcome,
			HasSubmitter: address.HasSubmitter,
			NeverRan:     address.NeverRan,
			LogsURL:      d.logsOf(backend.Target, address.Cluster),
		}
	}
	return backend
}

func (d Shared) phase(address proxyconfig.AddressSpec, spec *proxyconfig.BackendSpec) (Phase, rayspec.Trouble) {
	var head *corev1.Pod
	if spec != nil {
		head = d.anyHead(spec)
	}
	switch {
	case head != nil && isReady(head):
		return Running, rayspec.Trouble{}
	case spec != nil && spec.Elsewhere:
		return Elsewhere, rayspec.Trouble{}
	case address.Suspended || (spec != nil && spec.Suspended):
		return Suspended, rayspec.Trouble{}
	case address.Trouble.Reason != "":
		return Failing, address.Trouble
	case head != nil && head.Status.Reason != "":
		return Failing, rayspec.Trouble{Reason: head.Status.Reason}
	case head != nil:
		return Starting, rayspec.Trouble{}
	case spec != nil && spec.Trouble.Reason != "":
		return Failing, spec.Trouble
	default:
		return Waiting, rayspec.Trouble{}
	}
}

// anyHead returns the cluster's live head pod. Without one, it returns a head that has failed, or nil.
func (d Shared) anyHead(spec *proxyconfig.BackendSpec) (found *corev1.Pod) {
	pods, _ := d.pods.ByIndex(byHeadOf, spec.Namespace+"/"+spec.Name)
	for _, item := range pods {
		pod := item.(*corev1.Pod)
		if rayspec.IsLive(pod, spec.UID) {
			return pod
		}
		if pod.DeletionTimestamp == nil && rayspec.ClusterUID(pod) == spec.UID {
			found = pod
		}
	}
	return found
}

func (d Shared) logsOf(target names.Target, cluster string) string {
	return strings.NewReplacer(
		"{namespace}", url.QueryEscape(target.Namespace),
		"{kind}", target.Kind(),
		"{name}", url.QueryEscape(target.Name),
		"{cluster}", url.QueryEscape(cluster),
	).Replace(d.logsURL)
}
