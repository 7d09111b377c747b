package inuse

import (
	"context"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestKeyHasOneHolderAndAWaitCanBeGivenUp(t *testing.T) {
	turns := NewTurns(2)
	release, err := turns.Take(t.Context(), "a")
	assert.NilError(t, err)
	releaseOther, err := turns.Take(t.Context(), "b")
	assert.NilError(t, err)
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = turns.Take(impatient, "a")
	assert.ErrorIs(t, err, context.Canceled)
	release()
	releaseOther()
	assert.Assert(t, is.Len(turns.lines.entries, 0))
}

func TestAValueLastsUntilItsLastUserLeaves(t *testing.T) {
	var shared Map[string, context.Context]
	own := func(ctx context.Context) context.Context { return ctx }
	first, leaveFirst := shared.Join("key", own)
	second, leaveSecond := shared.Join("key", own)
	assert.Equal(t, first, second)
	leaveFirst()
	assert.NilError(t, second.Err())

	shared.Forget("key")
	third, leaveThird := shared.Join("key", own)
	leaveSecond()
	assert.ErrorIs(t, second.Err(), context.Canceled)
	found, _ := shared.Find("key")
	assert.Equal(t, found, third)
	leaveThird()
	_, isKept := shared.Find("key")
	assert.Assert(t, !isKept)
}
