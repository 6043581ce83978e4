package cli

import (
	"fmt"
	"os"
	"runtime/debug"

	"github.com/dustin/go-humanize"
)

// limitMemory keeps resident memory within 1.5 times the budget plus 64 MiB,
// unless the operator has set a limit. Half of the 64 MiB is left for what the
// runtime does not count, chiefly the program itself, and for its overshoot.
func limitMemory(budget int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(budget + budget/5*2 + 32<<20)
	}
}

// ballast spaces out collections while there are few keys, which would
// otherwise come every few megabytes of requests. It is never touched, so it is
// not resident. A higher GOGC would do the same, but costs more the more keys
// there are.
func ballast(budget int64) []byte { return make([]byte, min(budget/32, 16<<20)) }

// byteSize is a flag such as 512MiB.
type byteSize int64

func (b *byteSize) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n < 1e6 || n > 1<<50 {
		return fmt.Errorf("%q is not a size from 1MB to 1PiB; give a number and a unit, such as 512MiB", text)
	}
	*b = byteSize(n)
	return nil
}
