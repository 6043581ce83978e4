package sim

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var mutate = flag.Bool("mutate", false, "run TestCheckerCatches, which compiles the node several times")

// TestCheckerCatches breaks the node on purpose, by an overlay on its source,
// and requires the checker to object.
func TestCheckerCatches(t *testing.T) {
	if !*mutate {
		t.Skip("pass -mutate")
	}
	const tooLow, tooHigh = `too much|the usage is`, `too little|the usage is`
	for _, m := range []struct {
		name, want string
		edits      []edit
	}{
		{"a hand-over without the state", tooLow, []edit{
			{"keeper/receive.go", "p.custody.Take(h.id())", "p.custody.Take(h.id()); p.table.Clear()"},
		}},
		{"no slack rule", tooLow, []edit{
			{"store/changes.go", "return unacked > call.Limits.Slack() || ", "return "},
		}},
		{"no epoch check", tooLow, []edit{
			{"custody/partition.go", "if e.Compare(p.Seen) <= 0 {", "if e.Compare(p.Seen) <= 0 || p.Role == Holding {"},
			{"custody/transfer.go", "return Stale, false", "return Taken, false"},
		}},
		{"answers thrown away at a hand-over", tooHigh, []edit{
			{"keeper/settle.go", "parcel.waiting.finish(arrived || holder)", "parcel.waiting.finish(holder)"},
		}},
	} {
		t.Run(m.name, func(t *testing.T) {
			mutant := filepath.Join(t.TempDir(), "mutant")
			if out, err := exec.Command("go", "test", "-c", "-overlay", writeOverlay(t, m.edits), "-o", mutant).CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			// A seed fixes the schedule and not the order of goroutines, so no
			// one run is sure to meet the fault. Each meets it about one time
			// in two at worst.
			for seed := 1; seed <= 150; seed += 5 {
				run := exec.Command(mutant, "-test.timeout=1m", "-test.run=TestScenarios|TestSchedules", "-schedules=5", fmt.Sprint("-seed=", seed))
				out, _ := run.CombinedOutput() // it should fail, and the output says how
				if objection := regexp.MustCompile(`[a-z_-]+: (` + m.want + `).*`).Find(out); objection != nil {
					t.Logf("from seed %d: %s", seed, objection)
					return
				}
			}
			t.Error("the checker did not object")
		})
	}
}

// edit replaces some text in a file under internal/core.
type edit struct{ file, sound, broken string }

func writeOverlay(t *testing.T, edits []edit) string {
	write := func(text string) string {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	replace := make(map[string]string)
	for _, e := range edits {
		path := filepath.Join("..", "internal", "core", e.file)
		source, err := os.ReadFile(path)
		if err != nil || strings.Count(string(source), e.sound) != 1 {
			t.Fatalf("%s should have %q once (error %v)", path, e.sound, err)
		}
		replace[path] = write(strings.Replace(string(source), e.sound, e.broken, 1))
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	if err != nil {
		t.Fatal(err)
	}
	return write(string(overlay))
}
