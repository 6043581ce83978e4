package sim

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
)

var (
	schedules = flag.Uint64("schedules", 30, "how many random schedules to run")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first schedule")
	shown     = flag.Int("events", 12, "how many of the events before a broken promise to show")
)

func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			t.Parallel()
			script, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			play(t, *firstSeed, string(script))
		})
	}
}

func TestSchedules(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*schedules; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			play(t, seed, schedule(seed))
		})
	}
}

func TestMain(m *testing.M) {
	// A run keeps little, so by default a sixth of its time would go to collecting.
	debug.SetGCPercent(800)
	m.Run()
}
