package proctest

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
)

// addresses returns n addresses that stay free across a restart, whatever
// other tests do: all of 127/8 is loopback here, so each process has an IP of
// its own, with ports below the ephemeral range.
func addresses(_ testing.TB, n int) []string {
	ip := fmt.Sprintf("127.%d.%d.%d", 1+rand.N(254), rand.N(256), 1+rand.N(254))
	port := 10_000 + rand.N(20_000)
	addrs := make([]string, n)
	for i := range addrs {
		addrs[i] = fmt.Sprintf("%s:%d", ip, port+i)
	}
	return addrs
}

// attributes ends a process even if its test is killed or times out.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
