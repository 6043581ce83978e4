package middleware_test

import (
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/middleware"
)

func serve(t *testing.T, m *middleware.Middleware) grpc_health_v1.HealthClient {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(m.Unary), grpc.StreamInterceptor(m.Stream))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go server.Serve(l) //nolint:errcheck // The calls would fail.
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient("passthrough:///"+l.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return grpc_health_v1.NewHealthClient(conn)
}

func TestInterceptors(t *testing.T) {
	n := nodetest.Start(t, policies)
	client := serve(t, middleware.ByRoutes(n, n.Policies))
	ctx := metadata.AppendToOutgoingContext(t.Context(), "x-api-key", "alice")
	unary := func() (header metadata.MD, err error) {
		_, err = client.Check(ctx, &grpc_health_v1.HealthCheckRequest{}, grpc.Header(&header))
		return header, err
	}
	stream := func() (metadata.MD, error) {
		watch, err := client.Watch(ctx, &grpc_health_v1.HealthCheckRequest{})
		if err != nil {
			return nil, err
		}
		header, _ := watch.Header()
		_, err = watch.Recv()
		return header, err
	}
	for i, call := range []func() (metadata.MD, error){unary, stream, unary, stream} {
		header, err := call()
		if !slices.Equal(header["x-ratelimit-limit"], []string{"2"}) || (err == nil) != (i < 2) {
			t.Fatalf("call %d: %v, %v", i, header, err)
		}
		if err != nil {
			expectRetryInfo(t, status.Convert(err))
		}
	}
}

func expectRetryInfo(t *testing.T, s *status.Status) {
	t.Helper()
	if s.Code() != codes.ResourceExhausted || !strings.Contains(s.Message(), "2 per hour") || len(s.Details()) != 1 {
		t.Fatalf("got %v with %v", s, s.Details())
	}
	if wait := s.Details()[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration(); wait <= 0 || wait > 30*time.Minute {
		t.Errorf("retry after %v", wait)
	}
}

func TestInterceptorsKnowTheCallerAndFailClosed(t *testing.T) {
	n := nodetest.Start(t, policies)
	code := func(policy string) codes.Code {
		_, err := serve(t, middleware.ByKey(n, policy, nil)).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
		return status.Code(err)
	}
	if known, unknown := code("api"), code("none"); known != codes.OK || unknown != codes.Internal {
		t.Errorf("got %v, and %v for an unknown policy", known, unknown)
	}
	if res, err := n.Check(t.Context(), api.Request{Policy: "api", Key: "127.0.0.1", Peek: true}); err != nil || res.Remaining != 1 {
		t.Errorf("the caller's address was not charged: %+v, %v", res, err)
	}
	if err := n.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := code("api"); got != codes.Unavailable {
		t.Errorf("after shutdown: %v", got)
	}
}
