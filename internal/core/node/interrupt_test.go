package node_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/rpc/wire"
	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/internal/test/simnet"
)

// The other node hears everything and answers nothing. So each operation is
// applied, there or here, and then waits for the holder's or the backup's word.
func TestAnOperationThatIsCutShortHasAnUnknownOutcome(t *testing.T) {
	for _, cause := range []error{api.ErrClosed, context.Canceled} {
		t.Run(cause.Error(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				t.Cleanup(func() { time.Sleep(5 * time.Second) }) // memberlist's last probes
				network := simnet.New(1)
				n := nodetest.ClusterIn(t, 2, twoPolicies, func(i int, c *node.Config, env *node.Environment) {
					ip := fmt.Sprint("127.0.0.", i+1)
					c.Gossip, c.Secret, *env = ip+":7072", "", node.Environment{Host: network.Host(ip), Partitions: 32}
				})[0]
				const keys = 16
				for key := range keys {
					do(t, n, algo.Check, api.Request{Policy: "api", Key: fmt.Sprint(key)})
				}
				network.Cut("127.0.0.2", "127.0.0.1")
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				failures := make(chan error, keys)
				for key := range keys {
					go func() {
						_, err := n.Do(ctx, []algo.Op{algo.Refund, algo.Reset}[key%2], &api.Request{Policy: "api", Key: fmt.Sprint(key), Cost: 1})
						failures <- err
					}()
				}
				synctest.Wait()
				if errors.Is(cause, context.Canceled) {
					cancel()
				} else {
					ended, end := context.WithCancel(t.Context())
					end()
					_ = n.Shutdown(ended) // the cleanup checks its error
				}
				for range keys {
					// A shutdown may also let one stand, having no backup left to wait for.
					err := <-failures
					if err == nil && errors.Is(cause, api.ErrClosed) {
						continue
					}
					for _, err := range []error{err, wire.Error(wire.Status(err))} {
						if !errors.Is(err, api.ErrUnknownOutcome) || errors.Is(err, api.ErrClosed) || errors.Is(err, api.ErrUnavailable) {
							t.Errorf("got %v", err)
						}
					}
					if errors.Is(cause, context.Canceled) && !errors.Is(err, cause) {
						t.Errorf("%v does not give its cause", err)
					}
				}
			})
		})
	}
}
