// Package httpapi serves a node over HTTP and JSON.
package httpapi

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/front/connlimit"
	"github.com/weir/weir/internal/front/forwardauth"
)

// What a client may take of the server's time and memory.
const (
	headerTimeout = 10 * time.Second
	readTimeout   = 30 * time.Second
	writeTimeout  = time.Minute
	// What is left of those two while other requests wait for memory.
	patience = 2 * time.Second
	// Longer than a client pool keeps an idle connection (90 s in Go),
	// so that the client closes first and loses no request to the race.
	idleTimeout = 5 * time.Minute
	// Forward-auth carries a visitor's cookies.
	maxHeaderBytes = 64 << 10
)

// Config says what to serve, and to whom.
type Config struct {
	Node  *node.Node
	Guard *access.Guard
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// Loopback says that the server listens on loopback only, so that a request
	// under another host's name can only come from DNS rebinding.
	Loopback bool
	// IETFHeaders adds the RateLimit and RateLimit-Policy fields to answers.
	IETFHeaders bool
	// Memory is the node's budget. The bounds on connections and on bodies in
	// flight grow with it.
	Memory int64
	Logger *slog.Logger
}

// Server is a node's HTTP API.
type Server struct {
	config   Config
	node     *node.Node
	mux      *http.ServeMux
	patterns []string
	origins  http.CrossOriginProtection
	bodies   *bodies
	http     *http.Server
	draining atomic.Bool
	auth     *forwardauth.Service
}

// New returns a Server that is ready to Serve.
func New(c Config) *Server {
	s := &Server{
		config: c,
		node:   c.Node,
		mux:    http.NewServeMux(),
		bodies: newBodies(max(16<<20, c.Memory/8), patience),
	}
	s.http = &http.Server{
		Handler:           s.mux,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnState:         connlimit.New(2048 + int(c.Memory/(64<<10))).Track,
		ErrorLog:          slog.NewLogLogger(c.Logger.Handler(), slog.LevelWarn),
	}
	s.route()
	return s
}

// Serve answers on l until Shutdown, and then returns nil. It speaks HTTP/1.1
// only, so the bound on connections is also one on requests in flight.
func (s *Server) Serve(l net.Listener) error {
	if s.config.TLS != nil {
		l = tls.NewListener(l, s.config.TLS)
	}
	if err := s.http.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Drain makes /readyz fail. Everything else is still served.
func (s *Server) Drain() { s.draining.Store(true) }

// Shutdown stops listening and lets the requests in flight finish. When ctx
// ends it cuts off the rest.
func (s *Server) Shutdown(ctx context.Context) {
	s.Drain()
	if s.http.Shutdown(ctx) != nil {
		s.http.Close()
	}
}
