package rayspec

import (
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

// JobTrouble is for a RayJob that has ended.
func JobTrouble(job *rayv1.RayJob) v1alpha1.Trouble {
	status := &job.Status
	trouble := v1alpha1.Trouble{Reason: clip(string(status.Reason))}
	switch status.Reason {
	case rayv1.ValidationFailed, rayv1.DeadlineExceeded, rayv1.PreRunningDeadlineExceeded: // Any other message may quote the job's output.
		trouble.Message = strings.ToValidUTF8(clip(status.Message), "")
	}
	return trouble
}

// JobWasSubmitted is false for a RayJob that ended before its cluster was ready. KubeRay notes the dashboard's address just before it submits.
func JobWasSubmitted(job *rayv1.RayJob) bool {
	return job.Status.DashboardURL != "" || job.Status.JobStatus != rayv1.JobStatusNew
}

// failedServiceCondition returns the condition by which KubeRay has given up on a RayService, or nil.
func failedServiceCondition(service *rayv1.RayService) *metav1.Condition {
	ready := meta.FindStatusCondition(service.Status.Conditions, string(rayv1.RayServiceReady))
	if ready == nil || (ready.Reason != string(rayv1.RayServiceValidationFailed) && ready.Reason != string(rayv1.RayServiceInitializingTimeout)) {
		return nil
	}
	return &metav1.Condition{
		Type:    ready.Type,
		Status:  ready.Status,
		Reason:  ready.Reason,
		Message: strings.ToValidUTF8(clip(ready.Message), ""),
	}
}

// ServiceTrouble is for a RayService that KubeRay has rejected, or that did not come up in time.
func ServiceTrouble(service *rayv1.RayService) v1alpha1.Trouble {
	if failed := failedServiceCondition(service); failed != nil {
		return v1alpha1.Trouble{Reason: failed.Reason, Message: failed.Message}
	}
	return v1alpha1.Trouble{}
}

// LastWords returns the end of Ray's message for a job, where the cause of a failure is.
func LastWords(message string) string {
	const kept = 1024
	return strings.Clone(strings.ToValidUTF8(strings.TrimSpace(message[max(0, len(message)-kept):]), ""))
}
