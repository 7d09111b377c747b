package removal

import (
	"context"
	"errors"
	"fmt"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// findRayJobs finds what KubeRay runs for the user, or has yet to run. It needs no right of hers for that.
func (r *Removal) findRayJobs(ctx context.Context, namespace string) error {
	var jobs rayv1.RayJobList
	jobsErr := r.list(ctx, &jobs, namespace, "RayJobs")
	for _, job := range jobs.Items {
		if rayspec.JobOutcome(&job) == "" {
			r.leaveIfHers(rayspec.KindRayJob, &job)
		}
	}
	var schedules rayv1.RayCronJobList
	schedulesErr := r.list(ctx, &schedules, namespace, "RayCronJobs")
	for _, schedule := range schedules.Items {
		r.leaveIfHers(rayspec.KindRayCronJob, &schedule)
	}
	return errors.Join(unlessAbsent(jobsErr), unlessAbsent(schedulesErr))
}

func (r *Removal) leaveIfHers(kind string, obj client.Object) {
	if obj.GetAnnotations()[names.AnnotationCreatedBy] == r.User && obj.GetDeletionTimestamp() == nil {
		remedy := fmt.Sprintf("kubectl delete %s %s -n %s", strings.ToLower(kind), obj.GetName(), obj.GetNamespace())
		r.Left = append(r.Left, Item{Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName(), Remedy: remedy})
	}
}

// unlessAbsent ignores a kind that this KubeRay does not have.
func unlessAbsent(err error) error {
	if meta.IsNoMatchError(err) {
		return nil
	}
	return err
}
