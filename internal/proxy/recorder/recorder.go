// Package recorder writes a Shared proxy's RayRuns, fills in their outcomes, and counts the use of keys.
//
// Every replica follows the open records, so none depends on the replica that wrote it. The operator writes those of RayJobs. It
// counts the records without caching them, and deletes the old ones.
package recorder

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/shared/rates"
)

const resource = "rayruns"

const (
	recordsPerPage = 500
	// recordsPerJob bounds what a request reads. An ID has more than one only after its head has restarted.
	recordsPerJob = 4
)

// A session's record is confirmed while it is open, so that another replica can tell when its proxy has gone.
const (
	confirmSessionEvery = time.Minute
	sessionLostAfter    = 3 * confirmSessionEvery
)

// ErrTooMany means that a namespace starts runs faster than its limit.
var ErrTooMany = errors.New("too many runs")

// Recorder is safe for concurrent use.
type Recorder struct {
	api   rest.Interface
	proxy string
	rates *rates.Buckets
}

// New returns one for the Shared proxy of this name.
func New(api rest.Interface, proxy string) *Recorder {
	return &Recorder{api: api, proxy: proxy, rates: rates.New(limits.Remembered)}
}

func (r *Recorder) request(verb, namespace string) *rest.Request {
	return r.api.Verb(verb).Namespace(namespace).Resource(resource).Timeout(limits.RecordTimeout)
}

// Describe returns the record of what is about to run on backend.
func Describe(backend directory.Backend, spec v1alpha1.RayRunSpec, env history.Env) *v1alpha1.RayRun {
	spec.Started = metav1.Now()
	spec.Cluster = backend.Name
	spec.ClusterUID = backend.ClusterUID
	spec.Parent = backend.Parent
	return history.New(backend.Namespace, spec, env)
}

// Store must succeed before the run is forwarded.
func (r *Recorder) Store(ctx context.Context, run *v1alpha1.RayRun) error {
	if !r.rates.Take(time.Now(), 1, rates.Bucket{Pace: limits.RunsPerNamespace, Key: run.Namespace}) {
		return ErrTooMany
	}
	run.Labels[history.LabelFollowedBy] = r.proxy
	if run.Spec.Type == v1alpha1.RunJob {
		run.Labels[history.LabelJob] = history.JobLabel(string(run.Spec.ClusterUID), run.Spec.SubmissionID)
	}
	return r.request(http.MethodPost, run.Namespace).Body(run).Do(ctx).Error()
}

// Get asks the API server.
func (r *Recorder) Get(ctx context.Context, namespace, name string) (*v1alpha1.RayRun, error) {
	run := &v1alpha1.RayRun{}
	return run, r.request(http.MethodGet, namespace).Name(name).Do(ctx).Into(run)
}

func (r *Recorder) page(ctx context.Context, namespace string, options metav1.ListOptions) (page v1alpha1.RayRunList, bytes int, err error) {
	raw, err := r.request(http.MethodGet, namespace).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(raw, &page)
	}
	return page, len(raw), err
}

// List returns a namespace's records. It stops at the first error of charge, which is told what each page holds.
func (r *Recorder) List(ctx context.Context, namespace string, charge func(bytes int64) error) (runs []v1alpha1.RayRun, err error) {
	options := metav1.ListOptions{Limit: recordsPerPage}
	for {
		page, bytes, err := r.page(ctx, namespace, options)
		if err := cmp.Or(err, charge(int64(bytes)*limits.RecordGrowth)); err != nil {
			return nil, err
		}
		runs = append(runs, page.Items...)
		if options.Continue = page.Continue; page.Continue == "" {
			return runs, nil
		}
	}
}

// change edits a record as it is stored now, and returns the result. That is nil if the record is gone, or if edit changed nothing.
func (r *Recorder) change(ctx context.Context, of *v1alpha1.RayRun, edit func(*v1alpha1.RayRun)) (changed *v1alpha1.RayRun, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		stored, err := r.Get(ctx, of.Namespace, of.Name)
		next := stored.DeepCopy()
		if err == nil {
			edit(next)
		}
		if err != nil || equality.Semantic.DeepEqual(stored, next) {
			return err
		}
		if err = r.request(http.MethodPut, of.Namespace).Name(of.Name).Body(next).Do(ctx).Error(); err == nil {
			changed = next
		}
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return changed, err
}

// End gives a record its outcome, also if the caller has gone. If that fails, the Follower later finds the outcome unknown.
func (r *Recorder) End(ctx context.Context, run *v1alpha1.RayRun, outcome v1alpha1.Outcome, note string) {
	now := time.Now()
	_, err := r.change(context.WithoutCancel(ctx), run, func(stored *v1alpha1.RayRun) { history.End(stored, outcome, note, now) })
	complain(run, err)
}

func complain(run *v1alpha1.RayRun, err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		slog.Warn("a RayRun cannot be completed now", "namespace", run.Namespace, "name", run.Name, "error", err)
	}
}

// OpenSession stores a session's record, and confirms it until closed is called.
func (r *Recorder) OpenSession(ctx context.Context, run *v1alpha1.RayRun) (closed func(), err error) {
	if err := r.Store(ctx, run); err != nil {
		return nil, err
	}
	open, stop := context.WithCancel(ctx)
	go func() {
		_ = wait.PollUntilContextCancel(open, confirmSessionEvery, false, func(ctx context.Context) (bool, error) {
			_, err := r.change(ctx, run, func(stored *v1alpha1.RayRun) { stored.Status.LastSeen = metav1.Now() })
			complain(run, err)
			return false, nil
		})
	}()
	return func() {
		stop()
		r.End(ctx, run, v1alpha1.OutcomeClosed, "")
	}, nil
}

// OfJob returns the records of a job on backend. There may be several, since an ID can be used again.
func (r *Recorder) OfJob(ctx context.Context, backend directory.Backend, id string) ([]v1alpha1.RayRun, error) {
	// The operator knows only the name of a RayJob's cluster.
	selector := fmt.Sprintf("%s in (%s,%s)", history.LabelJob, history.JobLabel(string(backend.ClusterUID), id), history.JobLabel(backend.Name, id))
	page, _, err := r.page(ctx, backend.Namespace, metav1.ListOptions{LabelSelector: selector, Limit: recordsPerJob})
	return page.Items, err
}

// Amend changes a record's status, and has it archived again.
func (r *Recorder) Amend(ctx context.Context, run *v1alpha1.RayRun, edit func(*v1alpha1.RayRunStatus)) {
	_, err := r.change(context.WithoutCancel(ctx), run, func(stored *v1alpha1.RayRun) {
		edit(&stored.Status)
		if stored.Status.DeletedBy != "" { // Its ID is free again.
			delete(stored.Labels, history.LabelJob)
		}
		metav1.SetMetaDataLabel(&stored.ObjectMeta, history.LabelFollowedBy, r.proxy)
	})
	complain(run, err)
}
