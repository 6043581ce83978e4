// Package grpcapi serves a node as weir.v1.Limiter, with health and reflection.
// On the same port it takes the plain connections of Go clients.
package grpcapi

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/tap"

	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/front/connlimit"
	"github.com/weir/weir/internal/rpc/codec"
	"github.com/weir/weir/internal/rpc/wire"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

const (
	// drainTime is how long a shutdown lets clients close their streams.
	drainTime = time.Second
	// stopTime is how long it waits in all. It bounds a connection's handshake
	// too, since gRPC cannot stop during one.
	stopTime = 3 * time.Second
	// maxStreams bounds the calls in flight on one connection.
	maxStreams = 1024
	// workers is the number of goroutines kept for unary calls, which spares
	// each call the growth of a new stack. More calls than that still run.
	workers = 64
	// minRoom is the least memory for each of arrivals, batches and the backlog:
	// eight of the largest messages.
	minRoom = 32 << 20
)

var errPanic = errors.New("internal error; the node's log has the details")

// Server is the gRPC API of one node.
type Server struct {
	node   *node.Node
	guard  *access.Guard
	logger *slog.Logger
	grpc   *grpc.Server
	health *health.Server
	guests []Guest

	// These bound the memory of calls before, while and after they run.
	arrivals *arrivals
	running  connlimit.Running
	backlog  *connlimit.Backlog

	plainConns sync.WaitGroup

	// A shutdown first tells streams to drain, then ends those that remain, and at
	// last cuts off the connections that remain.
	draining, ending, stopped context.Context
	drain, end, stop          context.CancelFunc
}

// New returns a Server, which speaks TLS unless tlsConfig is nil. The room for
// calls grows with memory, the node's budget. The inner interceptors see each
// unary call that has the token.
func New(n *node.Node, guard *access.Guard, tlsConfig *tls.Config, memory int64, logger *slog.Logger, inner ...grpc.UnaryServerInterceptor) *Server {
	s := &Server{node: n, guard: guard, logger: logger, health: health.NewServer()}
	room := max(minRoom, memory/8)
	s.arrivals, s.running, s.backlog = newArrivals(maxArriving, room, arrivalTime), connlimit.NewRunning(room), connlimit.NewBacklog(room)
	s.draining, s.drain = context.WithCancel(context.Background())
	s.ending, s.end = context.WithCancel(context.Background())
	s.stopped, s.stop = context.WithCancel(context.Background())
	security := insecure.NewCredentials()
	if tlsConfig != nil {
		security = credentials.NewTLS(tlsConfig)
	}
	s.grpc = grpc.NewServer(
		grpc.Creds(sorter{security, s}),
		grpc.ForceServerCodecV2(codec.Proto),
		grpc.InTapHandle(s.admit),
		grpc.UnaryInterceptor(s.aroundUnary),
		grpc.ChainUnaryInterceptor(inner...),
		grpc.StreamInterceptor(s.aroundStream),
		grpc.MaxRecvMsgSize(wire.MaxMessageBytes),
		grpc.MaxHeaderListSize(64<<10),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.NumStreamWorkers(workers),
		grpc.ConnectionTimeout(stopTime),
		// Fixed windows bound what a client can have in transit, and spare the
		// pings with which gRPC would size them.
		grpc.StaticStreamWindowSize(wire.WindowBytes),
		grpc.StaticConnWindowSize(wire.WindowBytes),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 20 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	)
	weirv1.RegisterLimiterServer(s.grpc, &limiter{Server: s})
	healthpb.RegisterHealthServer(s.grpc, s.health)
	reflection.Register(s.grpc)
	return s
}

