// Package httpapi serves a node over HTTP and JSON.
package httpapi

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/front/connlimit"
	"github.com/weir/weir/internal/front/gate"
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

// The pauses in a shutdown, before and after the listener closes.
const (
	lull   = 50 * time.Millisecond
	linger = 500 * time.Millisecond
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
	// dismissing has each answer tell its caller to close the connection.
	dismissing atomic.Bool
	conns      *connlimit.Table
	// stopListening closes the listeners, by ending listening.
	listening     context.Context
	stopListening context.CancelFunc

	envoyAuth http.Handler
	warnings  gate.ProxyWarnings
}

// New returns a Server that is ready to Serve.
func New(c Config) *Server {
	s := withoutPaths(c)
	s.route()
	return s
}

// withoutPaths returns a Server with no paths.
func withoutPaths(c Config) *Server {
	s := &Server{
		config: c,
		node:   c.Node,
		mux:    http.NewServeMux(),
		bodies: newBodies(max(16<<20, c.Memory/8), patience),
		conns:  connlimit.New(2048 + int(c.Memory/(64<<10))),
	}
	s.http = &http.Server{
		Handler:           http.HandlerFunc(s.dispatch),
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnState:         s.conns.Track,
		ErrorLog:          slog.NewLogLogger(c.Logger.Handler(), slog.LevelWarn),
	}
	s.listening, s.stopListening = context.WithCancel(context.Background())
	return s
}

func (s *Server) dispatch(w http.ResponseWriter, r *http.Request) {
	if s.dismissing.Load() {
		w.Header().Set("Connection", "close")
	}
	// ServeMux would redirect a visitor's path that has // or .. in it.
	if strings.HasPrefix(r.RequestURI, envoyPrefix) {
		r.Pattern = envoyPrefix + "/"
		s.envoyAuth.ServeHTTP(w, r)
		return
	}
	s.mux.ServeHTTP(w, r)
}

// Serve answers on l until Shutdown, and then returns nil. It speaks HTTP/1.1
// only, so the bound on connections is also one on requests in flight.
func (s *Server) Serve(l net.Listener) error {
	bare := l
	defer context.AfterFunc(s.listening, func() { bare.Close() })()
	if s.config.TLS != nil {
		l = tls.NewListener(l, s.config.TLS)
	}
	if err := s.http.Serve(l); s.listening.Err() == nil {
		return err
	}
	return nil
}

// Drain makes /readyz fail, and has each answer tell its caller to close the
// connection. Everything is still served. Closing a connection from this side
// would lose any request that is on its way.
func (s *Server) Drain() {
	s.draining.Store(true)
	s.dismissing.Store(true)
}

// Shutdown stops listening and lets the requests in flight finish. When ctx
// ends it cuts off the rest.
func (s *Server) Shutdown(ctx context.Context) {
	s.draining.Store(true)
	// Closing a listener resets the connections in its queue. So first let the
	// callers that keep coming back here keep a connection, and the queue run dry.
	s.dismissing.Store(false)
	pause(ctx, lull)
	s.stopListening()
	// net/http's Shutdown drops a request that it has not yet read, so each
	// connection gets time to make one more, and be dismissed with the answer.
	s.dismissing.Store(true)
	for end := time.Now().Add(linger); ctx.Err() == nil && time.Now().Before(end); {
		if pause(ctx, 5*time.Millisecond); s.conns.Len() == 0 {
			break
		}
	}
	if s.http.Shutdown(ctx) != nil {
		s.http.Close()
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
