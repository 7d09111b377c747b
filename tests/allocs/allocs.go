// Package allocs lets tests count work by the bytes that it allocates, which no busy machine changes.
package allocs

import (
	"runtime"
	"testing"
)

// Bytes returns what work allocates. No other test may run meanwhile.
func Bytes(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc) //nolint:gosec // Far below 2^63.
}

// The most that reading an input may allocate: a fixed amount, and so much for each of its bytes.
const (
	fixedBytes   = 4 << 20
	bytesPerByte = 4000
)

// Linear fails if work allocates more than an input of this size may.
func Linear(t testing.TB, size int, work func()) {
	t.Helper()
	if used := Bytes(work); used > fixedBytes+bytesPerByte*size {
		t.Fatalf("%d bytes of input took %d bytes", size, used)
	}
}

// GrowsLinearly fails if an input of eight times the size takes more than twice as much for each byte.
// prepare makes an input of a size, and returns the work on it.
func GrowsLinearly(t testing.TB, size int, prepare func(size int) (work func())) {
	t.Helper()
	const factor, noise = 8, 256 << 10
	small, large := Bytes(prepare(size)), Bytes(prepare(factor*size))
	if large > 2*factor*small+noise {
		t.Fatalf("a size of %d took %d bytes, and %d times that size took %d", size, small, factor, large)
	}
}

// Held returns by how much work makes the live heap grow. No other test may run meanwhile.
func Held(work func()) int {
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // The first only moves what is pooled.
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc) //nolint:gosec // Far below 2^63.
	}
	before := live()
	work()
	return live() - before
}
