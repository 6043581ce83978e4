package resp

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/test/nodetest"
)

func TestMain(m *testing.M) { nodetest.Main(m) }

const policies = `
policies:
  five:
    limits: [{algorithm: sliding_log, limit: 5, per: 1h}]
    tiers: {pro: {default: {limit: 50}}}
  many:
    limits: [{algorithm: sliding_window, limit: 1000000000, per: 1000h}]
  model:
    limits:
      - {name: tokens, unit: tokens, algorithm: sliding_log, limit: 1000, per: 1h}
      - {name: streams, algorithm: concurrency, limit: 1, lease: 30s}
  paced:
    limits: [{limit: 1, per: 10s}]
exempt:
  - {match: /healthz}
routes:
  - match: /api/
    checks: [{policy: five, key: "header:X-API-Key"}]
`

type fixture struct {
	*Server
	addr string
	// shutdown returns once every connection has ended.
	shutdown func()
}

func newServer(n *node.Node, tokens access.Config, tlsConfig *tls.Config) *Server {
	return New(n, access.New(tokens), tlsConfig, 0, slog.New(slog.DiscardHandler))
}

func start(t *testing.T) fixture {
	return listen(t, newServer(nodetest.Start(t, policies), access.Config{Loopback: true}, nil))
}

func listen(t *testing.T, s *Server) fixture {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	served := make(chan error, 1)
	go func() { served <- s.Serve(l) }()
	shutdown := sync.OnceFunc(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		s.Shutdown(ctx)
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(shutdown)
	return fixture{s, l.Addr().String(), shutdown}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// client speaks just enough RESP to show answers as text.
type client struct {
	net.Conn
	t  *testing.T
	in *bufio.Reader
}

func (f fixture) dial(t *testing.T) *client { return newClient(t, must(net.Dial("tcp", f.addr))) }

func newClient(t *testing.T, conn net.Conn) *client {
	t.Cleanup(func() { conn.Close() })
	return &client{conn, t, bufio.NewReader(conn)}
}

func encode(words ...string) string {
	b := appendArray(nil, len(words))
	for _, word := range words {
		b = appendString(b, word)
	}
	return string(b)
}

func (c *client) send(raw string) {
	c.t.Helper()
	if _, err := io.WriteString(c, raw); err != nil {
		c.t.Fatal(err)
	}
}

// read returns an answer, such as "[1 5 4]" or "-ERR text", or "EOF" at a clean end.
func (c *client) read() string {
	_ = c.SetReadDeadline(time.Now().Add(30 * time.Second))
	line, err := c.in.ReadString('\n')
	if err != nil {
		return line + err.Error()
	}
	text := strings.TrimSuffix(line[1:], "\r\n")
	n, _ := strconv.Atoi(text)
	switch line[0] {
	case '-':
		return "-" + text
	case '$':
		bulk := make([]byte, n+2)
		must(io.ReadFull(c.in, bulk))
		return string(bulk[:n])
	case '%':
		return fmt.Sprint("map", c.readAll(2*n))
	case '*':
		return fmt.Sprint(c.readAll(n))
	}
	return text
}

func (c *client) readAll(n int) []string {
	answers := make([]string, n)
	for i := range answers {
		answers[i] = c.read()
	}
	return answers
}

// expect reads an answer. In want, "..." stands for any text.
func (c *client) expect(want string) string {
	c.t.Helper()
	got := c.read()
	if !regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(want), `\.\.\.`, ".*") + "$").MatchString(got) {
		c.t.Errorf("got  %.400q\nwant %q", got, want)
	}
	return got
}

// ask sends the words of a line as one command, and expects an answer.
func (c *client) ask(line, want string) string {
	c.t.Helper()
	c.send(encode(strings.Fields(line)...))
	return c.expect(want)
}
