package controllers

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/operator/status"
	"github.com/rayguard/rayguard/internal/protect/policy"
)

const (
	// gatherRuns spares a namespace that is being flooded a listing for each job.
	gatherRuns = 2 * time.Second
	// expireEvery does the same for records that expire one by one.
	expireEvery = time.Hour
	// foldAtOnce bounds what a Summary remembers of the records that it counted last.
	foldAtOnce = 200
)

// retention deletes the RayRuns that have expired, and folds those past a limit into summaries. A request has only a namespace.
type retention struct {
	*deps
	tallies cache.RunTallies
}

func (r *retention) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	coverage, err := r.view.PolicyFor(ctx, request.Namespace)
	tally, share := r.tallies.Of(request.Namespace)
	if err != nil || tally.Count == 0 || coverage.Terminating {
		return reconcile.Result{}, err
	}
	keepFor, limit := coverage.Settings.Retention()
	if keepFor == 0 { // Turning the record off must not erase it at once.
		keepFor, _ = (*policy.Settings)(nil).Retention()
	}
	limit = min(limit, share)
	if tally.Count <= limit && time.Since(tally.Oldest) < keepFor {
		return requeueAt(tally.Oldest.Add(keepFor)), nil
	}

	var listed v1alpha1.RayRunList
	if err := r.view.Live.List(ctx, &listed, client.InNamespace(request.Namespace), client.Limit(2*maxRunsPerNamespace)); err != nil {
		return reconcile.Result{}, err
	}
	var kept []v1alpha1.RayRun
	oldest := time.Now()
	for _, run := range listed.Items {
		// A run that goes on stays on record.
		if time.Now().After(history.ExpiresAt(&run, keepFor)) && (!history.IsRunning(&run) || time.Now().After(history.ExpiresAt(&run, 2*keepFor))) {
			err = errors.Join(err, r.deleteUnchanged(ctx, &run))
			continue
		}
		kept = append(kept, run)
		oldest = status.Earliest(oldest, run.CreationTimestamp.Time)
	}
	r.tallies.SetOldest(request.Namespace, oldest)
	if err := errors.Join(err, r.fold(ctx, history.Surplus(kept, limit))); err != nil {
		return reconcile.Result{}, err
	}
	return requeueAt(oldest.Add(keepFor).Add(max(0, time.Since(oldest)-keepFor) + min(keepFor, expireEvery))), nil
}

const maxRunsPerNamespace = 10_000

// fold counts each record before it deletes it.
func (r *retention) fold(ctx context.Context, surplus []v1alpha1.RayRun) error {
	byDay := map[time.Time][]v1alpha1.RayRun{}
	for _, run := range surplus {
		byDay[history.DayOf(&run)] = append(byDay[history.DayOf(&run)], run)
	}
	for _, runs := range byDay {
		for batch := range slices.Chunk(runs, foldAtOnce) {
			summary := history.NewSummary(&batch[0])
			_, err := controllerutil.CreateOrUpdate(ctx, r.view.Live, summary, func() error {
				history.Count(summary, batch)
				return nil
			})
			for i := 0; i < len(batch) && err == nil; i++ {
				err = client.IgnoreNotFound(r.view.Live.Delete(ctx, &batch[i]))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *retention) sources() []source.Source {
	review := func(q queue, namespaces ...string) {
		for _, namespace := range namespaces {
			q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace}}, gatherRuns)
		}
	}
	counting := source.Func(func(ctx context.Context, q queue) error {
		go wait.UntilWithContext(ctx, func(ctx context.Context) {
			err := r.view.CountRuns(ctx, &r.tallies, func(namespace string) {
				_, share := r.tallies.Of(namespace)
				review(q, append(r.tallies.Namespaces(share), namespace)...)
			})
			if err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "cannot count the RayRuns; trying again")
			}
		}, gatherRuns)
		return nil
	})
	everyNamespace := onChange(func(_ context.Context, _ client.Object, q queue) { review(q, r.tallies.Namespaces(0)...) })
	return []source.Source{counting, r.watch(&v1alpha1.RayGuardPolicy{}, everyNamespace, specChanged)}
}
