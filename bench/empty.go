package main

import (
	"context"
	"encoding/json"
	"net"
	"net/http"

	envoy "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"

	"github.com/weir/weir/internal/rpc/codec"
	"github.com/weir/weir/internal/rpc/wire"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

// empty starts a process whose handlers read a request and allow it: the floor
// of each protocol.
func empty(s *stage) (endpoint, error) {
	addrs, err := freeAddrs(2)
	if err != nil {
		return endpoint{}, err
	}
	return endpoint{addrs[0], addrs[1]}, s.serve(role("empty", addrs...), addrs[0])
}

// serveEmpty takes the HTTP and the gRPC address.
func serveEmpty(addrs []string) error {
	listener, err := net.Listen("tcp", addrs[1])
	if err != nil {
		return err
	}
	// The options that make Weir's server faster, so that it is not flattered.
	server := grpc.NewServer(grpc.ForceServerCodecV2(codec.Proto), grpc.NumStreamWorkers(64),
		grpc.StaticStreamWindowSize(wire.WindowBytes), grpc.StaticConnWindowSize(wire.WindowBytes))
	weirv1.RegisterLimiterServer(server, emptyService{})
	envoy.RegisterRateLimitServiceServer(server, emptyService{})
	failed := make(chan error)
	go func() { failed <- server.Serve(listener) }()
	go func() { failed <- http.ListenAndServe(addrs[0], http.HandlerFunc(emptyJSON)) }()
	return <-failed
}

type emptyService struct {
	weirv1.UnimplementedLimiterServer
}

func (emptyService) Check(context.Context, *weirv1.Request) (*weirv1.Result, error) {
	return &weirv1.Result{Allowed: true}, nil
}

var envoyOK = &envoy.RateLimitResponse{
	OverallCode: envoy.RateLimitResponse_OK,
	Statuses: []*envoy.RateLimitResponse_DescriptorStatus{
		{Code: envoy.RateLimitResponse_OK, CurrentLimit: &envoy.RateLimitResponse_RateLimit{RequestsPerUnit: wideLimit}},
	},
}

func (emptyService) ShouldRateLimit(context.Context, *envoy.RateLimitRequest) (*envoy.RateLimitResponse, error) {
	return envoyOK, nil
}

func emptyJSON(w http.ResponseWriter, r *http.Request) {
	var request struct{ Policy, Key string }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(struct { // the caller notices a failure
		Allowed  bool `json:"allowed"`
		Degraded bool `json:"degraded"`
	}{Allowed: true})
}
