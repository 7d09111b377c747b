package plugin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// endOf returns the record of the RayJob that text names, if that has ended. The RayJob itself may be gone.
func (p *plugin) endOf(ctx context.Context, text string) *v1alpha1.RayRun {
	target, err := parseTarget(text, p.namespace)
	if err != nil || target.Resource != names.RayJobs {
		return nil
	}
	var job rayv1.RayJob
	err = p.client.Get(ctx, client.ObjectKey{Namespace: p.namespace, Name: target.Name}, &job)
	if err == nil {
		run := history.OfRayJob(&job)
		history.Follow(run, &job, false, ptr.Deref(job.Status.EndTime, metav1.Now()).Time)
		return unlessRunning(run)
	}
	runs, _ := p.listRuns(ctx) // Without them, status goes on as for any other name.
	if newest := slices.IndexFunc(runs, func(run v1alpha1.RayRun) bool { return run.Spec.RayJob == target.Name }); newest >= 0 {
		return unlessRunning(&runs[newest])
	}
	return nil
}

func unlessRunning(run *v1alpha1.RayRun) *v1alpha1.RayRun {
	if history.IsRunning(run) {
		return nil
	}
	return run
}

func (p *plugin) printEnd(row *runRow) {
	p.print("%s/rayjob/%s has ended: %s", row.Namespace, row.RayJob, strings.TrimSuffix(string(row.Outcome)+": "+row.why(), ": "))
	p.printField("Created by", row.User)
	p.printField("Ended", formatTime(row.Ended))
	p.printField("Reason", row.Note)
	p.printField("History", fmt.Sprintf("kubectl rayguard history rayjob/%s -n %s", row.RayJob, row.Namespace))
}
