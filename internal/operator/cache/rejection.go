package cache

import (
	"cmp"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"github.com/ray-project/kuberay/ray-operator/controllers/ray/utils"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// trimCluster also notes a spec that KubeRay's own rules reject. KubeRay says so only in an event, and never writes that cluster's status.
func trimCluster(full *rayv1.RayCluster) *rayv1.RayCluster {
	cluster := rayspec.TrimCluster(full)
	isUntouched := len(cluster.Status.Conditions) == 0 && full.Status.ObservedGeneration < full.Generation
	if isUntouched && !names.IsPastLimits(cluster) {
		if err := kubeRaysVerdict(full); err != nil {
			rayspec.SetFailure(cluster, v1alpha1.Trouble{Reason: rayspec.Rejected, Message: "with its default settings, KubeRay refuses this: " + err.Error()})
		}
	}
	return cluster
}

func kubeRaysVerdict(cluster *rayv1.RayCluster) error {
	defer func() { _ = recover() }() // Those rules expect values that a lenient reader may have left out.
	return cmp.Or(
		utils.ValidateRayClusterMetadata(cluster.ObjectMeta),
		utils.ValidateRayClusterSpec(&cluster.Spec, cluster.Annotations),
		utils.ValidateRayClusterUpgradeOptions(cluster),
	)
}
