package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"os"
	"runtime/debug"
	"slices"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"
)

const (
	defaultBudget = 512 << 20
	minBudget     = 1 << 20
)

// A memoryLimit is something outside Weir that bounds its memory.
type memoryLimit struct {
	name  string
	bytes int64
	// budget is the largest --memory that keeps within it, or 0 if none does.
	budget int64
}

// residentLimit inverts limitMemory's promise. Under a limit so small that the
// 64 MiB take most of it, the budget is an eighth.
func residentLimit(name string, bytes int64) memoryLimit {
	return memoryLimit{name, bytes, max((bytes-64<<20)/3*2, bytes/8, minBudget)}
}

// heapLimit inverts the limit that limitMemory would set.
func heapLimit(bytes int64) memoryLimit {
	return memoryLimit{"GOMEMLIMIT", bytes, max((bytes-32<<20)/7*5, bytes/8, minBudget)}
}

// addressLimit allows for the addresses that Go has reserved already. Of the rest
// it counts on half, since heap and threads reserve more than they use.
func addressLimit(bytes, reserved int64) memoryLimit {
	const name = "the limit on address space (ulimit -v)"
	if bytes-reserved < 128<<20 { // the heap could not grow once: it takes an aligned 64 MiB
		return memoryLimit{name, bytes, 0}
	}
	return memoryLimit{name, bytes, residentLimit(name, (bytes-reserved)/2).budget}
}

// memoryLimits returns those of this process. One that cannot be read, as on a
// system without cgroups or /proc, is left out.
func memoryLimits() (limits []memoryLimit) {
	isSet := func(bytes uint64, err error) bool { return err == nil && bytes > 0 && bytes < math.MaxInt64 }
	if bytes, err := memlimit.FromCgroup(); isSet(bytes, err) {
		limits = append(limits, residentLimit("the cgroup's memory limit", int64(bytes)))
	}
	if bytes, err := memlimit.FromSystem(); isSet(bytes, err) {
		limits = append(limits, residentLimit("the machine's memory", int64(bytes)))
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		limits = append(limits, heapLimit(debug.SetMemoryLimit(-1)))
	}
	if self, err := procfs.Self(); err == nil {
		rlimits, limitsErr := self.Limits()
		stat, statErr := self.Stat()
		if isSet(rlimits.AddressSpace, cmp.Or(limitsErr, statErr)) {
			limits = append(limits, addressLimit(int64(rlimits.AddressSpace), int64(stat.VirtualMemory())))
		}
	}
	return limits
}

// fitBudget returns the budget that was asked for, or the default if that is 0,
// lowered to what the limits allow. A node with less room serves better than one
// that is killed when it fills.
func fitBudget(asked int64, limits []memoryLimit, log *slog.Logger) (int64, error) {
	wanted := cmp.Or(asked, defaultBudget)
	tightest := slices.MinFunc(append([]memoryLimit{{budget: wanted}}, limits...), func(a, b memoryLimit) int { return cmp.Compare(a.budget, b.budget) })
	size := func(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
	switch {
	case tightest.budget == wanted:
	case tightest.budget == 0:
		return 0, fmt.Errorf("%s of %s leaves no room for any --memory; raise it", tightest.name, size(tightest.bytes))
	case asked == 0:
		log.Info(fmt.Sprintf("--memory is %s, to fit %s of %s", size(tightest.budget), tightest.name, size(tightest.bytes)))
	default:
		log.Warn(fmt.Sprintf("lowered --memory from %s to %s, to fit %s of %s; raise that, or lower --memory",
			size(asked), size(tightest.budget), tightest.name, size(tightest.bytes)))
	}
	return tightest.budget, nil
}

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
