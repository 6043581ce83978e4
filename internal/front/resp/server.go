// Package resp serves a node over the Redis protocol, RESP2 and RESP3, for Redis
// clients and for the packages in sdk. docs/redis.md describes the commands.
package resp

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/front/connlimit"
	"github.com/weir/weir/internal/front/gate"
)

const (
	// handshakeTime bounds a TLS handshake.
	handshakeTime = 3 * time.Second
	// lingerTime is how long a client has to close a connection that we have ended.
	lingerTime = time.Second
	// acceptPause is the wait after a failed accept, as for want of descriptors.
	acceptPause = 50 * time.Millisecond
	// minRoom is the least memory for each of batches and the backlog: eight of the
	// largest commands.
	minRoom = 8 * maxCommandBytes
)

// Server is the Redis protocol of one node.
type Server struct {
	node   *node.Node
	guard  *access.Guard
	tls    *tls.Config // nil for none
	logger *slog.Logger

	running connlimit.Running
	backlog *connlimit.Backlog
	proxies gate.ProxyWarnings

	// A shutdown first drains the connections, and then cuts off those that remain.
	draining, stopped context.Context
	drain, stop       context.CancelFunc
}

// New returns a Server, which speaks TLS unless tlsConfig is nil. The room for
// commands grows with memory, the node's budget.
func New(n *node.Node, guard *access.Guard, tlsConfig *tls.Config, memory int64, logger *slog.Logger) *Server {
	room := max(minRoom, memory/8)
	s := &Server{node: n, guard: guard, tls: tlsConfig, logger: logger, running: connlimit.NewRunning(room), backlog: connlimit.NewBacklog(room)}
	s.draining, s.drain = context.WithCancel(context.Background())
	s.stopped, s.stop = context.WithCancel(context.Background())
	return s
}

// Serve accepts connections until Shutdown, and returns nil once they have ended.
func (s *Server) Serve(l net.Listener) error {
	var conns sync.WaitGroup
	context.AfterFunc(s.draining, func() { l.Close() })
	for {
		conn, err := l.Accept()
		switch {
		case err == nil:
			conns.Go(func() { s.serveConn(conn) })
		case s.draining.Err() != nil:
			conns.Wait()
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			time.Sleep(acceptPause)
		}
	}
}

// Shutdown begins to end every connection, each after its last answer. A command
// that gets no answer was not applied, so a client can safely send it elsewhere.
// Connections that outlast ctx are cut off. Wait for Serve before stopping the node.
func (s *Server) Shutdown(ctx context.Context) {
	s.drain()
	context.AfterFunc(ctx, s.stop)
}

func (s *Server) serveConn(accepted net.Conn) {
	counted := s.backlog.Add(accepted)
	// Closing the raw connection skips TLS's goodbye, which could block.
	defer counted.Close()
	defer context.AfterFunc(s.stopped, func() { counted.Close() })()
	defer counted.Opened()()

	// To close with input unread would reset the connection, and could lose the last
	// answers. So only our half is closed, and the input is discarded for a while.
	end := sync.OnceFunc(func() {
		_ = connlimit.CloseWrite(accepted) // a broken connection fails its read too
		_ = accepted.SetReadDeadline(time.Now().Add(lingerTime))
	})
	if conn, err := s.secure(counted); err == nil {
		newSession(s, conn, counted).serve(func() {
			if secured, ok := conn.(*tls.Conn); ok {
				_ = secured.CloseWrite()
			}
			end()
		})
	}
	end()
	_, _ = io.Copy(io.Discard, accepted)
}

func (s *Server) secure(conn net.Conn) (net.Conn, error) {
	if s.tls == nil {
		return conn, nil
	}
	ctx, cancel := context.WithTimeout(s.draining, handshakeTime)
	defer cancel()
	secured := tls.Server(conn, s.tls)
	err := secured.HandshakeContext(ctx)
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		_, _ = conn.Write(appendError(nil, errors.New("this port speaks TLS; turn it on in the client")))
	}
	return secured, err
}
