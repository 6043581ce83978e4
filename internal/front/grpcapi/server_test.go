package grpcapi

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/test/nodetest"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

const policies = `
policies:
  five: {limits: [{algorithm: sliding_log, limit: 5, per: 1h}]}
  wide: {limits: [{algorithm: sliding_log, limit: 1000000, per: 1h}]}
`

var open = access.Config{Loopback: true}

// A fixture is a server, and a client of it that uses gRPC's standard codec.
type fixture struct {
	*Server
	weirv1.LimiterClient
	addr string
	conn *grpc.ClientConn
}

func start(t testing.TB, tokens access.Config, adjust ...func(*Server)) *fixture {
	return serve(t, nodetest.Start(t, policies), tokens, adjust...)
}

func serve(t testing.TB, n *node.Node, tokens access.Config, adjust ...func(*Server)) *fixture {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	f := &fixture{Server: New(n, access.New(tokens), nil, 0, slog.New(slog.DiscardHandler)), addr: listener.Addr().String()}
	for _, change := range adjust {
		change(f.Server)
	}
	served := make(chan error, 1)
	go func() { served <- f.Serve(listener) }()
	t.Cleanup(func() {
		if err := f.Shutdown(context.Background()); err != nil || <-served != nil {
			t.Errorf("shutting down: %v", err)
		}
	})
	f.conn = dial(t, f.addr)
	f.LimiterClient = weirv1.NewLimiterClient(f.conn)
	return f
}

func dial(t testing.TB, addr string, options ...grpc.DialOption) *grpc.ClientConn {
	conn := must(grpc.NewClient("passthrough:///"+addr, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())...))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func withToken(ctx context.Context, token string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
}

func five(cost ...int64) *weirv1.Request {
	m := &weirv1.Request{Policy: "five", Key: "alice"}
	if len(cost) > 0 {
		m.Cost = &cost[0]
	}
	return m
}

type method func(context.Context, *weirv1.Request, ...grpc.CallOption) (*weirv1.Result, error)

func TestOperations(t *testing.T) {
	f := start(t, open)
	for i, step := range []struct {
		call      method
		req       *weirv1.Request
		allowed   bool
		remaining int64
	}{
		{f.Check, five(), true, 4},
		{f.Check, five(0), true, 4},
		{f.Peek, five(5), false, 4},
		{f.Check, five(2), true, 2},
		{f.Charge, five(0), true, 2},
		{f.Charge, five(4), true, 0},
		{f.Check, five(0), false, 0},
		{f.Refund, five(3), true, 1},
		{f.Reset, five(), true, 5},
	} {
		if res, err := step.call(t.Context(), step.req); err != nil || res.Allowed != step.allowed || res.Remaining != step.remaining || res.Limit != 5 {
			t.Fatalf("step %d: %v, %v", i, res, err)
		}
	}

	refund := five(5)
	refund.AtUnixNs = must(f.Check(t.Context(), five(2))).AtUnixNs
	must(f.Check(t.Context(), five(3)))
	denied := must(f.Check(t.Context(), five()))
	if denied.Reason != weirv1.Reason_REASON_OVER_LIMIT || denied.RetryAfterNs <= 0 || !strings.Contains(denied.Message, "try again in") {
		t.Errorf("denial: %v", denied)
	}
	if res := must(f.Refund(t.Context(), refund)); res.Remaining < 2 {
		t.Errorf("refund of one check: %v", res)
	}

	must(f.Override(t.Context(), &weirv1.OverrideRequest{Policy: "five", Key: "alice", UntilUnixNs: time.Now().Add(time.Hour).UnixNano()}))
	if res := must(f.Check(t.Context(), five())); res.Reason != weirv1.Reason_REASON_BLOCKED {
		t.Errorf("overridden: %v", res)
	}
}

