package server_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/app/server"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/test/nodetest"
)

var restarts = flag.Int("restarts", 1, "how many times TestRollingRestarts restarts all three servers")

// The callers know nothing of /readyz. Each stays with its server until a new
// connection is refused, which is the one error after which a POST is safe to
// send elsewhere.
func TestRollingRestarts(t *testing.T) {
	var servers [3]atomic.Pointer[server.Server]
	key := secret.Generate()
	launch := func(i int) {
		c := node.Config{Name: fmt.Sprint("n", i), Gossip: anyPort, Secret: key}
		if seed := servers[(i+2)%3].Load(); seed != nil {
			c.Join = []string{seed.Node().Self().Gossip}
		}
		servers[i].Store(start(t, server.Config{Node: c, Drain: 100 * time.Millisecond}))
	}
	for i := range servers {
		launch(i)
	}

	var done atomic.Bool
	var answered atomic.Int64
	var callers sync.WaitGroup
	for caller := range 9 {
		callers.Go(func() {
			transport := &http.Transport{}
			defer transport.CloseIdleConnections()
			for at := caller; !done.Load(); time.Sleep(time.Duration(caller) * time.Millisecond) {
				switch err := check(transport, servers[at%3].Load()); {
				case errors.Is(err, syscall.ECONNREFUSED):
					at++
				case err != nil:
					t.Error(err)
				default:
					answered.Add(1)
				}
			}
		})
	}
	defer callers.Wait()
	defer done.Store(true)
	for i := range 3 * *restarts {
		nodetest.Settle(t, servers[0].Load().Node(), servers[1].Load().Node(), servers[2].Load().Node())
		before := answered.Load()
		if err := servers[i%3].Load().Shutdown(); err != nil || answered.Load() == before {
			t.Fatalf("%d checks were answered during a shutdown: %v", answered.Load()-before, err)
		}
		launch(i % 3)
	}
	t.Logf("%d checks were answered", answered.Load())
}

func check(transport *http.Transport, s *server.Server) error {
	req, _ := http.NewRequest(http.MethodPost, "http://"+s.HTTPAddr()+"/v1/check", strings.NewReader(`{"policy":"default","key":"alice"}`))
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusTooManyRequests {
		return fmt.Errorf("%s: %s", resp.Status, body)
	}
	return err
}
