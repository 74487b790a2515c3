// Package seed makes property tests repeatable.
package seed

import (
	"flag"
	"strconv"

	_ "pgregory.net/rapid" // defines the flags
)

// Fix gives rapid a fixed seed and a number of cases. Call it from TestMain.
// -rapid.seed and -rapid.checks on the command line still override.
func Fix(checks int) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(checks), "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}
