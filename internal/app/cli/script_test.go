package cli

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/weir/weir/internal/app/server"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/policy"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"weir": func() { os.Exit(Run(os.Args[1:], os.Stdout, os.Stderr)) }})
}

// TestScripts runs testdata/*.txtar. A script with a file cluster.yaml gets three
// servers with those policies, at $WEIR_SERVER, $NODE1 and $NODE2.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			if !fileExists(filepath.Join(env.WorkDir, "cluster.yaml")) {
				return nil
			}
			return startCluster(env)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "send": send, "reload": reload},
	})
}

func startCluster(env *testscript.Env) error {
	config := server.Config{
		HTTP: freePort, PolicyFile: filepath.Join(env.WorkDir, "cluster.yaml"),
		APIToken: server.Credential{Value: "user"}, AdminToken: server.Credential{Value: "root"},
		Node: node.Config{Gossip: freePort, Secret: secret.Generate()},
	}
	if domain := filepath.Join(env.WorkDir, "envoy.yaml"); fileExists(domain) {
		config.EnvoyConfig = domain
	}
	var nodes []*node.Node
	for i, variable := range []string{"WEIR_SERVER", "NODE1", "NODE2"} {
		config.Node.Name = fmt.Sprint("n", i)
		s, err := server.Start(config)
		if err != nil {
			return err
		}
		env.Defer(func() { _ = s.Shutdown() })
		env.Setenv(variable, s.HTTPAddr())
		nodes = append(nodes, s.Node())
		config.Node.Join = []string{nodes[0].Self().Gossip}
	}
	env.Setenv("WEIR_ADMIN_TOKEN", "root")
	env.Values["nodes"] = nodes
	nodetest.Settle(env.T().(testing.TB), nodes...)
	return nil
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// exits runs a program and checks its exit code: exits CODE PROGRAM ARGS...
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d", code)
	}
}

// send posts to the second node, as a program or a proxy would: send COUNT PATH BODY [HEADER VALUE]...
func send(ts *testscript.TestScript, _ bool, args []string) {
	count, err := strconv.Atoi(args[0])
	ts.Check(err)
	for range count {
		req, err := http.NewRequest(http.MethodPost, "http://"+ts.Getenv("NODE1")+args[1], strings.NewReader(args[2]))
		ts.Check(err)
		req.Header.Set("Authorization", "Bearer user")
		for i := 3; i < len(args); i += 2 {
			req.Header.Set(args[i], args[i+1])
		}
		res, err := http.DefaultClient.Do(req)
		ts.Check(err)
		res.Body.Close()
		if res.StatusCode != http.StatusOK && res.StatusCode != http.StatusTooManyRequests {
			ts.Fatalf("status %d", res.StatusCode)
		}
	}
}

// reload gives the first node alone the policies in a file.
func reload(ts *testscript.TestScript, _ bool, args []string) {
	set, err := policy.Load(ts.MkAbs(args[0]))
	ts.Check(err)
	ts.Value("nodes").([]*node.Node)[0].SetPolicies(set)
}

func TestDevPrintsItsDashboardAndStops(t *testing.T) {
	code, out, stderr := run("dev", "--http", freePort, "--for", "200ms")
	if code != 0 || !strings.Contains(out, "dev-3") || !strings.Contains(out, "Dashboard: http://127.0.0.1:") {
		t.Errorf("exit code %d, %q, %q", code, out, stderr)
	}
}
