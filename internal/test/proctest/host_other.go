//go:build unix && !linux

package proctest

import (
	"net"
	"syscall"
	"testing"
)

// addresses returns n addresses that were free a moment ago. Only 127.0.0.1 is
// sure to be loopback here.
func addresses(t testing.TB, n int) []string {
	addrs := make([]string, n)
	for i := range addrs {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		addrs[i] = l.Addr().String()
	}
	return addrs
}

func attributes() *syscall.SysProcAttr { return nil }