// Serve accepts connections until Shutdown, and then returns nil.
func (s *Server) Serve(l net.Listener) error {
	if s.ready() {
		s.setHealth(healthpb.HealthCheckResponse_SERVING)
	} else {
		s.setHealth(healthpb.HealthCheckResponse_NOT_SERVING)
		go s.awaitReady()
	}
	if err := s.grpc.Serve(listener{l, s}); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

func (s *Server) ready() bool {
	select {
	case <-s.node.Ready():
		return s.draining.Err() == nil
	default:
		return false
	}
}

func (s *Server) awaitReady() {
	select {
	case <-s.node.Ready():
		s.setHealth(healthpb.HealthCheckResponse_SERVING) // ignored after Drain
	case <-s.draining.Done():
	}
}

func (s *Server) setHealth(status healthpb.HealthCheckResponse_ServingStatus) {
	s.health.SetServingStatus("", status)
	for service := range s.grpc.GetServiceInfo() {
		s.health.SetServingStatus(service, status)
	}
	for _, g := range s.guests {
		s.health.SetServingStatus(g.HealthName(), status)
	}
}

// Drain makes health checks fail. Everything else is still served.
func (s *Server) Drain() { s.health.Shutdown() }

// Shutdown tells clients to go elsewhere, and answers every call that it has
// accepted. A client that does not take its answers is cut off after 3 seconds,
// or when ctx ends, which is the only error. Shut the node down afterwards.
func (s *Server) Shutdown(ctx context.Context) error {
	s.Drain()
	s.drain()
	defer s.end()
	defer time.AfterFunc(drainTime, s.end).Stop()
	defer s.stop()
	defer time.AfterFunc(stopTime, s.stop).Stop()
	context.AfterFunc(s.stopped, s.grpc.Stop)
	closed := make(chan struct{})
	go func() {
		s.grpc.GracefulStop() // this outlasts every handshake, so no plain connection comes later
		s.plainConns.Wait()
		close(closed)
	}()
	select {
	case <-closed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// admit checks the API token as a call's headers arrive, so that nothing from a
// stranger is ever decoded. Health needs no token.
func (s *Server) admit(ctx context.Context, info *tap.Info) (context.Context, error) {
	if !strings.HasPrefix(info.FullMethodName, "/grpc.health.v1.Health/") {
		if err := s.guard.API(bearer(info.Header["authorization"])); err != nil {
			s.refused(info.FullMethodName)
			return ctx, wire.StatusError(err)
		}
	}
	if info.FullMethodName == weirv1.Limiter_Stream_FullMethodName {
		return ctx, nil // it may wait for its first call
	}
	return s.arrivals.expect(ctx), nil
}

func token(ctx context.Context) string {
	return bearer(metadata.ValueFromIncomingContext(ctx, "authorization"))
}

func bearer(authorization []string) string {
	if len(authorization) == 0 {
		return ""
	}
	return access.Bearer(authorization[0])
}

func (s *Server) aroundUnary(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (_ any, err error) {
	defer s.rescue(func() { err = wire.StatusError(errPanic) })
	s.arrivals.arrived(ctx)
	c := connOf(ctx)
	c.Received()
	res, err := handle(ctx, req)
	return &codec.Metered{Message: res, Meter: c}, err
}

// aroundStream also ends a stream's context during a shutdown: a health watch
// would otherwise hold the server open.
func (s *Server) aroundStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
	defer s.rescue(func() { err = wire.StatusError(errPanic) })
	c := connOf(stream.Context())
	defer c.Opened()()
	stream = &countedStream{stream, c}
	if info.FullMethod == weirv1.Limiter_Stream_FullMethodName {
		return handle(service, stream) // it must finish its calls, and ends itself
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(s.ending, cancel)()
	return handle(service, &mortalStream{stream, ctx, s.arrivals})
}

type mortalStream struct {
	grpc.ServerStream
	ctx      context.Context
	arrivals *arrivals
}

func (m *mortalStream) RecvMsg(message any) error {
	defer m.arrivals.arrived(m.ctx)
	return m.ServerStream.RecvMsg(message)
}

func (m *mortalStream) Context() context.Context { return m.ctx }

// rescue, when deferred, logs a panic and calls fail. gRPC would let the panic
// end the process.
func (s *Server) rescue(fail func()) {
	if value := recover(); value != nil {
		s.logger.Error("panic in a gRPC call", "panic", value, "stack", string(debug.Stack()))
		fail()
	}
}
