package test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/testkit"
)

// outside is a folder outside the checkout. The packages are packed and installed
// there as a user would, and the programs that use them run there.
var outside string

func TestMain(m *testing.M) {
	outside = must(os.MkdirTemp("", "weir-sdk"))
	defer os.RemoveAll(outside)
	proctest.Main(m)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A language has its package installed by a script, which gets the outside folder as $0.
type language struct {
	tool    string
	install func() error
}

func script(text string) func() error {
	return sync.OnceValue(func() error {
		cmd := exec.Command("sh", "-ec", text, outside)
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("installing: %w\n%s", err, out)
		}
		return nil
	})
}

var (
	// The frameworks are found one folder up, in the checkout's node_modules.
	node = language{"node", script(`
		cd ../node
		[ -d node_modules ] || npm ci
		mkdir "$0/node"
		ln -s "$PWD/node_modules" "$0"
		npm pack --pack-destination "$0"
		npx tsc
		cp build/test/*.js "$0/node"
		cd "$0/node"
		echo '{"type": "module"}' >package.json
		npm install --offline --no-audit ../weir-*.tgz`)}

	python = language{"python", script(`
		cp -r ../python "$0/source"
		cd "$0"
		python -m pip wheel --no-index --no-build-isolation ./source
		python -m pip install --no-index --target python weir-*.whl
		cp source/tests/*.py python`)}
)

// command returns one that runs the language's tool where its package is installed.
func (l language) command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	tool := testkit.Tool(t, l.tool)
	if err := l.install(); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(tool, args...)
	cmd.Dir, cmd.Env = filepath.Join(outside, l.tool), os.Environ()
	return cmd
}

// output runs a command to its end.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out))
}

// A program runs until its test ends.
type program struct {
	in  io.Writer
	out *bufio.Scanner
}

func launch(t *testing.T, cmd *exec.Cmd) program {
	t.Helper()
	var log bytes.Buffer
	p := program{must(cmd.StdinPipe()), bufio.NewScanner(must(cmd.StdoutPipe()))}
	cmd.Stderr, cmd.SysProcAttr = &log, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // with its workers
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("output of %s:\n%.6000s", cmd, &log)
		}
	})
	return p
}
