package server_test

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/weir/weir/internal/app/server"
	"github.com/weir/weir/internal/core/node"
)

// health returns a function that asks for s's health, always on one connection.
func health(t *testing.T, s *server.Server) func() healthpb.HealthCheckResponse_ServingStatus {
	conn, err := grpc.NewClient("passthrough:///"+s.GRPCAddr(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return func() healthpb.HealthCheckResponse_ServingStatus {
		res, err := healthpb.NewHealthClient(conn).Check(t.Context(), &healthpb.HealthCheckRequest{})
		if err != nil {
			t.Fatal(err)
		}
		return res.Status
	}
}

func TestGRPCHealthFailsWhileTheServerDrains(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{Drain: 2 * time.Second})
	status := health(t, s)
	until(t, "health to pass", func() bool { return status() == healthpb.HealthCheckResponse_SERVING })
	go func() { _ = s.Shutdown() }()
	until(t, "health to fail", func() bool { return status() == healthpb.HealthCheckResponse_NOT_SERVING })
	if got := health(t, s)(); got != healthpb.HealthCheckResponse_NOT_SERVING {
		t.Errorf("a new connection got %v", got)
	}
}

func TestIdleGRPCConnectionsMakeWayForOthers(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{Node: node.Config{Memory: 1 << 20}})
	idle := make([]net.Conn, 600)
	for i := range idle {
		conn, err := net.Dial("tcp", s.GRPCAddr())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		idle[i] = conn
		if _, err := io.WriteString(conn, http2.ClientPreface); err != nil {
			t.Fatal(err)
		}
		framer := http2.NewFramer(conn, conn)
		if err := framer.WriteSettings(); err != nil {
			t.Fatal(err)
		}
		if _, err := framer.ReadFrame(); err != nil {
			t.Fatal(err)
		}
	}
	if err := idle[0].SetReadDeadline(time.Now().Add(20 * time.Second)); err != nil {
		t.Fatal(err)
	}
	if _, err := io.Copy(io.Discard, idle[0]); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the oldest connection is still open")
	}
	status := health(t, s)
	until(t, "health to pass", func() bool { return status() == healthpb.HealthCheckResponse_SERVING })
}
