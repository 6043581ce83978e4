package tracing

import (
	"context"
	"strings"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc"
	grpccodes "google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	weirv1 "github.com/weir/weir/proto/weir/v1"
)

// GRPC is an interceptor that traces every unary call but health checks.
func (t *Tracer) GRPC(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	method := strings.TrimPrefix(info.FullMethod, "/")
	if strings.HasPrefix(method, "grpc.health.") {
		return handle(ctx, req)
	}
	headers := propagation.MapCarrier{}
	for _, name := range (propagation.TraceContext{}).Fields() {
		headers[name] = strings.Join(metadata.ValueFromIncomingContext(ctx, name), ",")
	}
	span := t.start(ctx, headers, method)
	defer span.End()
	res, err := handle(ctx, req)
	if !span.IsRecording() {
		return res, err
	}
	outcome := status.Code(err)
	span.SetAttributes(attribute.String("rpc.system.name", "grpc"), attribute.String("rpc.method", method),
		attribute.String("rpc.response.status_code", code.Code(outcome).String()))
	switch outcome {
	case grpccodes.OK:
		span.SetAttributes(verdict(res)...)
	case grpccodes.Unknown, grpccodes.DeadlineExceeded, grpccodes.Unimplemented, grpccodes.Internal, grpccodes.Unavailable, grpccodes.DataLoss:
		span.SetStatus(codes.Error, "") // the other codes are the caller's faults
	}
	return res, err
}

// verdict describes an answer, whose status is OK even if it denies.
func verdict(answer any) []attribute.KeyValue {
	const allowed = attribute.Key("weir.allowed")
	switch a := answer.(type) {
	case *weirv1.Result:
		return []attribute.KeyValue{allowed.Bool(a.Allowed), attribute.Int64("weir.remaining", a.Remaining)}
	case *weirv1.BatchResponse:
		return []attribute.KeyValue{allowed.Bool(a.Allowed)}
	case *rlsv3.RateLimitResponse:
		return []attribute.KeyValue{allowed.Bool(a.OverallCode != rlsv3.RateLimitResponse_OVER_LIMIT)}
	}
	return nil
}