func TestInlineLimitsWithDetail(t *testing.T) {
	res := must(start(t, open).Check(t.Context(), &weirv1.Request{Policy: "own", Key: "k", Detail: true, Limits: []*weirv1.Limit{
		{Name: "rate", Limit: new(int64(1)), Burst: new(int64(3)), Per: "1h"},
		{Name: "plan", Limit: new(int64(9)), Calendar: "year"},
	}}))
	if res.Name != "rate" || res.Remaining != 2 || len(res.Limits) != 2 || res.Limits[1].Remaining != 8 || res.Limits[1].Definition.Calendar != "year" {
		t.Errorf("got %v", res)
	}
}

func TestErrorsNameTheField(t *testing.T) {
	f := start(t, open)
	for _, c := range []struct {
		call method
		req  *weirv1.Request
		code codes.Code
		text string
	}{
		{f.Check, &weirv1.Request{Policy: "six", Key: "k"}, codes.NotFound, "six"},
		{f.Check, &weirv1.Request{Policy: "five"}, codes.InvalidArgument, "key"},
		{f.Check, five(-1), codes.InvalidArgument, "cost"},
		{f.Charge, five(), codes.InvalidArgument, "cost"},
		{f.Refund, five(), codes.InvalidArgument, "cost"},
		{f.Check, &weirv1.Request{Policy: "five", Key: "k", Name: "n"}, codes.InvalidArgument, "name"},
		{f.Check, &weirv1.Request{Policy: "five", Key: "k", AtUnixNs: 1}, codes.InvalidArgument, "at: applies only to a refund"},
		{f.Reset, &weirv1.Request{Policy: "five", Key: "k", Peek: true}, codes.InvalidArgument, "peek"},
		{f.Check, &weirv1.Request{Policy: "own", Key: "k", Limits: []*weirv1.Limit{{Per: "soon"}}}, codes.InvalidArgument, "limits[0]"},
	} {
		_, err := c.call(t.Context(), c.req)
		if s := status.Convert(err); s.Code() != c.code || !strings.Contains(s.Message(), c.text) {
			t.Errorf("%v: got %v, want %v about %s", c.req, err, c.code, c.text)
		}
	}
}

func TestBatch(t *testing.T) {
	f := start(t, open)
	batch := func(atomic bool, checks ...*weirv1.Request) (*weirv1.BatchResponse, error) {
		return f.Batch(t.Context(), &weirv1.BatchRequest{Checks: checks, Atomic: atomic})
	}
	never := &weirv1.Request{Policy: "five", Key: "bob", Cost: new(int64(6))}
	for _, bad := range []*weirv1.Request{{Policy: "five"}, {Policy: "five", Key: "k", Name: "n"}} {
		if _, err := batch(false, five(), bad); status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), "[1]") {
			t.Errorf("an invalid check: %v", err)
		}
	}
	if _, err := batch(false, slices.Repeat([]*weirv1.Request{five()}, 1001)...); status.Code(err) != codes.InvalidArgument {
		t.Errorf("1,001 checks: %v", err)
	}
	if got := must(batch(true, five(), never)); got.Allowed {
		t.Errorf("atomic: %v", got)
	}
	got := must(batch(false, five(), never, five(0)))
	if got.Allowed || got.Results[0].Remaining != 4 || got.Results[1].Reason != weirv1.Reason_REASON_COST_EXCEEDS_LIMIT || !got.Results[2].Allowed {
		t.Errorf("not atomic: %v", got)
	}
	if res := must(f.Peek(t.Context(), five())); res.Remaining != 4 {
		t.Errorf("%d remain, want one check charged in all", res.Remaining)
	}
}

