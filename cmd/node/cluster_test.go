//go:build unix

package main

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/policy"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

// The period is so long that nothing refills and no window ends in a test.
const exactPolicies = `
policies:
  token_bucket:   {limits: [{algorithm: token_bucket, limit: 100, per: 3650d}]}
  fixed_window:   {limits: [{algorithm: fixed_window, limit: 100, per: 3650d}]}
  sliding_log:    {limits: [{algorithm: sliding_log, limit: 100, per: 3650d}]}
  sliding_window: {limits: [{algorithm: sliding_window, limit: 100, per: 3650d}]}
`

// door is one way to make a check.
type door func(policy, key string) (allowed bool, err error)

func TestEveryDoorOfAClusterAdmitsExactlyTheLimit(t *testing.T) {
	file, shared := policyFile(t, exactPolicies), secret.Generate()
	servers := proctest.Cluster(t, 3, "--policies", file, "--secret", shared)
	policies, err := policy.Load(file)
	if err != nil {
		t.Fatal(err)
	}
	embedded, err := weir.Start(t.Context(), weir.Config{
		Policies: policies, Name: "embedded", Gossip: "127.0.0.1:0", Join: []string{servers[0].Gossip}, Secret: shared,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := embedded.Shutdown(context.Background()); err != nil {
			t.Error(err)
		}
	}()
	proctest.WaitSettled(4, servers...)

	doors := []door{func(policy, key string) (bool, error) {
		res, err := embedded.Check(t.Context(), weir.Request{Policy: policy, Key: key})
		return res.Allowed, err
	}}
	for _, p := range servers {
		doors = append(doors, httpDoor(p), grpcDoor(t, p))
	}
	for _, name := range policies.Names() {
		// Enough keys that each node is likely to own some.
		for i := range 4 {
			if admitted := race(t, doors, name, fmt.Sprint("key-", i)); admitted != 100 {
				t.Errorf("%s admitted %d for key %d, want 100", name, admitted, i)
			}
		}
	}
}

// race sends 14 checks from each of two callers at each door, and counts those
// admitted. No door can reach the limit without most of the others.
func race(t *testing.T, doors []door, policy, key string) int64 {
	var admitted atomic.Int64
	var callers sync.WaitGroup
	for i := range 2 * len(doors) {
		callers.Go(func() {
			for range 14 {
				if allowed, err := doors[i/2](policy, key); err != nil {
					t.Error(err)
				} else if allowed {
					admitted.Add(1)
				}
			}
		})
	}
	callers.Wait()
	return admitted.Load()
}

func httpDoor(p *proctest.Process) door {
	return func(policy, key string) (bool, error) {
		status, body, err := p.Post("/v1/check", fmt.Sprintf(`{"policy":%q,"key":%q}`, policy, key))
		if err == nil && status != http.StatusOK && status != http.StatusTooManyRequests {
			err = fmt.Errorf("status %d: %s", status, body)
		}
		return status == http.StatusOK, err
	}
}

func grpcDoor(t *testing.T, p *proctest.Process) door {
	conn, err := grpc.NewClient(p.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return func(policy, key string) (bool, error) {
		res, err := weirv1.NewLimiterClient(conn).Check(t.Context(), &weirv1.Request{Policy: policy, Key: key})
		return res.GetAllowed(), err
	}
}
