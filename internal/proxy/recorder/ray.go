package recorder

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/proxy/archive"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// jobInfoBytes holds the largest description that the proxy lets through, and Ray's message.
const jobInfoBytes = 2 * limits.SubmissionBytes

// jobInfo is what Ray says of a job. Its times are in Unix milliseconds.
type jobInfo struct {
	SubmissionID string `json:"submission_id"`
	Status       string `json:"status"`
	Message      string `json:"message"`
	StartTime    int64  `json:"start_time"`
	EndTime      int64  `json:"end_time"`
	// NodeID is where it ran. It is empty for a job that never started.
	NodeID     string            `json:"driver_node_id"`
	Metadata   map[string]string `json:"metadata"`
	RuntimeEnv history.Env       `json:"runtime_env"`
}

// lost says why Ray cannot tell a job's outcome.
type lost string

func (l lost) Error() string { return string(l) }

const (
	errClusterGone lost = "Its cluster went before the job's end was seen."
	errHeadGone    lost = "Its cluster's head went before the job's end was seen."
	errJobUnknown  lost = "Ray does not know the job. It never got there, or the head has restarted."
)

// askRay fills in a job's outcome and its log. The operator writes the outcome of a RayJob.
func (f *Follower) askRay(ctx context.Context, run *v1alpha1.RayRun, state *progress) (waitsForLog bool, err error) {
	wantsLog := f.Archive != nil && run.Status.Log == "" && run.Status.Outcome != v1alpha1.OutcomeRefused && run.Spec.SubmissionID != ""
	wantsOutcome := run.Spec.Type == v1alpha1.RunJob && history.IsRunning(run)
	if !wantsLog && !wantsOutcome {
		return false, nil
	}
	backend, info, err := f.jobInfoOf(ctx, run)
	if why, isLost := errors.AsType[lost](err); isLost {
		return f.giveUp(run, state, why, wantsOutcome) && wantsLog, nil
	}
	state.missingSince = time.Time{}
	outcome, hasEnded := history.Outcomes[info.Status]
	switch {
	case err != nil:
		return wantsLog, nil //nolint:nilerr // A head that does not answer is its tenant's business, and is asked again.
	case wantsOutcome && info.SubmissionID != run.Spec.SubmissionID:
		history.End(run, v1alpha1.OutcomeUnknown, "Ray takes its ID for that of another job's driver, so it cannot be asked about this job.", time.Now())
		return false, nil
	case wantsOutcome && info.Metadata[names.JobRun] != run.Name:
		history.End(run, v1alpha1.OutcomeRefused, "Another job has this ID.", time.Now())
		return false, nil
	case !hasEnded && history.IsRunning(run):
		return wantsLog, nil
	case wantsOutcome:
		history.End(run, outcome, "", time.Now())
		run.Status.Reported = info.reported(outcome)
	}
	if wantsLog && info.NodeID != "" {
		err = f.archiveLog(ctx, backend, run, info.NodeID)
	}
	return err != nil, err
}

// giveUp ends a record once its job has been missing for a while. It reports whether to go on waiting.
func (f *Follower) giveUp(run *v1alpha1.RayRun, state *progress, why lost, setsOutcome bool) (waits bool) {
	if !setsOutcome && history.IsRunning(run) { // A RayJob's cluster may not be there yet.
		return true
	}
	state.missingSince = cmp.Or(state.missingSince, time.Now())
	if time.Since(state.missingSince) < patience {
		return true
	}
	if !setsOutcome && f.Archive != nil {
		f.dropLog(run, why.Error())
	}
	history.End(run, v1alpha1.OutcomeUnknown, why.Error(), time.Now())
	return false
}

func (f *Follower) dropLog(run *v1alpha1.RayRun, reason string) {
	f.Archive.DropLog()
	slog.Warn("a job's log was dropped from the archive", "namespace", run.Namespace, "name", run.Name, "reason", reason)
}

func (info jobInfo) reported(outcome v1alpha1.Outcome) (reported v1alpha1.Reported) {
	at := func(milliseconds int64) metav1.Time {
		if moment := time.UnixMilli(milliseconds); milliseconds > 0 && moment.Year() < 10_000 { // Later years cannot be stored.
			return metav1.NewTime(moment)
		}
		return metav1.Time{}
	}
	reported.Started = at(info.StartTime)
	reported.Ended = at(info.EndTime)
	if outcome == v1alpha1.OutcomeFailed {
		reported.Message = info.RuntimeEnv.LastWords(info.Message)
	}
	return reported
}

func (f *Follower) jobInfoOf(ctx context.Context, run *v1alpha1.RayRun) (backend directory.Backend, info jobInfo, err error) {
	backend, found := f.Directory.LookupTarget(names.Target{Namespace: run.Namespace, Resource: names.RayClusters, Name: run.Spec.Cluster})
	switch {
	case !found || cmp.Or(run.Spec.ClusterUID, backend.ClusterUID) != backend.ClusterUID:
		return backend, info, errClusterGone
	case backend.Address == "":
		return backend, info, errHeadGone
	}
	ctx, cancel := context.WithTimeout(ctx, limits.RecordTimeout)
	defer cancel()
	response, err := f.Fetch(ctx, backend, "/api/jobs/"+url.PathEscape(run.Spec.SubmissionID))
	if err != nil {
		return backend, info, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		err = json.NewDecoder(io.LimitReader(response.Body, jobInfoBytes)).Decode(&info)
		if _, isPartial := errors.AsType[*json.UnmarshalTypeError](err); isPartial { // Ray repeats a runtime_env that it has rejected.
			err = nil
		}
	case http.StatusNotFound:
		err = errJobUnknown
	default:
		err = errors.New(response.Status)
	}
	return backend, info, err
}

func (f *Follower) archiveLog(ctx context.Context, backend directory.Backend, run *v1alpha1.RayRun, nodeID string) error {
	ctx, cancel := context.WithTimeout(ctx, limits.LogTimeout)
	defer cancel()
	query := url.Values{"node_id": {nodeID}, "filename": {"job-driver-" + run.Spec.SubmissionID + ".log"}, "lines": {"-1"}}
	response, err := f.Fetch(ctx, backend, "/api/v0/logs/file?"+query.Encode())
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK { // Its node may have gone.
		f.dropLog(run, "Ray answered "+response.Status)
		return nil
	}

	// Most logs are small. They take one request, and wait for no large one.
	const small = 256 << 10
	start, err := io.ReadAll(io.LimitReader(response.Body, small))
	if err != nil {
		return err
	}
	name := archive.LogName(run)
	if len(start) < small {
		err = f.Archive.Put(ctx, name, bytes.NewReader(start), int64(len(start)))
	} else {
		err = f.uploadLarge(ctx, run, io.MultiReader(bytes.NewReader(start), io.LimitReader(response.Body, limits.LogBytes-small)))
	}
	if err != nil {
		return fmt.Errorf("archiving its log: %w", err)
	}
	run.Status.Log = name
	if f.HomeURL != "" {
		run.Status.LogURL = f.HomeURL + strings.TrimPrefix(history.LogPath(run), "/")
	}
	return nil
}

func (f *Follower) uploadLarge(ctx context.Context, run *v1alpha1.RayRun, log io.Reader) error {
	release, err := f.largeUploads.Take(ctx, run.Namespace)
	if err != nil {
		return err
	}
	defer release()
	return f.Archive.Put(ctx, archive.LogName(run), log, -1)
}
