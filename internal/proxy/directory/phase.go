package directory

import (
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// withState adds what a site says of its target. cluster is nil where that has none.
func (d Shared) withState(backend Backend, state v1alpha1.SiteDestination, cluster *site) Backend {
	backend.Phase, backend.Trouble = d.phase(state, cluster)
	backend.HasHead = cluster != nil && d.head(cluster) != nil
	backend.ToResume = backend.Target
	if backend.Phase == Suspended && !state.Suspended { // A RayJob may select a cluster that is suspended by itself.
		backend.ToResume = proxyconfig.TargetOf(cluster)
	}
	if state.Outcome != "" {
		backend.Trouble = state.Trouble
		state.LogsURL = logsOf(backend.Target, state)
		backend.JobEnd = &state
	}
	return backend
}

func (d Shared) phase(state v1alpha1.SiteDestination, cluster *site) (Phase, v1alpha1.Trouble) {
	var head *corev1.Pod
	var spec v1alpha1.SiteCluster
	if cluster != nil {
		head = d.head(cluster)
		spec = *cluster.Spec.Cluster
	}
	switch {
	case head != nil && isReady(head):
		return Running, v1alpha1.Trouble{}
	case spec.Elsewhere:
		return Elsewhere, v1alpha1.Trouble{}
	case state.Suspended || spec.Suspended:
		return Suspended, v1alpha1.Trouble{}
	case state.Trouble.Reason != "":
		return Failing, state.Trouble
	case spec.Trouble.Reason != "":
		return Failing, spec.Trouble
	case head != nil:
		return Starting, v1alpha1.Trouble{}
	default:
		return Waiting, v1alpha1.Trouble{}
	}
}

func logsOf(target names.Target, state v1alpha1.SiteDestination) string {
	return strings.NewReplacer(
		"{namespace}", url.QueryEscape(target.Namespace),
		"{kind}", target.Kind(),
		"{name}", url.QueryEscape(target.Name),
		"{cluster}", url.QueryEscape(state.Cluster),
	).Replace(state.LogsURL)
}
