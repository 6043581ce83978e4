package grpcapi

import (
	"context"
	"fmt"
	"strings"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/export"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/internal/rpc/wire"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

var errNotReady = fmt.Errorf("%w: this node is starting or stopping; ask another", api.ErrUnavailable)

// limiter implements weir.v1.Limiter. Its callers have shown the API token.
type limiter struct {
	weirv1.UnsafeLimiterServer
	*Server
}

func (l *limiter) Check(ctx context.Context, m *weirv1.Request) (*weirv1.Result, error) {
	return l.do(ctx, algo.Check, m)
}

func (l *limiter) Peek(ctx context.Context, m *weirv1.Request) (*weirv1.Result, error) {
	return l.do(ctx, algo.Peek, m)
}

func (l *limiter) Charge(ctx context.Context, m *weirv1.Request) (*weirv1.Result, error) {
	return l.do(ctx, algo.Charge, m)
}

func (l *limiter) Refund(ctx context.Context, m *weirv1.Request) (*weirv1.Result, error) {
	return l.do(ctx, algo.Refund, m)
}

func (l *limiter) Reset(ctx context.Context, m *weirv1.Request) (*weirv1.Result, error) {
	return l.do(ctx, algo.Reset, m)
}

func (l *limiter) Grant(ctx context.Context, m *weirv1.Request) (*weirv1.Result, error) {
	return l.do(ctx, algo.Grant, m)
}

func (l *limiter) Renew(ctx context.Context, m *weirv1.Request) (*weirv1.Result, error) {
	return l.do(ctx, algo.Renew, m)
}

func (l *limiter) Settle(ctx context.Context, m *weirv1.Request) (*weirv1.Result, error) {
	return l.do(ctx, algo.Settle, m)
}

func (l *limiter) do(ctx context.Context, op algo.Op, m *weirv1.Request) (*weirv1.Result, error) {
	if op.Traits().Admin {
		if err := l.guard.Admin(token(ctx)); err != nil {
			return nil, wire.StatusError(err)
		}
	}
	req, err := wire.Request(op, m)
	if err != nil {
		return nil, wire.StatusError(err)
	}
	var res api.Result
	if err := l.node.DoInto(ctx, op, &req, node.Stating, &res); err != nil {
		return nil, wire.StatusError(err)
	}
	return wire.Result(res, m.Detail), nil
}

func (l *limiter) Override(ctx context.Context, m *weirv1.OverrideRequest) (*weirv1.OverrideResponse, error) {
	err := l.guard.Admin(token(ctx))
	if err == nil {
		err = l.node.Override(ctx, api.Override{Policy: m.Policy, Key: m.Key, Allow: m.Allow, Until: wire.Time(m.UntilUnixNs)})
	}
	return &weirv1.OverrideResponse{}, wire.StatusError(err)
}

func (l *limiter) Assign(ctx context.Context, m *weirv1.AssignRequest) (*weirv1.AssignResponse, error) {
	err := l.guard.Admin(token(ctx))
	if err == nil {
		err = l.node.Assign(ctx, wire.Assignments(m.Assignments), m.DryRun)
	}
	return &weirv1.AssignResponse{}, wire.StatusError(err)
}

// Export replaces what is not UTF-8 in a key, since other languages would refuse the page.
func (l *limiter) Export(ctx context.Context, m *weirv1.ExportRequest) (*weirv1.ExportPage, error) {
	if err := l.guard.Admin(token(ctx)); err != nil {
		return nil, wire.StatusError(err)
	}
	page, err := l.page(ctx, wire.ExportRequest(m))
	for _, u := range page.GetUsage() {
		u.Key = strings.ToValidUTF8(u.Key, "\uFFFD")
	}
	for _, a := range page.GetAssignments() {
		a.Key = strings.ToValidUTF8(a.Key, "\uFFFD")
	}
	return page, wire.StatusError(err)
}

func (s *Server) page(ctx context.Context, req *export.Request) (*weirv1.ExportPage, error) {
	page, err := s.node.Exporter()(ctx, *req)
	if err != nil {
		return nil, err
	}
	return wire.PageMessage(page), nil
}

func (l *limiter) Batch(ctx context.Context, m *weirv1.BatchRequest) (*weirv1.BatchResponse, error) {
	reqs, err := wire.Checks(m)
	if err != nil {
		return nil, wire.StatusError(err)
	}
	running := l.running
	release, err := running.Reserve(len(reqs))
	if err != nil {
		return nil, wire.StatusError(err)
	}
	defer release()
	results, err := l.node.Batch(ctx, request.Detailed(reqs), m.Atomic)
	if err != nil {
		return nil, wire.StatusError(err)
	}
	response := &weirv1.BatchResponse{Allowed: true, Results: make([]*weirv1.Result, len(results))}
	response.Ticket, results[0].Ticket = results[0].Ticket, ""
	for i := range results {
		response.Results[i] = wire.Result(results[i], reqs[i].Detail)
		response.Allowed = response.Allowed && results[i].Allowed
	}
	return response, nil
}

func (l *limiter) Routing(context.Context, *weirv1.RoutingRequest) (*weirv1.RoutingResponse, error) {
	response, err := l.routing()
	return response, wire.StatusError(err)
}

// routing is also a client's first call on a connection, so a node that is not
// ready refuses it.
func (s *Server) routing() (*weirv1.RoutingResponse, error) {
	if !s.ready() {
		return nil, errNotReady
	}
	status, routing := s.node.Status(), s.node.Routing()
	names := make(map[string]string, len(status.Members))
	for _, member := range status.Members {
		names[member.API] = member.Name
	}
	response := &weirv1.RoutingResponse{Name: status.Name, Holders: routing.Holders}
	for _, address := range routing.APIs {
		node := &weirv1.Node{}
		if name, known := names[address]; known && address != "" {
			node.Name, node.Address = name, address
		}
		response.Nodes = append(response.Nodes, node)
	}
	return response, nil
}