func TestTokens(t *testing.T) {
	f := start(t, access.Config{APIToken: "api", AdminToken: "admin"})
	for token, want := range map[string][2]codes.Code{
		"":      {codes.Unauthenticated, codes.Unauthenticated},
		"wrong": {codes.Unauthenticated, codes.Unauthenticated},
		"api":   {codes.OK, codes.PermissionDenied},
		"admin": {codes.OK, codes.OK},
	} {
		ctx := withToken(t.Context(), token)
		_, check := f.Check(ctx, five())
		_, routing := f.Routing(ctx, &weirv1.RoutingRequest{})
		_, services := listServices(ctx, f.conn)
		_, reset := f.Reset(ctx, five())
		_, override := f.Override(ctx, &weirv1.OverrideRequest{Policy: "five", Key: "k"})
		for i, err := range []error{check, routing, services, reset, override} {
			if status.Code(err) != want[i/3] {
				t.Errorf("token %q, call %d: got %v, want %v", token, i, err, want[i/3])
			}
		}
	}
	if _, err := healthpb.NewHealthClient(f.conn).Check(t.Context(), &healthpb.HealthCheckRequest{}); err != nil {
		t.Errorf("health without a token: %v", err)
	}
}

func listServices(ctx context.Context, conn *grpc.ClientConn) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream := must(reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(ctx))
	_ = stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}) // Recv has the error
	response, err := stream.Recv()
	return response.String(), err
}

func TestReflection(t *testing.T) {
	if services := must(listServices(t.Context(), start(t, open).conn)); !strings.Contains(services, "weir.v1.Limiter") {
		t.Errorf("got %s", services)
	}
}

func TestHealthFollowsReadinessAndAWatchDoesNotHoldUpShutdown(t *testing.T) {
	t.Parallel()
	// The first node's seed takes its packets and says nothing, so it is not
	// ready until the second comes to it.
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	config := node.Config{Name: "a", Gossip: "127.0.0.1:0", Secret: secret.Generate(), Join: []string{silent.Addr().String()}}
	first := nodetest.StartConfig(t, config)
	f := serve(t, first, open)
	watch := must(healthpb.NewHealthClient(f.conn).Watch(t.Context(), &healthpb.HealthCheckRequest{Service: "weir.v1.Limiter"}))
	expect := func(want healthpb.HealthCheckResponse_ServingStatus) {
		t.Helper()
		if got, err := watch.Recv(); got.GetStatus() != want {
			t.Fatalf("got %v, %v, want %v", got, err, want)
		}
	}
	expect(healthpb.HealthCheckResponse_NOT_SERVING)
	if _, err := f.Routing(t.Context(), &weirv1.RoutingRequest{}); status.Code(err) != codes.Unavailable {
		t.Errorf("routing before the node is ready: %v", err)
	}
	config.Name, config.Join = "b", []string{first.Self().Gossip}
	nodetest.StartConfig(t, config)
	expect(healthpb.HealthCheckResponse_SERVING)

	go func() { _ = f.Shutdown(context.Background()) }()
	expect(healthpb.HealthCheckResponse_NOT_SERVING)
	if _, err := watch.Recv(); status.Code(err) != codes.Canceled {
		t.Errorf("the watch ended with %v, want its handler's own end and not a cut connection", err)
	}
}

func TestAPanicFailsOnlyItsCall(t *testing.T) {
	broken := New(nil, access.New(open), nil, 0, slog.New(slog.DiscardHandler)) // any use of its node panics
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = broken.grpc.Serve(listener{l, broken}) }()
	defer broken.grpc.Stop()
	client := weirv1.NewLimiterClient(dial(t, l.Addr().String()))

	if _, err := client.Check(t.Context(), five()); status.Code(err) != codes.Internal {
		t.Errorf("unary: %v", err)
	}
	stream := must(client.Stream(t.Context()))
	replies := exchange(t, stream, one(opCheck, "five", "k"), one(opBatch, "five", "k"), &weirv1.StreamCall{Operation: opPing})
	expectCodes(t, replies, codes.Internal, codes.Internal, codes.OK)
}

func TestAConnectionThatFallsSilentDoesNotOutlastTheContext(t *testing.T) {
	t.Parallel()
	f := start(t, open)
	mute := must(net.Dial("tcp", f.addr))
	defer mute.Close()
	must(mute.Write([]byte("PRI")))
	must(mute.Read(make([]byte, 1))) // the server's preface: it is in the handshake
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := f.Shutdown(ctx); err == nil {
		t.Error("Shutdown reported a clean stop")
	}
}
