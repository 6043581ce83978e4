// Package server runs a whole Weir server: a node, its APIs, and
// the files that configure them. It touches no process-wide state, so one
// process can run several.
package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/front/connlimit"
	"github.com/weir/weir/internal/front/envoy"
	"github.com/weir/weir/internal/front/grpcapi"
	"github.com/weir/weir/internal/front/httpapi"
	"github.com/weir/weir/internal/front/resp"
	"github.com/weir/weir/internal/rpc/socket"
)

// With the command's default Drain, these end a server within 10 s. The node
// gets its time whatever the API took, since it has usage to hand over.
const (
	finishTimeout = 2 * time.Second
	nodeTimeout   = 7 * time.Second
)

// Server is a running server.
type Server struct {
	config       Config
	log          *slog.Logger
	guard        *access.Guard
	certificates certificates
	domains      envoy.Domains
	sources      []source
	stopWatching context.CancelFunc

	// loading is held through the start and through each reload, so that an
	// older file never overwrites a newer one.
	loading sync.Mutex
	node    *node.Node

	http                                     *httpapi.Server
	grpc                                     *grpcapi.Server
	resp                                     *resp.Server
	httpListener, grpcListener, respListener net.Listener // nil where that API is off
	serving                                  sync.WaitGroup
	failed                                   chan error

	monitor         *httpapi.Server
	monitorListener net.Listener // nil if it is off

	// Shutdown's work, done once.
	shutdown func() error
}

// Start starts a server, which may not be ready yet. If it fails, it leaves
// nothing running or bound.
func Start(c Config) (*Server, error) {
	addrs, err := c.check()
	if err != nil {
		return nil, err
	}
	c.Node.Logger = cmp.Or(c.Node.Logger, slog.New(slog.DiscardHandler))
	c.Node.Secret = cmp.Or(c.Secret.Value, c.Node.Secret)
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{
		config:       c,
		log:          c.Node.Logger,
		guard:        access.New(access.Config{APIToken: c.APIToken.Value, AdminToken: c.AdminToken.Value, Loopback: addrs.loopback()}),
		certificates: certificates{files: c.TLS},
		stopWatching: cancel,
		failed:       make(chan error, 4),
	}
	s.sources = s.sourcesOf(&c)
	s.shutdown = sync.OnceValue(s.stop)
	if err := s.open(ctx, addrs); err != nil {
		cancel()
		for _, l := range []net.Listener{s.httpListener, s.grpcListener, s.respListener, s.monitorListener} {
			if l != nil {
				l.Close()
			}
		}
		return nil, err
	}
	s.serve(addrs)
	return s, nil
}

// open does all that can fail. The node comes last, so that a server that
// cannot start never joins the cluster.
func (s *Server) open(ctx context.Context, addrs addresses) (err error) {
	s.loading.Lock()
	defer s.loading.Unlock()
	for _, src := range s.sources {
		if err := s.follow(ctx, src); err != nil {
			return err
		}
	}
	if s.httpListener, err = listen("--http", addrs.http); err != nil {
		return err
	}
	if s.grpcListener, err = listen("--grpc", addrs.grpc); err != nil {
		return err
	}
	if s.respListener, err = listen("--resp", addrs.resp); err != nil {
		return err
	}
	if s.monitorListener, err = listen("--monitor", addrs.monitor); err != nil {
		return err
	}
	if s.node, err = node.StartIn(node.Environment{API: s.GRPCAddr()}, s.config.Node); err == nil {
		s.node.TrackInline(s.domains.Policies())
	}
	return err
}

func listen(flag string, addr *net.TCPAddr) (net.Listener, error) {
	if addr == nil {
		return nil, nil
	}
	l, err := socket.Listen(addr.String())
	if err != nil {
		return nil, fmt.Errorf("%w; give %s another address", err, flag)
	}
	return l, nil
}

