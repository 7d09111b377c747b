package history

import (
	"cmp"
	"slices"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// NameFor returns that of a RayJob's record.
func NameFor(job metav1.Object) string { return "rayjob-" + JobLabel("", string(job.GetUID()))[:12] }

// EnvOf reads what it can of a RayJob's runtime_env.
func EnvOf(job *rayv1.RayJob) (env Env) {
	const largest = 256 << 10
	if len(job.Spec.RuntimeEnvYAML) <= largest {
		_ = yaml.Unmarshal([]byte(job.Spec.RuntimeEnvYAML), &env) // Ray refuses what is not valid.
	}
	return env
}

// WithValuesHidden returns a failed RayJob whose message shows none of its variables' values. It shares memory with job.
func WithValuesHidden(job *rayv1.RayJob) *rayv1.RayJob {
	if job.Spec.RuntimeEnvYAML == "" || rayspec.JobOutcome(job) != string(v1alpha1.OutcomeFailed) {
		return job
	}
	hidden := *job
	hidden.Status.Message = EnvOf(job).LastWords(job.Status.Message)
	return &hidden
}

// OfRayJob returns the record of a new RayJob.
func OfRayJob(job *rayv1.RayJob) *v1alpha1.RayRun {
	spec := v1alpha1.RayRunSpec{
		Type:       v1alpha1.RunRayJob,
		User:       job.Annotations[names.AnnotationCreatedBy],
		Started:    job.CreationTimestamp,
		RayJob:     job.Name,
		Entrypoint: job.Spec.Entrypoint,
	}
	if len(job.Spec.ClusterSelector) == 0 {
		spec.Parent = names.RayJobs + "/" + job.Name
	}
	run := New(job.Namespace, spec, EnvOf(job))
	run.Name = NameFor(job)
	run.Labels[LabelOpen] = "true"
	return run
}

// Outcomes has the states in which Ray leaves a job.
var Outcomes = map[string]v1alpha1.Outcome{
	"SUCCEEDED": v1alpha1.OutcomeSucceeded,
	"FAILED":    v1alpha1.OutcomeFailed,
	"STOPPED":   v1alpha1.OutcomeStopped,
}

// Follow brings a RayJob's record up to date. job is as it was last seen, and is nil if nothing is known of it.
func Follow(run *v1alpha1.RayRun, job *rayv1.RayJob, isGone bool, now time.Time) {
	if job != nil {
		cluster := cmp.Or(job.Status.RayClusterName, job.Spec.ClusterSelector[names.LabelRayCluster], run.Spec.Cluster)
		run.Spec.Cluster = clip(cluster, TextBytes)
		run.Spec.SubmissionID = clip(cmp.Or(job.Status.JobId, run.Spec.SubmissionID), TextBytes)
		run.Labels[LabelJob] = JobLabel(run.Spec.Cluster, run.Spec.SubmissionID)
		noteEdit(run, job)
	}
	switch {
	case job != nil && rayspec.JobOutcome(job) != "":
		End(run, v1alpha1.Outcome(rayspec.JobOutcome(job)), rayspec.JobTrouble(job).Reason, now)
		run.Status.Reported.Ended = ptr.Deref(job.Status.EndTime, metav1.Time{})
		if run.Status.Outcome == v1alpha1.OutcomeFailed {
			run.Status.Reported.Message = EnvOf(job).LastWords(job.Status.Message)
		}
	case isGone && job != nil && rayv1.IsJobTerminal(job.Status.JobStatus): // KubeRay reports Ray's word some seconds before its own.
		End(run, Outcomes[string(job.Status.JobStatus)], "", now)
	case isGone:
		End(run, v1alpha1.OutcomeUnknown, "The RayJob was deleted before it reported an end.", now)
	}
	if !IsRunning(run) {
		delete(run.Labels, LabelOpen)
	}
}

// noteEdit keeps the mark also if the edit is undone. It sees none in a job as the operator caches it.
func noteEdit(run *v1alpha1.RayRun, job *rayv1.RayJob) {
	if job.Spec.Entrypoint == "" {
		return
	}
	now := OfRayJob(job).Spec
	if now.Entrypoint != run.Spec.Entrypoint || now.WorkingDir != run.Spec.WorkingDir || !slices.Equal(now.Variables, run.Spec.Variables) {
		run.Status.EditedTo = now.Entrypoint
	}
}
