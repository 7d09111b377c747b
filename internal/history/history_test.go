package history

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func ran(user string, at time.Time) v1alpha1.RayRun {
	run := New("team", v1alpha1.RayRunSpec{Type: v1alpha1.RunJob, User: user, Started: metav1.NewTime(at)}, Env{})
	run.UID = types.UID(run.Name)
	End(run, v1alpha1.OutcomeSucceeded, "", at)
	return *run
}

func TestRecordHoldsNoValueOrCredential(t *testing.T) {
	env := Env{WorkingDir: "https://me:password@files.example/code.zip?signature=abc", Variables: map[string]Value{"HF_TOKEN": "hf_0123456789", "N": "1"}}
	run := New("team", v1alpha1.RayRunSpec{Type: v1alpha1.RunJob, Entrypoint: "train --epochs 1 --token hf_0123456789"}, env)
	assert.Equal(t, run.Spec.Entrypoint, "train --epochs 1 --token (hidden)")
	assert.Equal(t, run.Spec.WorkingDir, "https://files.example/code.zip")
	assert.DeepEqual(t, run.Spec.Variables, []string{"HF_TOKEN", "N"})

	nested := Env{Variables: map[string]Value{"HOST": "db.example.com", "URL": "postgres://me:secret@db.example.com", "KEY": Value(strings.Repeat("k", 1500))}}
	for range 20 { // In any order of the map.
		assert.Equal(t, nested.Entrypoint("load postgres://me:secret@db.example.com"), "load (hidden)")
	}
	assert.Equal(t, nested.LastWords("bad key "+string(nested.Variables["KEY"])), "bad key (hidden)")

	huge := strings.Repeat("é\x01<", 1<<18)
	for i := range 1000 {
		env.Variables[fmt.Sprint(i, huge[:200])] = ""
	}
	encoded, err := json.Marshal(New("team", v1alpha1.RayRunSpec{User: huge, Entrypoint: huge, SubmissionID: huge}, env))
	assert.Assert(t, err == nil && len(encoded) < 7<<10, len(encoded))
}

func TestAFloodThinsOnlyItself(t *testing.T) {
	evidence := []v1alpha1.RayRun{ran("mallory", noon.AddDate(0, 0, -3)), ran("mallory", noon.Add(-time.Hour)), ran("alice", noon.Add(time.Minute))}
	runs := slices.Clone(evidence)
	for i := range 500 {
		runs = append(runs, ran("mallory", noon.Add(time.Duration(i)*time.Second)))
	}
	surplus := Surplus(runs, 10)
	assert.Equal(t, len(surplus), 493)
	for _, kept := range append(evidence, runs[len(runs)-1]) {
		assert.Check(t, !slices.ContainsFunc(surplus, func(run v1alpha1.RayRun) bool { return run.Name == kept.Name }), kept.Spec)
	}

	summary := NewSummary(&surplus[0])
	Count(summary, surplus[:100])
	Count(summary, surplus[50:]) // As after a restart, when half of them were deleted.
	count := summary.Status.Counts[0]
	assert.Assert(t, count.User == "mallory" && count.Count == 493 && count.Last.Sub(count.First.Time) == 492*time.Second, count)
	assert.Equal(t, len(Surplus(append(evidence, *summary), 3)), 0)
}

func TestSummaryHasALimitOnUsers(t *testing.T) {
	summary := NewSummary(new(ran("", noon)))
	for i := range 300 {
		Count(summary, []v1alpha1.RayRun{ran(fmt.Sprint(i), noon)})
	}
	assert.Equal(t, summary.Status.Counts[maxUsersInSummary].Count, int64(100))
}

func TestOnlyTheLargestNamespacesPayForTheLimitOfAll(t *testing.T) {
	assert.Equal(t, FairShare([]int{1000, 10, 600, 30}, 1000), 480)
	assert.Equal(t, FairShare([]int{900, 100}, 1000), math.MaxInt)
}

func TestHowARayJobsRecordEnds(t *testing.T) {
	failed := rayv1.RayJobStatus{JobDeploymentStatus: rayv1.JobDeploymentStatusFailed, Reason: rayv1.AppFailed, Message: "logs:\nValueError: hf_0123456789\n"}
	for want, c := range map[string]struct {
		status rayv1.RayJobStatus
		isGone bool
	}{
		"Running ":                    {},
		"Failed ValueError: (hidden)": {failed, true},
		"Succeeded ":                  {rayv1.RayJobStatus{JobDeploymentStatus: rayv1.JobDeploymentStatusComplete}, false},
		"Stopped ":                    {rayv1.RayJobStatus{JobDeploymentStatus: rayv1.JobDeploymentStatusRunning, JobStatus: rayv1.JobStatusStopped}, true},
		"Unknown The RayJob was deleted before it reported an end.": {isGone: true},
	} {
		job := &rayv1.RayJob{Spec: rayv1.RayJobSpec{RuntimeEnvYAML: "env_vars: {HF_TOKEN: hf_0123456789}"}, Status: c.status}
		run := OfRayJob(job)
		Follow(run, job, c.isGone, noon)
		assert.Check(t, is.Equal(fmt.Sprint(run.Status.Outcome, " ", Why(run)), want))
		assert.Check(t, is.Equal(run.Labels[LabelOpen] != "", IsRunning(run)))
		cached := OfRayJob(job)
		Follow(cached, rayspec.TrimJob(job), c.isGone, noon)
		assert.Check(t, is.Equal(cached.Status.Outcome, run.Status.Outcome))
	}
}

func TestManyAccountsCannotPushOutThePast(t *testing.T) {
	runs := []v1alpha1.RayRun{ran("alice", noon.AddDate(0, 0, -3))}
	for i := range 50 {
		runs = append(runs, ran(fmt.Sprint("account-", i), noon), ran(fmt.Sprint(CertificatePrefix, i), noon))
	}
	assert.Check(t, !slices.ContainsFunc(Surplus(runs, 10), func(run v1alpha1.RayRun) bool { return run.Spec.User == "alice" }))
}

func TestEditOfARayJobStaysOnItsRecord(t *testing.T) {
	job := &rayv1.RayJob{Spec: rayv1.RayJobSpec{Entrypoint: "echo hi"}}
	run := OfRayJob(job)
	for _, job.Spec.Entrypoint = range []string{"python mine.py", "echo hi", ""} {
		Follow(run, job, false, noon)
		assert.Equal(t, run.Spec.Entrypoint+", then "+run.Status.EditedTo, "echo hi, then python mine.py")
	}
}

func TestValueThatIsANumberIsHiddenToo(t *testing.T) {
	var submitted Env
	assert.NilError(t, json.Unmarshal([]byte(`{"env_vars": {"PIN": 987654321, "KEY": "a\u0062cdefgh"}}`), &submitted))
	written := EnvOf(&rayv1.RayJob{Spec: rayv1.RayJobSpec{RuntimeEnvYAML: "env_vars: {PIN: 987654321, KEY: abcdefgh}"}})
	for _, env := range []Env{submitted, written} {
		assert.Equal(t, env.Hide("987654321 is no str, abcdefgh is"), "(hidden) is no str, (hidden) is")
	}
}