func (s *Server) serve(addrs addresses) {
	s.http = httpapi.New(httpapi.Config{
		Node:        s.node,
		Guard:       s.guard,
		TLS:         s.certificates.config(),
		Loopback:    onLoopback(addrs.http),
		IETFHeaders: s.config.IETFHeaders,
		Memory:      s.config.Node.Memory,
		Logger:      s.log,
	})
	var interceptors []grpc.UnaryServerInterceptor
	if tracer := s.config.Tracer; tracer != nil {
		s.http.Wrap(tracer.HTTP)
		interceptors = append(interceptors, tracer.GRPC)
	}
	s.grpc = grpcapi.New(s.node, s.guard, s.certificates.config(), s.config.Node.Memory, s.log, interceptors...)
	if s.config.EnvoyConfig != "" {
		service := envoy.New(s.node, &s.domains, s.config.Envoy, s.log)
		s.grpc.Add(service)
		s.http.Handle("POST /json", httpapi.API, service)
		s.http.Handle("GET /healthcheck", httpapi.Unguarded, s.http.Readiness())
	}
	s.monitor = s.http.Monitor(onLoopback(addrs.monitor))
	s.serveOn(s.monitorListener, s.monitor.Serve)
	s.serveOn(s.httpListener, s.http.Serve)
	s.serveOn(s.grpcListener, func(l net.Listener) error { return s.grpc.Serve(s.bounded(l)) })
	s.resp = resp.New(s.node, s.guard, s.certificates.config(), s.config.Node.Memory, s.log)
	s.serveOn(s.respListener, func(l net.Listener) error { return s.resp.Serve(s.bounded(l)) })
}

// bounded limits the connections of l. An idle one takes up to 64 KiB, so they grow
// to a quarter of the budget.
func (s *Server) bounded(l net.Listener) net.Listener {
	return connlimit.New(512 + int(s.config.Node.Memory/(256<<10))).Listener(l)
}

func (s *Server) serveOn(l net.Listener, serve func(net.Listener) error) {
	if l == nil {
		return
	}
	s.serving.Go(func() {
		if err := serve(l); err != nil {
			s.failed <- fmt.Errorf("serving on %s: %w", l.Addr(), err)
		}
	})
}

// Node returns the server's node.
func (s *Server) Node() *node.Node { return s.node }

// HTTPAddr returns the HTTP API's address as bound, or "" if it is off.
func (s *Server) HTTPAddr() string { return addrOf(s.httpListener) }

// GRPCAddr returns the gRPC API's address as bound, or "" if it is off.
func (s *Server) GRPCAddr() string { return addrOf(s.grpcListener) }

// RESPAddr returns the Redis protocol's address as bound, or "" if it is off.
func (s *Server) RESPAddr() string { return addrOf(s.respListener) }

// MonitorAddr returns the address of probes and metrics as bound, or "" if it is off.
func (s *Server) MonitorAddr() string { return addrOf(s.monitorListener) }

func addrOf(l net.Listener) string {
	if l == nil {
		return ""
	}
	return l.Addr().String()
}

// Run waits until ctx ends, the cluster refuses the node or a listener fails.
// It then shuts the server down, and returns what went wrong, if anything.
func (s *Server) Run(ctx context.Context) error {
	var cause error
	select {
	case <-ctx.Done():
	case cause = <-s.node.Refused():
	case cause = <-s.failed:
	}
	return cmp.Or(cause, s.Shutdown())
}

// Shutdown fails /readyz and gRPC health, lets the requests in flight finish,
// and then has the node hand over its usage and leave. It may be called more
// than once.
func (s *Server) Shutdown() error { return s.shutdown() }

func (s *Server) stop() error {
	s.log.Info("shutting down")
	s.stopWatching()
	s.http.Drain()
	s.grpc.Drain()
	time.Sleep(s.config.Drain)
	s.node.EndWaits()

	finish, cancel := context.WithTimeout(context.Background(), finishTimeout)
	defer cancel()
	s.serving.Go(func() { s.http.Shutdown(finish) })
	s.serving.Go(func() { s.monitor.Shutdown(finish) })
	s.serving.Go(func() { s.resp.Shutdown(finish) })
	if s.grpc.Shutdown(finish) != nil {
		s.log.Warn("cut off gRPC calls that did not finish in time")
	}
	s.serving.Wait()

	if tracer := s.config.Tracer; tracer != nil {
		s.serving.Go(tracer.Shutdown) // while the node leaves, so that it adds no time
		defer s.serving.Wait()
	}
	leave, cancel := context.WithTimeout(context.Background(), nodeTimeout)
	defer cancel()
	return s.node.Shutdown(leave)
}
