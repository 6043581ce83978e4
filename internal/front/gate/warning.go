package gate

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir/weir/internal/front/route"
)

// Warning counts something that a visitor can cause at will, and logs it at
// most once a minute. The zero value is ready for use.
type Warning struct {
	count  atomic.Uint64
	setUp  sync.Once
	logged rate.Sometimes
}

// Log counts one more, and logs it with the total unless it was logged lately.
func (w *Warning) Log(logger *slog.Logger, message string, details ...slog.Attr) {
	total := w.count.Add(1)
	w.setUp.Do(func() { w.logged.Interval = time.Minute })
	w.logged.Do(func() { logger.Warn(message, slog.GroupAttrs("", details...), "total", total) })
}

// Count returns how often it has happened.
func (w *Warning) Count() uint64 { return w.count.Load() }

// ProxyWarnings are of the two ways in which all of a proxy's visitors come to
// share its address.
type ProxyWarnings struct {
	// Untrusted is of a client header from a peer that is not a trusted proxy.
	Untrusted Warning
	// WrongHeader is of a trusted proxy that names the client in another header.
	WrongHeader Warning
}

// Note warns if req shows either.
func (w *ProxyWarnings) Note(logger *slog.Logger, routes *route.Table, req *route.Request) {
	if routes.Ignores(req) {
		w.Untrusted.Log(logger, "client address ignored: if this peer is your proxy, add it to trusted_proxies, or all its visitors share one address",
			slog.String("header", routes.ClientHeader()), slog.Any("peer", req.Peer))
	} else if sent := routes.WrongHeader(req); sent != "" {
		w.WrongHeader.Log(logger, "a trusted proxy names the client in another header: set client_ip.header, or all its visitors share one address",
			slog.String("sent", sent), slog.String("configured", routes.ClientHeader()), slog.Any("peer", req.Peer))
	}
}
