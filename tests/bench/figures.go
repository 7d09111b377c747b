package main

import (
	"fmt"
	"time"

	"github.com/rayguard/rayguard/tests/harness"
)

// figures collects what each run measured, in the order of first mention.
type figures struct {
	names  []string
	values map[string][]float64
}

func (f *figures) add(name string, value float64) {
	if f.values[name] == nil {
		f.names = append(f.names, name)
	}
	f.values[name] = append(f.values[name], value)
	fmt.Printf("%s: %.4g\n", name, value)
}

func (f *figures) print() {
	fmt.Println("The median of the runs, and their range:")
	for _, name := range f.names {
		fmt.Printf("  %s: %s\n", name, harness.Spread(f.values[name]))
	}
}

func timed(name string, work func() error) error {
	started := time.Now()
	err := work()
	summary.add(name, time.Since(started).Seconds())
	return err
}
