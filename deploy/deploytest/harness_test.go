//go:build unix

package deploytest

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/testkit"
)

func TestMain(m *testing.M) { proctest.Main(m) }

// credentials are by the names of their files.
var credentials = map[string]string{"secret": secret.Generate(), "api-token": secret.Generate(), "admin-token": secret.Generate()}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("..", path))
	must(t, err)
	return string(data)
}

// folder returns a new one that holds the files.
func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

// captures returns what the pattern's group matches, line by line.
func captures(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

// tool runs a program, and returns all that it printed.
func tool(t *testing.T, env []string, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testkit.Tool(t, name), args...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
	return string(out)
}

// run starts p as another program than Weir.
func run(t *testing.T, p *proctest.Process, name string, args ...string) {
	t.Helper()
	p.Binary, p.Args = testkit.Tool(t, name), args
	p.Start()
}

// processes returns n that have not started, and their gossip addresses.
func processes(t *testing.T, n int) (all []*proctest.Process, seeds []string) {
	for range n {
		p := proctest.New(t)
		all, seeds = append(all, p), append(seeds, p.Gossip)
	}
	return all, seeds
}

// unmoved finds an address or a path that is still the manifest's. The ports of
// tests have five digits.
var unmoved = regexp.MustCompile(`:\d{4}\b|=/etc/|=/data|\$`)

// start runs p with a manifest's arguments and environment, after the moves:
// pairs of an address, DNS name or path, and what takes its place here.
func start(t *testing.T, p *proctest.Process, args, env []string, moves ...string) {
	t.Helper()
	mover := strings.NewReplacer(moves...)
	move := func(settings []string) (moved []string) {
		for _, s := range settings {
			if s = mover.Replace(s); unmoved.MatchString(s) {
				t.Fatalf("the test does not know where to move %q", s)
			}
			moved = append(moved, s)
		}
		return moved
	}
	p.Args, p.Env = move(args), move(env)
	p.Start()
}

// ownPorts moves the ports that a container binds on all of its addresses.
func ownPorts(p *proctest.Process) []string {
	return []string{"=:7070", "=" + p.HTTP, "=:7071", "=" + p.GRPC, "=:7072", "=" + p.Gossip}
}

func expect(t *testing.T, p *proctest.Process, token, path string, want int) {
	t.Helper()
	p.Token = credentials[token]
	if status, body, err := p.Post(path, `{"policy":"default","key":"a","cost":60}`); status != want {
		t.Errorf("%s with the token %q: got %d %s %v, want %d", path, token, status, body, err, want)
	}
}

// exercise checks that the nodes form one guarded cluster, and that each stops
// cleanly and leaves a snapshot in its folder.
func exercise(t *testing.T, nodes []*proctest.Process, dataDirs []string) {
	t.Helper()
	for _, p := range nodes {
		p.Token = credentials["api-token"]
		// On loopback a node would start without one.
		if !slices.ContainsFunc(slices.Concat(p.Args, p.Env), regexp.MustCompile(`^(--secret-file|WEIR_SECRET)=.`).MatchString) {
			t.Error("a node has no secret")
		}
	}
	proctest.WaitSettled(len(nodes), nodes...)
	expect(t, nodes[0], "none", "/v1/check", http.StatusUnauthorized)
	expect(t, nodes[0], "api-token", "/v1/check", http.StatusOK)
	expect(t, nodes[1], "api-token", "/v1/check", http.StatusTooManyRequests)
	expect(t, nodes[2], "api-token", "/v1/reset", http.StatusForbidden)
	expect(t, nodes[2], "admin-token", "/v1/reset", http.StatusOK)
	for _, p := range nodes {
		p.Signal(syscall.SIGTERM)
	}
	for i, p := range nodes {
		code := p.Wait()
		if files, _ := filepath.Glob(filepath.Join(dataDirs[i], "*", "*")); code != 0 || len(files) == 0 {
			t.Errorf("exit code %d, and the data folder has %v", code, files)
		}
	}
}

func probe(t *testing.T, p *proctest.Process, path string) {
	t.Helper()
	p.Token = ""
	p.Until(path+" with no token", func() bool {
		status, _, _ := p.Get(path)
		return status == http.StatusOK
	})
}
