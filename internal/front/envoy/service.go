// Package envoy serves Envoy's rate limit service from the configuration files
// of envoyproxy/ratelimit. Each descriptor that matches becomes a check with an
// inline fixed window.
package envoy

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/rpc/wire"
)

var (
	errNoDomain      = fmt.Errorf("%w: domain is empty; send the domain of one of the configuration files", api.ErrInvalid)
	errNoDescriptors = fmt.Errorf("%w: descriptors is empty; send at least one", api.ErrInvalid)
	errTooMany       = fmt.Errorf("%w: descriptors has more than %d entries; send fewer", api.ErrInvalid, api.MaxBatch)
)

// Settings are the choices that the configuration files do not hold.
type Settings struct {
	// ResponseHeaders has Envoy add RateLimit-Limit, -Remaining and -Reset, and
	// Retry-After to a denial.
	ResponseHeaders bool
	// CalendarMonths makes a month one of the calendar's, in UTC, and not 30 days.
	CalendarMonths bool
}

// Service is envoy.service.ratelimit.v3.RateLimitService.
type Service struct {
	rlsv3.UnimplementedRateLimitServiceServer
	node     *node.Node
	domains  *Domains
	settings Settings
	monitor  *monitor
}

// New returns a Service that follows domains as they are loaded again.
func New(n *node.Node, domains *Domains, settings Settings, log *slog.Logger) *Service {
	return &Service{node: n, domains: domains, settings: settings, monitor: newMonitor(n, log)}
}

// Descriptor describes the Service to a gRPC server.
func (*Service) Descriptor() *grpc.ServiceDesc { return &rlsv3.RateLimitService_ServiceDesc }

// HealthName is what health checks written for envoyproxy/ratelimit ask for.
func (*Service) HealthName() string { return "ratelimit" }

// Refused notes a gRPC call that lacked the token.
func (s *Service) Refused() { s.monitor.refused() }

// ShouldRateLimit is the service's one call.
func (s *Service) ShouldRateLimit(ctx context.Context, in *rlsv3.RateLimitRequest) (*rlsv3.RateLimitResponse, error) {
	s.monitor.served()
	out, err := s.answer(ctx, in)
	return out, wire.StatusError(err)
}

// A hit is one descriptor of a request.
type hit struct {
	rule   *rule // nil: no limit applies
	refund bool
	limit  [1]algo.Limit
	req    api.Request
	res    api.Result
}

// counted reports whether h has a counter.
func (h *hit) counted() bool { return h.rule != nil && h.rule.rate != nil }

// over reports whether h's status is OVER_LIMIT.
func (h *hit) over() bool { return h.counted() && !h.refund && !h.rule.shadow && !h.res.Allowed }

func (s *Service) answer(ctx context.Context, in *rlsv3.RateLimitRequest) (*rlsv3.RateLimitResponse, error) {
	switch {
	case in.Domain == "":
		return nil, errNoDomain
	case len(in.Descriptors) == 0:
		return nil, errNoDescriptors
	case len(in.Descriptors) > api.MaxBatch:
		return nil, errTooMany
	}
	hits := make([]hit, len(in.Descriptors))
	if d := s.domains.find(in.Domain); d != nil {
		for i, descriptor := range in.Descriptors {
			if err := s.resolve(&hits[i], d, descriptor, in.HitsAddend); err != nil {
				return nil, fmt.Errorf("descriptors[%d]: %w", i, err)
			}
		}
	} else {
		s.monitor.unknownDomain(in.Domain)
	}
	dropReplaced(hits)
	if err := s.count(ctx, hits); err != nil {
		return nil, err
	}
	return s.respond(hits), nil
}

// resolve fills in h's rule and request.
func (s *Service) resolve(h *hit, d *domain, descriptor *commonv3.RateLimitDescriptor, addend uint32) error {
	h.refund, h.req.Cost = descriptor.GetIsNegativeHits(), int64(max(addend, 1))
	if own := descriptor.GetHitsAddend(); own != nil {
		h.req.Cost, h.req.Peek = int64(min(own.Value, algo.MaxAmount)), own.Value == 0 && !h.refund
	}
	key := make([]byte, 0, 256)
	if override := descriptor.GetLimit(); override == nil {
		h.rule, key = d.match(descriptor.GetEntries(), key)
	} else {
		r, err := overrideRate(override)
		if err != nil {
			return err
		}
		h.rule = &rule{rate: r}
		for _, e := range descriptor.Entries {
			key = appendEntry(key, e.GetKey(), e.GetValue())
		}
	}
	if h.counted() {
		h.limit[0] = window(h.rule.rate, s.settings.CalendarMonths)
		h.req.Policy, h.req.Key, h.req.Limits = d.policy, finishKey(key, h.rule.rate), h.limit[:]
	}
	return nil
}

// dropReplaced takes away the limits that another of the request's replaces.
// One that is itself replaced still replaces others.
func dropReplaced(hits []hit) {
	var replaced []string
	for i := range hits {
		if r := hits[i].rule; r != nil {
			replaced = append(replaced, r.replaces...)
		}
	}
	for i := range hits {
		if h := &hits[i]; h.counted() && slices.Contains(replaced, h.rule.name) {
			h.rule = nil
		}
	}
}

type status = rlsv3.RateLimitResponse_DescriptorStatus

func (s *Service) respond(hits []hit) *rlsv3.RateLimitResponse {
	out := &rlsv3.RateLimitResponse{OverallCode: code(denied(hits)), Statuses: make([]*status, len(hits))}
	for i := range hits {
		h := &hits[i]
		st := &status{Code: code(h.over())}
		switch {
		case h.counted():
			st.CurrentLimit, st.LimitRemaining = h.rule.rate, uint32(h.res.Remaining)
			st.DurationUntilReset = &durationpb.Duration{Seconds: secondsLeft(&h.limit[0], h.res.At)}
		case h.rule != nil:
			st.LimitRemaining = math.MaxUint32
		}
		out.Statuses[i] = st
	}
	if s.settings.ResponseHeaders {
		out.ResponseHeadersToAdd = headers(hits, out.Statuses)
	}
	return out
}

func code(over bool) rlsv3.RateLimitResponse_Code {
	if over {
		return rlsv3.RateLimitResponse_OVER_LIMIT
	}
	return rlsv3.RateLimitResponse_OK
}
