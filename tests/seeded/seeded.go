// Package seeded makes property tests repeatable. -rapid.seed=N explores other cases.
package seeded

import (
	"flag"

	_ "pgregory.net/rapid" // It defines the flags.
)

func init() {
	for name, value := range map[string]string{"rapid.seed": "20261225", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}
