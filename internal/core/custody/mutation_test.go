package custody

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var mutate = flag.Bool("mutate", false, "run TestExplorationCatches, which compiles the package many times")

// TestExplorationCatches breaks custody on purpose, by an overlay on its source,
// and requires a configuration to find the invariant that this breaks.
func TestExplorationCatches(t *testing.T) {
	if !*mutate {
		t.Skip("pass -mutate")
	}
	for _, m := range []struct{ name, configuration, want, file, sound, broken string }{
		{"a giver goes on deciding", "join", neverVoid,
			"partition.go", "p.role != Holding || p.stopped || paused", "!p.holds() || p.stopped || paused"},
		{"a holder does not step down", "split-of-two", holderIsNamed,
			"partition.go", "e, true; p.holds() {", "e, true; p.role == Giving {"},
		{"answers are withdrawn at a hand-over", "join", neverVoid,
			"send.go", "case out.deposed && !arrived:", "case out.deposed:"},
		{"answers stand without a receipt", "lost-transfer", standsIfBacked,
			"send.go", "= Requeue, true, false", "= Stand, true, false"},
		{"a takeover goes on along the holder's line", "split-of-two", oneWriter,
			"partition.go", "p.seen, false\n\tp.beginLine(Main)", "p.seen, false\n\tp.replicas[Main].line = max(1, p.Head(Main).Line)"},
		{"a write shares the stamp of a copy", "crash", vectorsAreTrue,
			"replica.go", "\tr.open = false\n", ""},
		{"a late copy replaces a newer one", "late-transfer", replacedByMore,
			"receive.go", "case h.Version.Covers(head):", "case h.Kind == Whole:"},
		{"a replica is dropped before the holder has saved it", "leave-of-two-slow-disks", coveredIfSafe,
			"receive.go", "return p.onDisk(write) && (", "return ("},
		{"a replica is dropped before the backup has it", "fallback", coveredIfSafe,
			"receive.go", "p.backed && p.acked.Covers(write) ||", "p.backup != 0 ||"},
		{"a whole copy is saved as changes", "split-of-two", vectorsAreTrue,
			"receive.go", "r.rewrite, p.resigning = true,", "r.rewrite, p.resigning = false,"},
		{"a holder never asks for what it lacks", "split-of-two", settles,
			"receive.go", "return Wanted", "return Later"},
		{"a restart from nothing is silent", "two-crashes", restartSaysSo,
			"loss.go", "return Loss{true, v.recovery, latest}", "return Loss{}"},
		{"nodes start a partition before they agree", "cold-start-lagging", oneDecides,
			"plan.go", "return v.agreed && len(others) == 0", "return len(others) == 0"},
		{"a takeover does not wait for a new member", "join-crash-lagging", lossSaysSo,
			"plan.go", "p.role == Replica && len(v.awaited) == 0", "p.role == Replica"},
		{"a giver claims as soon as it loses the taker", "leave-crash", survivesCrash,
			"plan.go", "p.takerSilent > newsTicks", "p.takerSilent > 0"},
	} {
		t.Run(m.name, func(t *testing.T) {
			overlay := writeOverlay(t, m.file, m.sound, m.broken)
			run := exec.Command("go", "test", "-vet=off", "-overlay", overlay, "-run", "TestExplore/^"+m.configuration+"$", "-explore", "full")
			if out, _ := run.CombinedOutput(); !strings.Contains(string(out), "broken: "+m.want) { // it should fail, and the output says how
				t.Errorf("want %q to be broken:\n%s", m.want, out)
			}
		})
	}
}

func writeOverlay(t *testing.T, file, sound, broken string) string {
	write := func(text string) string {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	source, err := os.ReadFile(file)
	if err != nil || strings.Count(string(source), sound) != 1 {
		t.Fatalf("%s should have %q once (error %v)", file, sound, err)
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {file: write(strings.Replace(string(source), sound, broken, 1))}})
	if err != nil {
		t.Fatal(err)
	}
	return write(string(overlay))
}
