package server_test

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/app/server"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/test/nodetest"
)

// Neither a shutdown nor a failed start may leave a goroutine behind.
func TestMain(m *testing.M) { nodetest.Main(m) }

const anyPort = "127.0.0.1:0"

func start(t *testing.T, c server.Config) *server.Server {
	t.Helper()
	c.HTTP, c.GRPC = anyPort, anyPort
	s, err := server.Start(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Shutdown(); err != nil {
			t.Error(err)
		}
	})
	<-s.Node().Ready()
	return s
}

// replace changes a file in one step, as a secret store does.
func replace(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path+".new", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path+".new", path); err != nil {
		t.Fatal(err)
	}
	return path
}

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for ", what)
		}
	}
}

// call returns the status of a request on a new connection, or 0 if it fails.
func call(transport *http.Transport, method, url, token string) int {
	defer transport.CloseIdleConnections()
	req, _ := http.NewRequest(method, url, strings.NewReader(`{"policy":"default","key":"alice"}`))
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

func post(s *server.Server, operation, token string) int {
	return call(&http.Transport{}, http.MethodPost, "http://"+s.HTTPAddr()+"/v1/"+operation, token)
}

func TestAFailedStartUndoesItself(t *testing.T) {
	taken, err := net.Listen("tcp", anyPort)
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	spare := start(t, server.Config{})
	free := spare.HTTPAddr()
	if err := spare.Shutdown(); err != nil {
		t.Fatal(err)
	}
	token := server.Credential{File: replace(t, filepath.Join(t.TempDir(), "token"), "watched")}

	// Each start binds the free address, which the one before must have let go.
	for _, test := range []struct {
		config server.Config
		want   string
	}{
		{server.Config{GRPC: taken.Addr().String()}, "give --grpc another address"},
		{server.Config{Node: node.Config{Gossip: taken.Addr().String(), Peer: anyPort}}, taken.Addr().String()},
		{server.Config{GRPC: taken.Addr().String()}, "give --grpc another address"},
	} {
		test.config.HTTP, test.config.APIToken = free, token
		if _, err := server.Start(test.config); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestTokensRotate(t *testing.T) {
	dir := t.TempDir()
	api, admin := replace(t, filepath.Join(dir, "api"), "\uFEFFold\r\n"), replace(t, filepath.Join(dir, "admin"), "root\n")
	s := start(t, server.Config{APIToken: server.Credential{File: api}, AdminToken: server.Credential{File: admin}})

	replace(t, api, "old\nnew\n")
	until(t, "the new token", func() bool {
		if status := post(s, "peek", "old"); status != http.StatusOK {
			t.Fatalf("the old token got %d", status)
		}
		return post(s, "peek", "new") == http.StatusOK
	})
	replace(t, api, "new\n")
	replace(t, admin, "new-root\n")
	until(t, "the old token to end", func() bool { return post(s, "peek", "old") == http.StatusUnauthorized })
	until(t, "the new admin token", func() bool { return post(s, "reset", "new-root") == http.StatusOK })

	replace(t, api, "")
	s.Reload()
	if without, with := post(s, "peek", ""), post(s, "peek", "new"); without != http.StatusUnauthorized || with != http.StatusOK {
		t.Errorf("after an empty file: %d without a token, %d with", without, with)
	}
}

func TestTheSecretRotates(t *testing.T) {
	file, next := replace(t, filepath.Join(t.TempDir(), "secret"), secret.Generate()), secret.Generate()
	first := start(t, server.Config{Node: node.Config{Name: "a", Gossip: anyPort}, Secret: server.Credential{File: file}})
	replace(t, file, next+"\n")
	first.Reload()
	start(t, server.Config{
		Node:   node.Config{Name: "b", Gossip: anyPort, Join: []string{first.Node().Self().Gossip}},
		Secret: server.Credential{Value: next},
	})
	until(t, "a node with only the new secret to join", func() bool {
		status := first.Node().Status()
		return len(status.Members) == 2 && status.Settled
	})
}

func TestReadinessFailsBeforeChecksDo(t *testing.T) {
	s := start(t, server.Config{Drain: 2 * time.Second})
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- s.Run(ctx) }()
	cancel()
	until(t, "/readyz to fail", func() bool {
		return call(&http.Transport{}, http.MethodGet, "http://"+s.HTTPAddr()+"/readyz", "") == http.StatusServiceUnavailable
	})
	if status := post(s, "check", ""); status != http.StatusOK {
		t.Errorf("a check while draining got %d", status)
	}
	if err := <-ended; err != nil || post(s, "check", "") != 0 {
		t.Errorf("it still serves after Run returned %v", err)
	}
}

func TestEitherAPICanBeOff(t *testing.T) {
	s, err := server.Start(server.Config{})
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Shutdown(); err != nil || s.HTTPAddr() != "" || s.GRPCAddr() != "" {
		t.Errorf("HTTP %q, gRPC %q: %v", s.HTTPAddr(), s.GRPCAddr(), err)
	}
}
