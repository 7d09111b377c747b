package proxyconfig

import (
	"cmp"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// TargetOf returns the Ray object that a site belongs to.
func TargetOf(site *v1alpha1.RayGuardSite) names.Target {
	target := site.Spec.Target
	return names.Target{Namespace: target.Namespace, Resource: target.Resource, Name: target.Name}
}

// TokenPurpose ties a sealed token to its cluster.
func TokenPurpose(cluster types.UID) string { return "ray-token " + string(cluster) }

// StateOf returns what a RayJob or RayService says of itself.
func StateOf(parent metav1.Object) v1alpha1.SiteDestination {
	state := v1alpha1.SiteDestination{Cluster: cmp.Or(rayspec.ClustersOf(parent)...)}
	switch parent := parent.(type) {
	case *rayv1.RayJob:
		state.Suspended = parent.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusSuspended
		state.HasSubmitter = rayspec.HasSubmitter(parent)
		state.Outcome = rayspec.JobOutcome(parent)
		if state.Outcome != "" {
			state.NeverRan = !rayspec.JobWasSubmitted(parent)
			state.Trouble = rayspec.JobTrouble(parent)
			state.CreatedBy = parent.Annotations[names.AnnotationCreatedBy]
			if state.Outcome == string(v1alpha1.OutcomeFailed) && state.Trouble.Message == "" {
				state.LastWords = rayspec.LastWords(parent.Status.Message)
			}
		}
	case *rayv1.RayService:
		state.Suspended = parent.Spec.Suspend
		state.Trouble = rayspec.ServiceTrouble(parent)
	}
	return state
}

// InternalPath leads to a target under a Shared proxy's own Service name.
func InternalPath(target names.Target) string {
	if target.Resource == names.RayClusters {
		return InternalPrefix + target.Namespace + "/" + target.Name
	}
	return ParentPrefix + target.Path()
}

// CutInternalPath reverses InternalPath, and returns what follows it without the slash. Any other path gives an empty target.
func CutInternalPath(path string) (target names.Target, rest string) {
	rest, isParent := strings.CutPrefix(path, ParentPrefix)
	rest, isCluster := strings.CutPrefix(rest, InternalPrefix)
	if isParent == isCluster {
		return target, ""
	}
	target.Resource = names.RayClusters
	target.Namespace, rest, _ = strings.Cut(rest, "/")
	if isParent {
		target.Resource, rest, _ = strings.Cut(rest, "/")
	}
	target.Name, rest, _ = strings.Cut(rest, "/")
	return target, rest
}
