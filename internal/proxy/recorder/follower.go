package recorder

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/kube/listwatch"
	"github.com/rayguard/rayguard/internal/proxy/archive"
	"github.com/rayguard/rayguard/internal/proxy/charged"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/shared/inuse"
	"github.com/rayguard/rayguard/internal/shared/syncmap"
)

const (
	// A run is looked at once for each tenth of its age, within these bounds.
	soonest = time.Second
	latest  = 15 * time.Second
	// patience is how long a cluster or a job may be missing. A site moves between proxies, and Ray takes a moment to accept a job.
	patience = 30 * time.Second
)

// Follower completes the records that carry its proxy's label. Every replica follows all of them, so none depends on the one that wrote it.
type Follower struct {
	*Recorder
	Directory directory.Directory
	// Fetch makes a GET to a backend's dashboard.
	Fetch func(ctx context.Context, backend directory.Backend, path string) (*http.Response, error)
	// Archive is nil where there is none.
	Archive *archive.Archive
	// HomeURL ends in a slash. It is empty for a proxy without a home page.
	HomeURL string

	// largeUploads gives a namespace one of the places at most.
	largeUploads *inuse.Turns
	// busy has the namespaces whose records are being looked at. Each has one goroutine, so a slow head holds up only its own.
	busy     syncmap.Map[string, bool]
	progress syncmap.Map[types.UID, progress]
}

// progress is what a replica remembers between two looks at a record.
type progress struct{ due, missingSince time.Time }

// Start follows the records until ctx ends.
func (f *Follower) Start(ctx context.Context, budget *limits.Budget) {
	f.largeUploads = inuse.NewTurns(limits.LogsAtOnce)
	open := charged.Start(ctx, charged.Kind[*v1alpha1.RayRun]{Source: listwatch.Source[*v1alpha1.RayRun]{
		Client:        f.api,
		Resource:      resource,
		LabelSelector: history.LabelFollowedBy + "=" + f.proxy,
		Empty:         &v1alpha1.RayRun{},
		Trim:          trim,
	}}, budget)
	var followed sets.Set[types.UID]
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		due := map[string][]*v1alpha1.RayRun{}
		present := sets.New[types.UID]()
		for _, item := range open.List() {
			run := item.(*v1alpha1.RayRun)
			present.Insert(run.UID)
			if !f.busy.Load(run.Namespace) && !time.Now().Before(f.progress.Load(run.UID).due) {
				due[run.Namespace] = append(due[run.Namespace], run)
			}
		}
		for uid := range followed.Difference(present) {
			f.progress.Delete(uid)
		}
		followed = present
		for namespace, runs := range due {
			f.busy.Store(namespace, true)
			go f.lookAtAll(ctx, namespace, runs)
		}
	}, soonest/2)
}

func trim(full *v1alpha1.RayRun) *v1alpha1.RayRun {
	run := &v1alpha1.RayRun{ObjectMeta: charged.Version(full), Spec: full.Spec, Status: full.Status}
	run.CreationTimestamp = full.CreationTimestamp
	run.Spec.Entrypoint = ""
	run.Spec.Variables = nil
	run.Status.Reported = v1alpha1.Reported{}
	return run
}

func (f *Follower) lookAtAll(ctx context.Context, namespace string, runs []*v1alpha1.RayRun) {
	defer f.busy.Delete(namespace)
	for _, run := range runs {
		state := f.progress.Load(run.UID)
		pause := min(max(time.Since(run.Spec.Started.Time)/10, soonest), latest)
		if run.Spec.Type == v1alpha1.RunRayJob { // KubeRay may delete its cluster, and so its log, as soon as it ends.
			pause = soonest
		}
		state.due = time.Now().Add(pause)
		isComplete, err := f.look(ctx, run, &state)
		complain(run, err)
		if isComplete {
			f.progress.Delete(run.UID)
		} else {
			f.progress.Store(run.UID, state)
		}
	}
}

// Settle completes a job's record now, because Ray is about to forget the job.
func (f *Follower) Settle(ctx context.Context, run *v1alpha1.RayRun) {
	if run.Labels[history.LabelFollowedBy] != "" {
		_, err := f.look(ctx, run, &progress{})
		complain(run, err)
	}
}

// look takes a record as far as it can go now.
func (f *Follower) look(ctx context.Context, run *v1alpha1.RayRun, state *progress) (isComplete bool, err error) {
	next := run.DeepCopy()
	waitsForLog := false
	switch run.Spec.Type {
	case v1alpha1.RunJob, v1alpha1.RunRayJob:
		waitsForLog, err = f.askRay(ctx, next, state)
	case v1alpha1.RunSession:
		if lastSeen := cmp.Or(run.Status.LastSeen.Time, run.Spec.Started.Time); time.Since(lastSeen) > sessionLostAfter {
			history.End(next, v1alpha1.OutcomeUnknown, "The proxy that carried the session stopped. It was open until status.lastSeen at least.", time.Now())
		}
	default:
		if time.Since(run.Spec.Started.Time) > limits.AnswerTimeout {
			history.End(next, v1alpha1.OutcomeUnknown, "The proxy stopped before Ray answered.", time.Now())
		}
	}

	isComplete = !history.IsRunning(next) && !waitsForLog
	if !isComplete && equality.Semantic.DeepEqual(run.Status, next.Status) {
		return false, err
	}
	stored, writeErr := f.change(ctx, run, func(stored *v1alpha1.RayRun) {
		merge(stored, next.Status)
		if isComplete {
			delete(stored.Labels, history.LabelFollowedBy)
		}
	})
	if stored != nil && isComplete && f.Archive != nil { // Only the replica whose write counted gets here.
		stored.ManagedFields = nil
		writeErr = json.NewEncoder(f.Archive.Runs).Encode(stored)
	}
	return isComplete && writeErr == nil, errors.Join(err, writeErr)
}

// merge keeps what another writer has found out meanwhile.
func merge(stored *v1alpha1.RayRun, found v1alpha1.RayRunStatus) {
	if history.IsRunning(stored) && found.Outcome != v1alpha1.OutcomeRunning {
		history.End(stored, found.Outcome, found.Note, found.Ended.Time)
		stored.Status.Reported = found.Reported
	}
	stored.Status.Log = cmp.Or(stored.Status.Log, found.Log)
	stored.Status.LogURL = cmp.Or(stored.Status.LogURL, found.LogURL)
}
