//go:build linux

package faults

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/test/proctest"
)

const insideVariable = "FAULTS_INSIDE_NAMESPACE"

// isolate runs the test again in network and mount namespaces of its own, where
// nothing that it sets up can reach or outlast it. It reports whether this is
// that second run.
func isolate(t *testing.T) bool {
	if os.Getenv(insideVariable) != "" {
		shell(t, "mkdir -p /run/netns && mount -t tmpfs none /run/netns")
		return true
	}
	if os.Geteuid() != 0 && os.Getenv("WEIR_TEST_REQUIRE_TOOLS") == "" {
		t.Skip("needs root")
	}
	again := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-faults")
	again.Env = append(os.Environ(), insideVariable+"=1")
	again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	out, err := again.CombinedOutput()
	if t.Logf("\n%s", out); err != nil {
		t.Fatal(err)
	}
	return false
}

func shell(t *testing.T, script string) {
	t.Helper()
	if out, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// startHosts starts three nodes, each in a namespace on one bridge.
func startHosts(t *testing.T, args ...string) (all []*proctest.Process) {
	shell(t, "ip link set lo up; ip link add hub type bridge; ip addr add 10.77.0.254/24 dev hub; ip link set hub up")
	for i := 1; i <= 3; i++ {
		shell(t, strings.ReplaceAll(`ip netns add hostN
			ip link add portN type veth peer name eth0 netns hostN
			ip link set portN master hub up
			ip -n hostN addr add 10.77.0.N/24 dev eth0
			ip -n hostN link set eth0 up
			ip -n hostN link set lo up`, "N", fmt.Sprint(i)))
		p, ip := proctest.New(t, append(args, "--no-auth", "--join=10.77.0.1")...), fmt.Sprint("10.77.0.", i)
		p.HTTP, p.GRPC, p.Gossip, p.Peer = ip+":7070", ip+":7071", ip+":7072", ip+":7073"
		p.Wrapper = []string{"ip", "netns", "exec", fmt.Sprint("host", i)}
		p.Start()
		all = append(all, p)
	}
	proctest.WaitSettled(3, all...)
	return all
}

// spend makes some checks of each of a range of keys, and requires each to be
// admitted a given number of times.
func spend(t *testing.T, what string, through []*proctest.Process, firstKey, checks, want int) {
	t.Helper()
	for key := firstKey; key < firstKey+25; key++ {
		for _, policy := range algorithms {
			admitted := 0
			for i := range checks {
				a, err := ask(through[i%len(through)], usage{policy, key})
				if err != nil {
					t.Fatal(err)
				}
				if a.Allowed {
					admitted++
				}
			}
			if admitted != want {
				t.Errorf("%s: %s admitted %d for key %d, want %d", what, policy, admitted, key, want)
			}
		}
	}
}

func TestSplitHealsByItself(t *testing.T) {
	const held = 60 * time.Second
	const before, both, uneven = 0, 100, 200 // ranges of keys
	flag := hourly(t)
	if !isolate(t) {
		return
	}
	all := startHosts(t, flag, "--secret="+secret.Generate())
	most, least := all[:2], all[2:]
	spend(t, "before the split", all, before, limit, limit)

	shell(t, `ip netns exec host3 nft -f - <<-END
		table ip split {
			chain in { type filter hook prerouting priority 0; ip saddr { 10.77.0.1, 10.77.0.2 } drop; }
			chain out { type filter hook postrouting priority 0; ip daddr { 10.77.0.1, 10.77.0.2 } drop; }
		}
	END`)
	heal := time.After(held)
	proctest.WaitSettled(2, most...)
	proctest.WaitSettled(1, least...)
	spend(t, "on the larger side, used up before", most, before, 2, 0)
	spend(t, "on the larger side", most, both, limit+2, limit)
	spend(t, "on the smaller side", least, both, limit+2, limit)
	spend(t, "on the larger side", most, uneven, 3, 3)
	spend(t, "on the smaller side", least, uneven, 5, 5)
	<-heal

	shell(t, "ip netns exec host3 nft delete table ip split")
	began := time.Now()
	proctest.WaitSettled(3, all...)
	took := time.Since(began).Round(time.Millisecond)
	if t.Logf("settled %v after the network healed", took); took > 10*time.Second {
		t.Error("that is more than 10 s")
	}
	spend(t, "afterwards, used up before", all, before, 3, 0)
	spend(t, "afterwards, used up on both sides", all, both, 3, 0)
	spend(t, "afterwards, with 3 and 5 added up", all, uneven, limit, limit-8)
}
