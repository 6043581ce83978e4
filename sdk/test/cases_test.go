package test

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/testkit"
)

// object is a value of cases.yaml, or of a driver's JSON.
type object = map[string]any

type testCase struct {
	Name, Except string
	Client       struct {
		Addrs     []string
		Token     *string
		TLS       bool
		TimeoutMs int    `yaml:"timeout_ms"`
		OnFailure string `yaml:"on_failure"`
	}
	Steps []object
}

// settings are the arguments of a driver's operation "connect".
type settings struct {
	Addrs     []string `json:"addrs"`
	Token     string   `json:"token"`
	CA        string   `json:"ca,omitempty"`
	TimeoutMs int      `json:"timeout_ms"`
	OnFailure string   `json:"on_failure"`
}

// A driver runs an operation on its client. Its arguments and result are JSON in the
// words of cases.yaml, and an error is {"error": code, "message": text}.
type driver func(op string, args []byte) []byte

// overPipes is a driver in another process, which takes and gives a line at a time.
func overPipes(t *testing.T, cmd *exec.Cmd) driver {
	p := launch(t, cmd)
	return func(op string, args []byte) []byte {
		fmt.Fprintf(p.in, "[%q,%s]\n", op, args)
		if !p.out.Scan() {
			return []byte(`{"error": "the driver has ended"}`)
		}
		return p.out.Bytes()
	}
}

var drivers = map[string]func(*testing.T) driver{
	"go":      goDriver,
	"node":    func(t *testing.T) driver { return overPipes(t, node.command(t, "driver.js")) },
	"python":  func(t *testing.T) driver { return overPipes(t, python.command(t, "driver.py", "sync")) },
	"asyncio": func(t *testing.T) driver { return overPipes(t, python.command(t, "driver.py", "asyncio")) },
}

// world is what the cases' clients can be pointed at.
type world struct {
	nodes, secure cluster
	ca            string
}

func TestCases(t *testing.T) {
	var file struct {
		Policies string
		Cases    []testCase
	}
	must(0, yaml.Unmarshal(must(os.ReadFile("cases.yaml")), &file))
	w := newWorld(t, file.Policies)
	for name, start := range drivers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run, port := start(t), respPort
			if name == "go" {
				port = grpcPort
			}
			for i, c := range file.Cases {
				if key := fmt.Sprint(name, "-key-", i); c.Except != name {
					t.Run(c.Name, func(t *testing.T) {
						run("connect", must(json.Marshal(w.settings(t, &c, port, key))))
						runSteps(t, run, c.Steps, key)
					})
				}
			}
		})
	}
}

func newWorld(t *testing.T, policies string) *world {
	secure := newCluster(t, 1, policies, withTokens...)
	host, _, _ := net.SplitHostPort(secure[0].RESP)
	cert, key := testkit.Certificate(t, host)
	secure[0].Args = append(secure[0].Args, "--tls-cert="+write(t, "cert.pem", cert), "--tls-key="+write(t, "key.pem", key))
	secure[0].Client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: pool(cert)}}}
	return &world{newCluster(t, 3, policies, withTokens...).start(), secure.start(), cert}
}

func (w *world) settings(t *testing.T, c *testCase, port func(*proctest.Process) string, key string) settings {
	s := settings{Token: apiToken, TimeoutMs: cmp.Or(c.Client.TimeoutMs, 30_000), OnFailure: cmp.Or(c.Client.OnFailure, "allow")}
	if c.Client.Token != nil {
		s.Token = *c.Client.Token
	}
	if c.Client.TLS {
		s.CA = w.ca
	}
	if c.Client.Addrs == nil {
		s.Addrs = w.nodes.addrs(port)
	}
	for _, name := range c.Client.Addrs {
		s.Addrs = append(s.Addrs, map[string]func() []string{
			"nodes":  func() []string { return w.nodes.addrs(port) },
			"tls":    func() []string { return w.secure.addrs(port) },
			"dead":   func() []string { return []string{proctest.New(t).RESP} },
			"silent": func() []string { return []string{listen(t).Addr().String()} },
			"lossy":  func() []string { return []string{lossyProxy(t, port(w.nodes[0]), key)} },
			"http":   func() []string { return []string{w.nodes[0].HTTP} },
			"grpc":   func() []string { return []string{w.nodes[0].GRPC} },
			"redis":  func() []string { return []string{startRedis(t)} },
		}[name]()...)
	}
	return s
}

func startRedis(t *testing.T) string {
	addr := proctest.New(t).RESP
	host, port, _ := net.SplitHostPort(addr)
	log := launch(t, exec.Command(testkit.Tool(t, "redis-server"), "--bind", host, "--port", port, "--save", "", "--protected-mode", "no", "--dir", t.TempDir())).out
	for log.Scan() && !strings.Contains(log.Text(), "Ready to accept") { //nolint:revive // The scan is the wait.
	}
	return addr
}

func runSteps(t *testing.T, run driver, steps []object, key string) {
	// The largest command has 4 MiB.
	known := map[string]string{"key": key, "huge": strings.Repeat("x", 5<<20)}
	for i, step := range steps {
		for op, args := range step {
			if op == "want" || op == "error" {
				continue
			}
			text := os.Expand(string(must(json.Marshal(args))), func(name string) string { return known[name] })
			var got, want object
			raw := run(op, []byte(text))
			must(0, json.Unmarshal(raw, &got))
			must(0, json.Unmarshal(must(json.Marshal(step["want"])), &want))
			if got["error"] != step["error"] || !matches(got, want) {
				t.Errorf("step %d, %s:\ngot  %.600s\nwant %v, error %v", i+1, op, raw, step["want"], step["error"])
			}
			for _, name := range []string{"at", "ticket"} {
				if value, _ := got[name].(string); value != "" {
					known[name] = value
				}
			}
		}
	}
}

// matches reports whether got has all that is in want.
func matches(got, want any) bool {
	switch want := want.(type) {
	case object:
		fields, _ := got.(object)
		for name := range want {
			if !matches(fields[name], want[name]) {
				return false
			}
		}
		return true
	case []any:
		if n, ok := got.(float64); ok {
			return want[0].(float64) <= n && n <= want[1].(float64)
		}
		items, _ := got.([]any)
		for i := range want {
			if len(items) != len(want) || !matches(items[i], want[i]) {
				return false
			}
		}
		return true
	}
	return got == want
}
