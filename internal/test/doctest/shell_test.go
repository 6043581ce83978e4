//go:build unix

package doctest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/testkit"
)

// prelude makes a page's sleep last until every node that it has started has
// settled in one cluster, however loaded the machine is.
const prelude = `set -e
sleep() {
	until status=$(curl -sf "http://$WEIR_HTTP/v1/status") && weir status >/dev/null 2>&1 &&
		[ "$(grep -o '"gossip"' <<<"$status" | wc -l)" -eq "$(jobs -p | wc -l)" ]; do command sleep 0.05; done
}
stop() { kill $(jobs -p); wait; }
`

// The test has built the command already, and must not run itself.
var building = regexp.MustCompile(`(?m)^(make install|go test) .*`)

// run runs a script in dir with the ports 70xx and 7379 moved, and returns its output.
func run(t *testing.T, dir, script string) string {
	t.Helper()
	testkit.Tool(t, "bash")
	testkit.Tool(t, "curl")
	free := proctest.New(t).HTTP
	moved := free[:len(free)-2]
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	script = strings.ReplaceAll(building.ReplaceAllString(script, ""), "127.0.0.1:70", moved)
	script = strings.NewReplacer("127.0.0.1:7379", moved+"79", "-p 7379", "-u redis://"+moved+"79").Replace(script)
	cmd := exec.CommandContext(ctx, "bash", "-c", prelude+script)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "WEIR_") }),
		"PATH="+filepath.Dir(proctest.Binary(t))+":"+os.Getenv("PATH"), "no_proxy=*", "NO_PROXY=*", "WEIR_DRAIN=0s",
		"WEIR_HTTP="+moved+"70", "WEIR_SERVER="+moved+"70", "WEIR_GRPC="+moved+"71", "WEIR_GOSSIP="+moved+"72")
	cmd.Dir, cmd.WaitDelay, cmd.SysProcAttr = dir, time.Second, &syscall.SysProcAttr{Setpgid: true}
	out, err := cmd.CombinedOutput()
	if err != nil {
		if cmd.Process != nil {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // the nodes that it left, if any
		}
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

func TestREADME(t *testing.T) {
	t.Parallel()
	var script, want string
	for _, b := range read(t, root+"/README.md").blocks {
		switch b.language {
		case "sh":
			script += strings.ReplaceAll(b.text, "go run ./cmd/node", "weir &") + "sleep\n"
		case "console":
			command, output, _ := strings.Cut(strings.TrimPrefix(b.text, "$ "), "\n")
			script += command + "\nstop\n"
			want, _, _ = strings.Cut(output, "...")
		}
	}
	if out := run(t, t.TempDir(), script+"stop"); want == "" || !strings.Contains(out, want) {
		t.Errorf("want %q in:\n%s", want, out)
	}
}

// follow runs a page's shell blocks beside its policy file, and counts texts in their output.
func follow(t *testing.T, name, before, after string, want map[string]int) {
	t.Helper()
	t.Parallel()
	dir, script := t.TempDir(), before
	for _, b := range read(t, root+"/docs/"+name).blocks {
		switch b.language {
		case "yaml":
			write(t, dir, "policies.yaml", b.text)
		case "sh":
			script += b.text
		}
	}
	out := run(t, dir, script+after+"stop")
	for text, times := range want {
		if got := strings.Count(out, text); got != times {
			t.Errorf("%q is there %d times, want %d:\n%s", text, got, times, out)
		}
	}
}

func TestGettingStarted(t *testing.T) {
	follow(t, "getting-started.md", "", "weir check api alice\n",
		map[string]int{"HTTP/1.1 200": 3, "HTTP/1.1 429": 1, "Retry-After": 1, `"reason":"over_limit"`: 2, "LIMITED": 1})
}

func TestMovingFromRedis(t *testing.T) {
	testkit.Tool(t, "redis-cli")
	follow(t, "from-redis.md", "", "", map[string]int{"1,1000,60,": 1, "1,1000,59,": 1})
}

func TestTestingInOtherLanguages(t *testing.T) {
	follow(t, "testing.md", "", "", map[string]int{`"reason":"over_limit"`: 1})
}

func TestBackupAndRestore(t *testing.T) {
	follow(t, "backup.md", "weir &\nsleep\n", "", map[string]int{"Saved": 1, "Restored": 1})
}
