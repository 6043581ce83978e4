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

var mutate = flag.Bool("mutate", false, "run TestCheckerCatches, which compiles a broken node")

// mutant is a way to break the node, and what the checker must say of it in one
// of the scripts in testdata.
type mutant struct {
	name, script, objection string
	edits                   []edit
}

// edit replaces some text in a file. In the new text, BROKEN is true only when
// this mutant runs, so that one build serves for all.
type edit struct{ file, sound, broken string }

// TestCheckerCatches breaks the node on purpose, by an overlay on its source,
// and requires the checker to object.
func TestCheckerCatches(t *testing.T) {
	if !*mutate {
		t.Skip("pass -mutate")
	}
	binary := filepath.Join(t.TempDir(), "mutants")
	if out, err := exec.Command("go", "test", "-c", "-overlay", writeOverlay(t), "-o", binary).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			// Some faults need a race, which no one run is sure to meet.
			for seed := 1; seed <= 40; seed++ {
				run := exec.Command(binary, "-test.timeout=1m", "-test.run=TestScenarios/^"+m.script+"$", fmt.Sprint("-seed=", seed))
				run.Env = append(os.Environ(), "MUTANT="+m.name)
				out, _ := run.CombinedOutput() // it should fail, and the output says how
				if objection := regexp.MustCompile(`\.go:\d+: ((` + m.objection + `).*)`).FindSubmatch(out); objection != nil {
					t.Logf("seed %d: %s", seed, objection[1])
					return
				}
			}
			t.Error("the checker did not object")
		})
	}
}

// TestMutantsApply finds an edit that the source has outgrown, without the build.
func TestMutantsApply(t *testing.T) { mutatedSources(t) }

// mutatedSources returns the text of each file that has edits, or that they need.
func mutatedSources(t *testing.T) map[string]string {
	sources := make(map[string]string)
	for _, m := range mutants {
		if _, err := os.Stat(filepath.Join("testdata", m.script+".txt")); err != nil {
			t.Errorf("%s: %v", m.name, err)
		}
		for _, e := range m.edits {
			path := filepath.Join("..", e.file)
			if sources[path] == "" {
				text, err := os.ReadFile(path)
				if err != nil {
					t.Fatal(err)
				}
				sources[path] = string(text)
			}
			if strings.Count(sources[path], e.sound) != 1 {
				t.Errorf("%s: %s should have %q once", m.name, e.file, e.sound)
			}
			broken := strings.ReplaceAll(e.broken, "BROKEN", fmt.Sprintf("(mutant == %q)", m.name))
			sources[path] = strings.Replace(sources[path], e.sound, broken, 1)
			dir := filepath.Dir(path)
			sources[filepath.Join(dir, "mutant.go")] = "package " + filepath.Base(dir) + `; import "os"; var mutant = os.Getenv("MUTANT")`
		}
	}
	return sources
}

func writeOverlay(t *testing.T) string {
	write := func(text string) string {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	replace := make(map[string]string)
	for path, text := range mutatedSources(t) {
		replace[path] = write(text)
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	if err != nil {
		t.Fatal(err)
	}
	return write(string(overlay))
}
