package middleware

import (
	"context"
	"net/http"
	"net/url"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/answer"
)

// Unary is a grpc.UnaryServerInterceptor. Every limited call gets the
// x-ratelimit header metadata. A denial is RESOURCE_EXHAUSTED with RetryInfo, or
// UNAVAILABLE where the failure mode is to deny.
func (m *Middleware) Unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (res any, err error) {
	h, err := m.admit(ctx, info.FullMethod)
	switch {
	case err != nil:
		return nil, err
	case h == nil:
		return next(ctx, req)
	}
	err = h.call(func() (err error) { res, err = next(h.in(ctx), req); return err })
	return res, err
}

// Stream is a grpc.StreamServerInterceptor that answers like Unary. It checks
// once, when a stream opens, and does not count its messages.
func (m *Middleware) Stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
	h, err := m.admit(stream.Context(), info.FullMethod)
	switch {
	case err != nil:
		return err
	case h == nil:
		return next(server, stream)
	}
	return h.call(func() error { return next(server, &heldStream{stream, h.in(stream.Context())}) })
}

type heldStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s *heldStream) Context() context.Context { return s.ctx }

func (m *Middleware) admit(ctx context.Context, method string) (*hold, error) {
	headers := http.Header{}
	res, h, err := m.decide(asRequest(ctx, method), headers)
	if err != nil {
		return nil, status.Error(codes.Internal, misconfigured)
	}
	md := metadata.MD{}
	for name, values := range headers {
		md.Set(name, values...)
	}
	// This fails only if the headers have been sent, and the decision stands all the same.
	_ = grpc.SetHeader(ctx, md)
	if res.Allowed {
		return h, nil
	}
	return nil, denial(&res)
}

func denial(res *api.Result) error {
	if res.Reason == api.Unavailable {
		return status.Error(codes.Unavailable, answer.Message(res))
	}
	denied := status.New(codes.ResourceExhausted, answer.Message(res))
	if res.RetryAfter == 0 {
		return denied.Err()
	}
	denied, err := denied.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(res.RetryAfter)})
	if err != nil {
		return err
	}
	return denied.Err()
}

// asRequest returns a call as the HTTP request that carried it.
func asRequest(ctx context.Context, method string) *http.Request {
	r := &http.Request{Method: http.MethodPost, URL: &url.URL{Path: method}, Header: http.Header{}, Body: http.NoBody}
	md, _ := metadata.FromIncomingContext(ctx)
	for name, values := range md {
		if name == ":authority" && len(values) > 0 {
			r.Host = values[0]
		} else {
			r.Header[http.CanonicalHeaderKey(name)] = values
		}
	}
	if from, ok := peer.FromContext(ctx); ok {
		r.RemoteAddr = from.Addr.String()
	}
	return r.WithContext(ctx)
}
