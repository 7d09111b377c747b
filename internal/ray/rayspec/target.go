package rayspec

import (
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/internal/shared/names"
)

// TargetOf names a RayCluster, RayJob or RayService.
func TargetOf(obj metav1.Object) names.Target {
	target := names.Of(obj).Target()
	switch obj.(type) {
	case *rayv1.RayJob:
		target.Resource = names.RayJobs
	case *rayv1.RayService:
		target.Resource = names.RayServices
	}
	return target
}

// ParentTarget names the Parent of a cluster, if it has one.
func ParentTarget(cluster metav1.Object) (names.Target, bool) {
	parent := Parent(cluster)
	if parent == nil {
		return names.Target{}, false
	}
	return names.Target{Namespace: cluster.GetNamespace(), Resource: names.ResourceOf(parent.Kind), Name: parent.Name}, true
}
