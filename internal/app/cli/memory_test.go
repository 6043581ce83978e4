package cli

import (
	"log/slog"
	"math"
	"strings"
	"testing"
)

func TestTheBudgetFitsTheTightestLimit(t *testing.T) {
	const mib = 1 << 20
	cgroup := func(mebibytes int64) memoryLimit { return residentLimit("the cgroup", mebibytes*mib) }
	for _, c := range []struct {
		asked, want int64
		limits      []memoryLimit
		says        string
	}{
		{0, 512, nil, ""},
		{0, 512, []memoryLimit{cgroup(832), heapLimit(math.MaxInt64)}, ""},
		{2048, 2048, []memoryLimit{cgroup(4096)}, ""},
		{0, 128, []memoryLimit{cgroup(4096), cgroup(256)}, `INFO msg="--memory is 128 MiB, to fit the cgroup of 256 MiB"`},
		{1024, 640, []memoryLimit{cgroup(1024)}, `WARN msg="lowered --memory from 1.0 GiB to 640 MiB, to fit the cgroup of 1.0 GiB`},
		{0, 8, []memoryLimit{cgroup(64)}, "8.0 MiB"},
		{0, 100, []memoryLimit{heapLimit(172 * mib)}, "GOMEMLIMIT"},
		{0, 128, []memoryLimit{addressLimit(1536*mib, 1024*mib)}, "ulimit -v"},
		{0, 0, []memoryLimit{addressLimit(1100*mib, 1024*mib)}, "leaves no room"},
	} {
		var log strings.Builder
		got, err := fitBudget(c.asked*mib, c.limits, slog.New(slog.NewTextHandler(&log, nil)))
		if err != nil {
			log.WriteString(err.Error())
		}
		if got != c.want*mib || !strings.Contains(log.String(), c.says) || c.says == "" && log.Len() > 0 {
			t.Errorf("%+v: got %d MiB and %q", c, got/mib, &log)
		}
	}
}
