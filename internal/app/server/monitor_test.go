package server_test

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/weir/weir/internal/app/server"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/rpc/secret"
)

func monitor(s *server.Server, path string) int {
	return call(&http.Transport{}, http.MethodGet, "http://"+s.MonitorAddr()+path, "")
}

func TestTheMonitorServesOnlyProbesAndMetricsWithNoCertificate(t *testing.T) {
	dir, own := t.TempDir(), newIdentity(t)
	cert := replace(t, filepath.Join(dir, "cert"), own.cert)
	s := start(t, server.Config{Monitor: anyPort, TLS: server.TLSFiles{Cert: cert, Key: replace(t, filepath.Join(dir, "key"), own.key), ClientCA: cert}})
	for _, path := range []string{"/healthz", "/readyz", "/settledz", "/metrics"} {
		until(t, path, func() bool { return monitor(s, path) == http.StatusOK })
	}
	for _, path := range []string{"/", "/v1/status", "/v1/top", "/v1/check", "/v1/auth", "/v1/auth/envoy/"} {
		if status := monitor(s, path); status != http.StatusNotFound {
			t.Errorf("%s: got %d", path, status)
		}
	}
}

// A rollout of a wrong secret must stop at its first node.
func TestANodeThatCannotJoinIsReadyButNotSettled(t *testing.T) {
	t.Parallel()
	first := start(t, server.Config{Node: node.Config{Name: "a", Gossip: anyPort, Secret: secret.Generate()}})
	s := start(t, server.Config{Monitor: anyPort, Node: node.Config{
		Name: "b", Gossip: anyPort, Secret: secret.Generate(), Join: []string{first.Node().Self().Gossip},
	}})
	until(t, "the node to hold every partition", func() bool { return s.Node().Status().Settled })
	if ready, settled := monitor(s, "/readyz"), monitor(s, "/settledz"); ready != http.StatusOK || settled != http.StatusServiceUnavailable {
		t.Errorf("/readyz gives %d, and /settledz %d", ready, settled)
	}
}
