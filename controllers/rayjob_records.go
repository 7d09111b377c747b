package controllers

import (
	"context"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/syncmap"
)

// recordLateWithin is how long after its end a RayJob can still get a record. Older ones may have had one, so a restart skips them.
const recordLateWithin = 5 * time.Minute

// rayJobRecorder keeps a RayRun for each RayJob. A request has the record's name.
type rayJobRecorder struct {
	*deps
	// seen holds the RayJobs whose record may be out of date, as they were last seen. One can be deleted as soon as it ends.
	seen syncmap.Map[client.ObjectKey, *rayv1.RayJob]
}

func (r *rayJobRecorder) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	job := r.seen.Load(request.NamespacedName)
	read := r.view.Reader(ctx)
	open := cache.Get[v1alpha1.RayRun](read, request.Namespace, request.Name)
	if job == nil && open != nil {
		job = cache.Get[rayv1.RayJob](read, request.Namespace, open.Spec.RayJob)
	}
	if job != nil && history.NameFor(job) != request.Name {
		job = nil
	}
	err := read.Err
	if err == nil && (job != nil || open != nil) {
		err = r.record(ctx, open, job)
	}
	if err == nil {
		r.seen.CompareAndDelete(request.NamespacedName, job)
	}
	return reconcile.Result{}, err
}

// record takes the record if it is open, and the RayJob if anything is known of it.
func (r *rayJobRecorder) record(ctx context.Context, open *v1alpha1.RayRun, job *rayv1.RayJob) error {
	read := r.view.Reader(ctx)
	isGone := job == nil
	if !isGone {
		cached := cache.Get[rayv1.RayJob](read, job.Namespace, job.Name)
		isGone = cached == nil || cached.UID != job.UID
	}
	if open == nil {
		return r.create(ctx, job, isGone)
	}
	if job != nil && (job.Generation > 1 || rayspec.JobOutcome(job) == string(v1alpha1.OutcomeFailed)) {
		var err error
		job, err = r.whole(ctx, job)
		read.Note(err)
	}
	next := open.DeepCopy()
	history.Follow(next, job, isGone, time.Now())
	if read.Err != nil || equality.Semantic.DeepEqual(open, next) {
		return read.Err
	}
	return client.IgnoreNotFound(r.view.Live.Update(ctx, next))
}

func (r *rayJobRecorder) create(ctx context.Context, job *rayv1.RayJob, isGone bool) error {
	coverage, err := r.view.PolicyFor(ctx, job.Namespace)
	ended := ptr.Deref(job.Status.EndTime, job.CreationTimestamp)
	endedLongAgo := rayspec.JobOutcome(job) != "" && time.Since(ended.Time) > recordLateWithin
	if err != nil || !coverage.Settings.Records() || coverage.Terminating || endedLongAgo {
		return err
	}
	if rayspec.JobOutcome(job) != "" { // Its record is not cached, and a restart must write nothing.
		read := r.view.Reader(ctx)
		if stored := cache.GetLive[v1alpha1.RayRun](read, job.Namespace, history.NameFor(job)); stored != nil && !history.IsRunning(stored) {
			return nil
		}
	}
	if job, err = r.whole(ctx, job); err != nil {
		return err
	}
	run := history.OfRayJob(job)
	if coverage.Settings.Archives() {
		run.Labels[history.LabelFollowedBy] = coverage.Settings.ProxyNames().Proxy()
	}
	history.Follow(run, job, isGone, time.Now())
	err = r.view.Live.Create(ctx, run)
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	read := r.view.Reader(ctx) // The cache may not have it yet.
	if stored := cache.GetLive[v1alpha1.RayRun](read, run.Namespace, run.Name); stored != nil && history.IsRunning(stored) {
		return r.record(ctx, stored, job)
	}
	return read.Err
}

// whole adds what the cache leaves out. For a RayJob that has gone it leaves out the message, from which no variable's value can be removed now.
func (r *rayJobRecorder) whole(ctx context.Context, trimmed *rayv1.RayJob) (*rayv1.RayJob, error) {
	job := trimmed.DeepCopy()
	job.Status.Message = ""
	stored, err := r.view.WholeJob(ctx, client.ObjectKeyFromObject(trimmed))
	if err == nil && stored.UID == trimmed.UID {
		job.Spec.Entrypoint = stored.Spec.Entrypoint
		job.Spec.RuntimeEnvYAML = stored.Spec.RuntimeEnvYAML
		job.Status.Message = stored.Status.Message
	}
	return job, client.IgnoreNotFound(err)
}

func (r *rayJobRecorder) sources() []source.Source {
	if !r.view.APIs.RayJobs {
		return nil
	}
	note := func(obj client.Object, q queue) {
		key := client.ObjectKey{Namespace: obj.GetNamespace(), Name: history.NameFor(obj)}
		r.seen.Store(key, obj.(*rayv1.RayJob))
		q.Add(reconcile.Request{NamespacedName: key})
	}
	return []source.Source{
		r.watch(&rayv1.RayJob{}, handler.Funcs{
			CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { note(e.Object, q) },
			UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { note(e.ObjectNew, q) },
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { note(e.Object, q) },
		}, cachedFieldsChanged),
		// This finds the RayJobs that were deleted while no operator ran.
		r.watch(&v1alpha1.RayRun{}, &handler.EnqueueRequestForObject{}, predicate.Funcs{
			CreateFunc: func(e event.CreateEvent) bool { return e.IsInInitialList },
			UpdateFunc: func(event.UpdateEvent) bool { return false },
			DeleteFunc: func(event.DeleteEvent) bool { return false },
		}),
	}
}
