//go:build unix

package doctest

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/front/envoy"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/policy"
)

var hereDocument = regexp.MustCompile(`(?s)\.yaml <<EOF\n(.*?)EOF`)

func TestYAMLAndJSONSamples(t *testing.T) {
	eachPage(t, func(p page) (n int) {
		for _, b := range p.blocks {
			if m := hereDocument.FindStringSubmatch(b.text); m != nil {
				b = block{"yaml", m[1]}
			}
			var err error
			switch {
			case b.language == "json":
				err = json.Unmarshal([]byte(b.text), new(json.RawMessage))
			case b.language != "yaml", strings.HasPrefix(b.text, "http_filters:"): // package envoy checks Envoy's
				continue
			case strings.HasPrefix(b.text, "domain:"):
				_, err = new(envoy.Domains).Load(write(t, t.TempDir(), "sample.yaml", b.text))
			default:
				_, err = policy.Parse([]byte(b.text))
			}
			if n++; err != nil {
				t.Errorf("%s: %v", p.path, err)
			}
		}
		return n
	})
}

func TestGoProgramsCompile(t *testing.T) {
	eachPage(t, func(p page) (n int) {
		for _, b := range p.blocks {
			if b.language != "go" || !strings.HasPrefix(b.text, "package main") {
				continue
			}
			n++
			if out, err := exec.Command("go", "build", "-ldflags=-w", "-o", os.DevNull, write(t, t.TempDir(), "main.go", b.text)).CombinedOutput(); err != nil {
				t.Errorf("%s: %v\n%s", p.path, err, out)
			}
		}
		return n
	})
}

func TestGoTestsPass(t *testing.T) {
	eachPage(t, func(p page) (n int) {
		for _, b := range p.blocks {
			if b.language != "go" || !strings.Contains(b.text, "\nfunc Test") {
				continue
			}
			n++
			if out, err := exec.Command("go", "test", "-vet=off", write(t, t.TempDir(), "sample_test.go", b.text)).CombinedOutput(); err != nil {
				t.Errorf("%s: %v\n%s", p.path, err, out)
			}
		}
		return n
	})
}

var (
	// Each gives a command's arguments, up to any of the shell's own marks.
	commandInProse = regexp.MustCompile("`weir ([^`]*)`")
	commandInBlock = regexp.MustCompile(`(?m)(?:^ *|^\$ |; |\$\(|do )weir ([^\n#&|;>)]*)`)
)

// With --help the command refuses an unknown subcommand, flag or argument and
// a flag's bad value, and runs nothing.
func TestCommandLinesParse(t *testing.T) {
	eachPage(t, func(p page) int {
		lines := commandInProse.FindAllStringSubmatch(p.prose, -1)
		for _, b := range p.blocks {
			lines = append(lines, commandInBlock.FindAllStringSubmatch(strings.ReplaceAll(b.text, "\\\n", ""), -1)...)
		}
		for _, m := range lines {
			if out, err := exec.Command(proctest.Binary(t), append(strings.Fields(m[1]), "--help")...).CombinedOutput(); err != nil {
				t.Errorf("%s: weir %s: %v\n%s", p.path, m[1], err, out)
			}
		}
		return len(lines)
	})
}
