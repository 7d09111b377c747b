package faircache

import (
	"testing"

	"gotest.tools/v3/assert"
)

func TestAFloodEvictsOnlyItsOwnTenant(t *testing.T) {
	const size = 1000 - entryOverhead
	cache := New[int, string](10_000)
	cache.Add("quiet", -1, "kept", size)
	for i := range 100 {
		cache.Add("busy", i, "flood", size)
		cache.Get(0)
	}
	for key, want := range map[int]bool{-1: true, 0: true, 1: false, 91: false, 92: true, 99: true} {
		_, found := cache.Get(key)
		assert.Check(t, found == want, key)
	}
	assert.Equal(t, cache.used, 10_000)

	cache.Add("quiet", -1, "too large", 20_000)
	cache.Remove(0)
	assert.Equal(t, cache.used, 8_000)
	assert.Equal(t, len(cache.shares), 1)
}
