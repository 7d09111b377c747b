package auth

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/rayguard/rayguard/internal/shared/rates"
)

func TestQuestionsThatAreGivenBackDoNotCount(t *testing.T) {
	r := &Reviewer{buckets: rates.New(remembered), clock: clocktesting.NewFakeClock(time.Now())}
	for range 1000 {
		assert.Assert(t, r.takeQuestions("user", 1))
		r.takeQuestions("user", -1)
	}
	for range refusalsPerUser.Burst {
		assert.Assert(t, r.takeQuestions("user", 1))
	}
	assert.Assert(t, !r.takeQuestions("user", 1))
}
