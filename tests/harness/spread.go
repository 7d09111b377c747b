package harness

import (
	"fmt"
	"slices"
)

// Median returns the upper one of an even number of values.
func Median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// Spread writes a benchmark's values as their median and their range.
func Spread(values []float64) string {
	return fmt.Sprintf("%.5g (%.5g to %.5g)", Median(values), slices.Min(values), slices.Max(values))
}
