package recorder

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

func TestWhenAJobThatRayHasLostIsGivenUp(t *testing.T) {
	for name, c := range map[string]struct {
		missingFor  time.Duration
		setsOutcome bool
		want        v1alpha1.Outcome
	}{
		"just now":                           {0, true, v1alpha1.OutcomeRunning},
		"for too long":                       {patience, true, v1alpha1.OutcomeUnknown},
		"while its RayJob has not yet ended": {patience, false, v1alpha1.OutcomeRunning},
	} {
		run := &v1alpha1.RayRun{Status: v1alpha1.RayRunStatus{Outcome: v1alpha1.OutcomeRunning}}
		waits := new(Follower).giveUp(run, &progress{missingSince: time.Now().Add(-c.missingFor)}, "the head is gone", c.setsOutcome)
		assert.Check(t, is.Equal(run.Status.Outcome, c.want), name)
		assert.Check(t, is.Equal(waits, c.want == v1alpha1.OutcomeRunning), name)
	}
}

func TestAnOutcomeThatIsStoredStays(t *testing.T) {
	for stored, want := range map[v1alpha1.Outcome]v1alpha1.Outcome{
		v1alpha1.OutcomeRunning: v1alpha1.OutcomeSucceeded,
		v1alpha1.OutcomeFailed:  v1alpha1.OutcomeFailed,
	} {
		run := &v1alpha1.RayRun{Status: v1alpha1.RayRunStatus{Outcome: stored}}
		merge(run, v1alpha1.RayRunStatus{Outcome: v1alpha1.OutcomeSucceeded})
		assert.Check(t, is.Equal(run.Status.Outcome, want))
	}
}

func TestTimesFromRayThatCannotBeStoredAreLeftOut(t *testing.T) {
	for milliseconds, isKept := range map[int64]bool{1_900_000_000_000: true, 0: false, -1: false, 1 << 60: false} {
		reported := jobInfo{StartTime: milliseconds}.reported(v1alpha1.OutcomeSucceeded)
		assert.Check(t, is.Equal(!reported.Started.IsZero(), isKept), milliseconds)
	}
}
