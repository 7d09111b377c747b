package rayspec

import (
	"cmp"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rayguard/rayguard/internal/shared/names"
)

// ClusterInUse names the cluster that a RayJob owns or selects, or is empty once the job has ended.
func ClusterInUse(job *rayv1.RayJob) string {
	switch job.Status.JobDeploymentStatus {
	case rayv1.JobDeploymentStatusComplete, rayv1.JobDeploymentStatusValidationFailed:
		return ""
	case rayv1.JobDeploymentStatusFailed:
		// After a missed deadline Ray's job runs on, and KubeRay stops it when the RayJob is deleted.
		if rayv1.IsJobTerminal(job.Status.JobStatus) {
			return ""
		}
	}
	return cmp.Or(job.Status.RayClusterName, job.Spec.ClusterSelector[names.LabelRayCluster])
}

// HasSubmitter reports whether KubeRay submits job from the pods of a Kubernetes Job of the same name.
func HasSubmitter(job *rayv1.RayJob) bool {
	mode := cmp.Or(job.Spec.SubmissionMode, rayv1.K8sJobMode)
	return mode == rayv1.K8sJobMode && len(validation.IsValidLabelValue(job.Name)) == 0
}

// JobOutcome is a word for how a RayJob has ended, or empty while it has not.
func JobOutcome(job *rayv1.RayJob) string {
	deployment := job.Status.JobDeploymentStatus
	switch {
	case deployment == rayv1.JobDeploymentStatusComplete && job.Status.JobStatus == rayv1.JobStatusStopped:
		return "Stopped"
	case deployment == rayv1.JobDeploymentStatusComplete && job.Status.JobStatus != rayv1.JobStatusFailed:
		return "Succeeded"
	case rayv1.IsJobDeploymentTerminal(deployment), deployment == rayv1.JobDeploymentStatusValidationFailed:
		return "Failed"
	default:
		return ""
	}
}
