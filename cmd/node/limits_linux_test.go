package main

import (
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
)

// after returns a wrapper that runs a shell command, and then becomes the node.
func after(command string) []string { return []string{"sh", "-c", command + ` && exec "$0" "$@"`} }

func TestAFloodKeepsWithinTheLimitOnMemory(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]string{
		"GOMEMLIMIT": "export GOMEMLIMIT=40MiB",
		// The variables make the addresses that threads take the same on every machine.
		"address space": "export MALLOC_ARENA_MAX=1 GOMAXPROCS=2 && ulimit -v 1600000",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := proctest.New(t, "--memory=4GiB", "--data-dir=", "--policies", policyFile(t, `policies: {p: {limits: [{limit: 10, per: 30d}]}}`))
			p.Wrapper = after(limit)
			p.Start()
			p.WaitReady()
			p.WaitLog("lowered --memory from 4.0 GiB")
			p.WaitLog(name)
			sent := 0
			p.Until("the store to fill", func() bool {
				for range 5 {
					checks := make([]string, 1000)
					for i := range checks {
						sent++
						checks[i] = fmt.Sprintf(`{"policy":"p","key":"%01000d"}`, sent)
					}
					post(t, p, "/v1/batch", `{"checks":[`+strings.Join(checks, ",")+`]}`, http.StatusOK)
				}
				status, err := p.Status()
				return err == nil && status.Memory.Evicted > 0
			})
		})
	}
}

func TestIdleCallersLeaveDescriptorsForTheRest(t *testing.T) {
	t.Parallel()
	p := proctest.New(t)
	p.Wrapper = after("ulimit -n 256")
	p.Start()
	p.WaitReady()
	for i := range 400 {
		conn, err := net.Dial("tcp", []string{p.HTTP, p.HTTP, p.GRPC}[i%3])
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
	}
	// A probe comes on a new connection, behind the idle ones.
	probe, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+p.HTTP+"/healthz", nil)
	probe.Close = true
	resp, err := new(http.Transport).RoundTrip(probe)
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()

	post(t, p, "/v1/check", `{"policy":"p","key":"alice","limits":[{"limit":1,"per":"1d"}]}`, http.StatusOK)
	p.Until("a snapshot", func() bool {
		files, _ := filepath.Glob(filepath.Join(p.Dir, "weir-data", "*", "*"))
		return len(files) > 0
	})
	proctest.WaitSettled(2, p, proctest.Start(t, "--join", p.Gossip))
	if status, err := p.Status(); err != nil || status.SnapshotError != "" || strings.Contains(p.Logs(), "too many open files") {
		t.Errorf("descriptors ran out: %+v, %v", status, err)
	}
}

func TestANodeWithNoInotifyInstancePolls(t *testing.T) {
	t.Parallel()
	// The limit is that of a new user namespace, so no other process feels it.
	wrapper := append([]string{"unshare", "--user", "--map-root-user"}, after("echo 0 > /proc/sys/user/max_inotify_instances")...)
	if out, err := exec.Command(wrapper[0], append(wrapper[1:], "true")...).CombinedOutput(); err != nil {
		t.Skipf("no user namespace: %v: %s", err, out)
	}
	file := policyFile(t, `policies: {old: {limits: [{limit: 1, per: 1s}]}}`)
	p := proctest.New(t, "--policies", file)
	p.Wrapper = wrapper
	p.Start()
	p.WaitReady()
	p.WaitLog("may take 2 s to be seen")
	write(t, file, `policies: {newer: {limits: [{limit: 1, per: 1s}]}}`)
	p.Until("the new policy", func() bool {
		status, _, _ := p.Post("/v1/peek", `{"policy":"newer","key":"alice"}`)
		return status == http.StatusOK
	})
}
