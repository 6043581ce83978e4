package test

import (
	"bytes"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
)

const apiToken, adminToken = "api-token", "admin-token"

var withTokens = []string{"--api-token=" + apiToken, "--admin-token=" + adminToken}

type cluster []*proctest.Process

// newCluster returns nodes that are yet to be started.
func newCluster(t *testing.T, size int, policies string, args ...string) cluster {
	c, file := make(cluster, size), write(t, "policies.yaml", policies)
	for i := range c {
		c[i] = proctest.New(t, args...)
		c[i].Token = apiToken
	}
	seeds := strings.Join(c.addrs(func(p *proctest.Process) string { return p.Gossip }), ",")
	for _, p := range c {
		p.Args = append(p.Args, "--policies="+file, "--resp="+p.RESP, "--join="+seeds, "--drain=0s")
	}
	return c
}

func (c cluster) start() cluster {
	for _, p := range c {
		p.Start()
	}
	proctest.WaitSettled(len(c), c...)
	return c
}

func (c cluster) addrs(port func(*proctest.Process) string) (addrs []string) {
	for _, p := range c {
		addrs = append(addrs, port(p))
	}
	return addrs
}

func respPort(p *proctest.Process) string { return p.RESP }
func grpcPort(p *proctest.Process) string { return p.GRPC }

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func listen(t *testing.T) net.Listener {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { l.Close() })
	return l
}

// lossyProxy passes connections on to a node. Once, it passes on a request that has
// the marker, and breaks the connection in place of the answer.
func lossyProxy(t *testing.T, to, marker string) string {
	l := listen(t)
	var lost atomic.Bool
	go func() {
		for client, err := l.Accept(); err == nil; client, err = l.Accept() {
			node := must(net.Dial("tcp", to))
			var doomed atomic.Bool
			go pass(node, client, func(request []byte) bool {
				if bytes.Contains(request, []byte(marker)) && !lost.Swap(true) {
					doomed.Store(true)
				}
				return true
			})
			go pass(client, node, func([]byte) bool { return !doomed.Load() })
		}
	}()
	t.Cleanup(func() {
		if !lost.Load() {
			t.Error("the proxy lost no answer")
		}
	})
	return l.Addr().String()
}

func pass(to io.WriteCloser, from io.Reader, keep func([]byte) bool) {
	defer to.Close()
	for buf := make([]byte, 64<<10); ; {
		n, err := from.Read(buf)
		if err != nil || !keep(buf[:n]) {
			return
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}
