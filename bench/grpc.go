package main

import (
	"fmt"

	envoycommon "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	envoy "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/weir/weir/internal/rpc/codec"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

// connect is the same for every contestant: one connection, which callers share.
func (s *stage) connect(addr string) (*grpc.ClientConn, error) {
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec.Proto)))
	if err == nil {
		s.onClear(func() { conn.Close() })
	}
	return conn, err
}

func overGRPC(start host, calls func(*grpc.ClientConn) dialer) system {
	return func(s *stage) (dialer, error) {
		server, err := start(s)
		if err != nil {
			return nil, err
		}
		conn, err := s.connect(server.grpc)
		return calls(conn), err
	}
}

func unaryChecks(conn *grpc.ClientConn) dialer {
	limiter := weirv1.NewLimiterClient(conn)
	return everyCaller(func(keys *cursor) error {
		res, err := limiter.Check(background, &weirv1.Request{Policy: policyName, Key: keys.next()})
		if err == nil && (!res.Allowed || res.Degraded) {
			return fmt.Errorf("wrong reply: %v", res)
		}
		return err
	})
}

func envoyChecks(conn *grpc.ClientConn) dialer {
	service := envoy.NewRateLimitServiceClient(conn)
	return func(int) call {
		entry := &envoycommon.RateLimitDescriptor_Entry{Key: "user"}
		req := &envoy.RateLimitRequest{Domain: policyName, Descriptors: []*envoycommon.RateLimitDescriptor{
			{Entries: []*envoycommon.RateLimitDescriptor_Entry{entry}},
		}}
		return func(keys *cursor) error {
			entry.Value = keys.next()
			res, err := service.ShouldRateLimit(background, req)
			// A descriptor that matches nothing is OK too, but has no limit.
			if err == nil && (res.OverallCode != envoy.RateLimitResponse_OK || len(res.Statuses) != 1 || res.Statuses[0].CurrentLimit == nil) {
				return fmt.Errorf("wrong reply: %v", res)
			}
			return err
		}
	}
}
