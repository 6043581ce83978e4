package client

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"testing"
	"time"

	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/rpc/plain"
)

// startGRPCProxy starts a proxy that speaks only HTTP/2.
func startGRPCProxy(t *testing.T, backend string) (addr string) {
	var h2c http.Protocols
	h2c.SetUnencryptedHTTP2(true)
	transport, quiet := &http.Transport{Protocols: &h2c}, log.New(io.Discard, "", 0)
	server := &http.Server{Protocols: &h2c, ErrorLog: quiet, Handler: &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", backend },
		Transport: transport, FlushInterval: -1, ErrorLog: quiet,
	}}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Close()
		transport.CloseIdleConnections()
	})
	return listener.Addr().String()
}

// plainLinks counts those of c's links that are plain connections.
func plainLinks(c *Client) (count int) {
	for _, l := range c.nodes.table.Load().links {
		if _, ok := l.frames.(*plain.Conn); ok {
			count++
		}
	}
	return count
}

func TestARollingRestartBehindGRPCProxiesIsInvisible(t *testing.T) {
	t.Parallel()
	var proxies []string
	cl := (&cluster{front: func(addr string) string {
		proxies = append(proxies, startGRPCProxy(t, addr))
		return proxies[len(proxies)-1]
	}}).start(t, 2)
	c := connect(t, Config{Addrs: proxies[:1], Timeout: patient})
	awaitDirect(t, c, cl)
	if plainLinks(c) != 0 {
		t.Fatal("the client went round the proxies")
	}
	restartUnderTraffic(t, c, cl)
}

func TestTokensBehindAGRPCProxy(t *testing.T) {
	t.Parallel()
	m := (&cluster{tokens: access.Config{APIToken: "api"}}).start(t, 1).members[0]
	c := connect(t, Config{Addrs: []string{startGRPCProxy(t, m.addr)}, Token: "wrong", Timeout: patient})
	if _, err := c.Check(t.Context(), five(1)); !errors.Is(err, ErrUnauthenticated) {
		t.Errorf("got %v", err)
	}
	must(0, c.SetToken("api"))
	if res := must(c.Check(t.Context(), five(1))); res.Degraded || res.Remaining != 4 {
		t.Errorf("got %+v", res)
	}
}

func TestOneLostConnectionDoesNotMakeALinkSlowForGood(t *testing.T) {
	t.Parallel()
	m := new(cluster).start(t, 1).members[0]
	// The relay's first connection goes to one that hangs up.
	c := connect(t, Config{Addrs: []string{startRelay(t, m.addr, startRelay(t).addr, m.addr, m.addr).addr}, Token: "any", Timeout: patient})
	if err := c.Ready(t.Context()); err != nil || plainLinks(c) != 1 {
		t.Errorf("%d plain links, and error %v", plainLinks(c), err)
	}
}

// A caller that reads for itself leaves no one reading between its calls.
func TestALoneCallerDoesNotHoldUpAShutdown(t *testing.T) {
	t.Parallel()
	cl := new(cluster).start(t, 2)
	c := connect(t, Config{Addrs: []string{cl.members[0].addr}, Timeout: patient})
	awaitDirect(t, c, cl)
	for i := range 100 {
		must(c.Check(t.Context(), Request{Policy: "count", Key: string(rune('a' + i%26))}))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second) // before connections are cut off
	defer cancel()
	if err := cl.members[0].server.Shutdown(ctx); err != nil {
		t.Errorf("shutting down: %v", err)
	}
	for i := range 26 {
		if _, err := c.Refund(t.Context(), Request{Policy: "count", Key: string(rune('a' + i)), Cost: 1}); err != nil {
			t.Errorf("a refund afterwards: %v", err)
		}
	}
}
