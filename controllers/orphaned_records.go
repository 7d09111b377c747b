package controllers

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/operator/plan"
)

// endOrphanedRecords ends the records that a deleted Shared proxy was following, since no other would. It is repeated until it succeeds.
func (r *policyReconciler) endOrphanedRecords(ctx context.Context, in plan.PolicyInput, deleted []client.Object) error {
	if plan.First[*appsv1.Deployment](deleted) == nil && (!r.hasOrphans.Load(in.Name) || in.Settings.RunsSharedProxy()) {
		return nil
	}
	var followed v1alpha1.RayRunList
	err := r.view.Live.List(ctx, &followed, client.MatchingLabels{history.LabelFollowedBy: in.Name.Proxy()})
	for _, run := range followed.Items {
		delete(run.Labels, history.LabelFollowedBy)
		if run.Spec.Type != v1alpha1.RunRayJob {
			history.End(&run, v1alpha1.OutcomeUnknown, "Its proxy was removed before the end was seen.", time.Now())
		}
		err = errors.Join(err, client.IgnoreNotFound(r.view.Live.Update(ctx, &run)))
	}
	r.hasOrphans.Store(in.Name, err != nil)
	return err
}
