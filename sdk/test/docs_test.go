package test

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/testkit"
)

var (
	sample = regexp.MustCompile("(?ms)^```(js|python)\n(.*?)^```$")
	// cliSample gives the arguments of redis-cli, and its output.
	cliSample = regexp.MustCompile(`\$ redis-cli -p 7379 ([^#\n]*).*\n(.*)`)
)

func TestTheSamplesInTheDocsRun(t *testing.T) {
	addr := newCluster(t, 1, "policies: {default: {limits: [{limit: 60, per: 1m}]}}").start()[0].RESP
	host, port, _ := net.SplitHostPort(addr)
	lines := cliSample.FindAllStringSubmatch(string(must(os.ReadFile("../../README.md"))), -1)
	if len(lines) == 0 {
		t.Error("README.md has no sample of redis-cli")
	}
	for _, m := range lines {
		args := append([]string{"-h", host, "-p", port}, strings.Fields(m[1])...)
		if out := output(t, exec.Command(testkit.Tool(t, "redis-cli"), args...)); out != m[2] {
			t.Errorf("redis-cli %s printed %q, want %q", m[1], out, m[2])
		}
	}
	for _, page := range []string{"README.md", "docs/node.md", "docs/python.md"} {
		samples := sample.FindAllStringSubmatch(string(must(os.ReadFile("../../"+page))), -1)
		if len(samples) == 0 {
			t.Errorf("%s has no samples", page)
		}
		for _, m := range samples {
			program := strings.ReplaceAll(m[2], "127.0.0.1:7379", addr)
			cmd := python.command(t, "-c", program)
			if m[1] == "js" {
				cmd = node.command(t, "--input-type=module", "-e", program)
			}
			// Those that only set up an application print nothing.
			if out := output(t, cmd); !regexp.MustCompile(`^(5\d left)?$`).MatchString(out) {
				t.Errorf("%s: a sample printed %q:\n%s", page, out, program)
			}
		}
	}
}
