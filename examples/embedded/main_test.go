package main

import (
	"context"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/rpc/secret"
)

type replica struct {
	node *weir.Node
	url  string
	stop func()
}

func startReplica(t *testing.T, key string, join ...string) replica {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	node, err := start(t.Context(), weir.Config{Gossip: "127.0.0.1:0", Join: join, Secret: key})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- serve(ctx, listener, node) }()
	stop := sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return replica{node, "http://" + listener.Addr().String(), stop}
}

func (r replica) expect(t *testing.T, requests, status int) {
	t.Helper()
	for range requests {
		resp, err := http.Get(r.url)
		if err != nil {
			t.Fatal(err)
		}
		if resp.Body.Close(); resp.StatusCode != status {
			t.Fatalf("got %d, want %d", resp.StatusCode, status)
		}
	}
}

func TestOneLimitOutlivesEachReplica(t *testing.T) {
	key := secret.Generate()
	old := startReplica(t, key)
	old.expect(t, 4, http.StatusOK)
	young := startReplica(t, key, old.node.GossipAddr())
	young.expect(t, 3, http.StatusOK)
	for s := old.node.Status(); !s.Settled || len(s.Members) != 2; s = old.node.Status() {
		time.Sleep(5 * time.Millisecond)
	}
	old.stop()
	young.expect(t, 3, http.StatusOK)
	young.expect(t, 1, http.StatusTooManyRequests)
}
