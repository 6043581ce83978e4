// Package tracing makes a span of each call to a server's API, and exports it by
// OTLP. It wraps the front doors from outside, so with tracing off none of it runs,
// and the library links none of it.
//
// A key may be a credential. So no span has a key, or what may quote one: a URL, a
// header, a caller's address or an error's text.
package tracing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"
)

const flushTimeout = 3 * time.Second

// Tracer makes and exports spans.
type Tracer struct {
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
}

// FromEnvironment returns the Tracer that the OTEL_* variables describe, or nil if
// they ask for none. It takes over the process's handler of OpenTelemetry errors.
//
// A setting that cannot be followed is logged and stops no node, since platforms
// set these variables for every program that they run.
func FromEnvironment(log *slog.Logger) *Tracer {
	ctx := context.Background()
	exporter, err := newExporter(ctx)
	if err != nil {
		log.Warn("traces are off", "error", err)
	}
	if err != nil || exporter == nil {
		return nil
	}
	seldom := rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		seldom.Do(func() { log.Warn("tracing failed", "error", err) })
	}))
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "weir")),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		otel.Handle(err) // service has the attributes that could be read
	}
	// The batcher's queue is bounded, and drops spans sooner than hold up a check.
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	log.Info("exporting traces")
	return &Tracer{provider, provider.Tracer("github.com/weir/weir")}
}

// newExporter reads the variables that choose an exporter, which reads the rest.
func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	setting := func(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_" + name))) }
	exporter, endpoint := setting("TRACES_EXPORTER"), cmp.Or(setting("EXPORTER_OTLP_TRACES_ENDPOINT"), setting("EXPORTER_OTLP_ENDPOINT"))
	switch {
	case setting("SDK_DISABLED") == "true", exporter == "none", exporter == "" && endpoint == "":
		return nil, nil
	case exporter != "" && exporter != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; use otlp or none", exporter)
	case endpoint != "" && !strings.Contains(endpoint, "://"):
		// The exporter would send to its default address, or to none.
		return nil, errors.New("the OTLP endpoint is not a URL; start it with http:// or https://")
	}
	switch protocol := cmp.Or(setting("EXPORTER_OTLP_TRACES_PROTOCOL"), setting("EXPORTER_OTLP_PROTOCOL")); protocol {
	case "", "http/protobuf":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return nil, fmt.Errorf("the OTLP protocol is %q; set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf or grpc", protocol)
	}
}

// Shutdown exports the spans that are left, and gives up after flushTimeout.
func (t *Tracer) Shutdown() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}

// start begins a span in the trace that the caller's W3C headers name, if any.
func (t *Tracer) start(ctx context.Context, headers propagation.TextMapCarrier, name string) trace.Span {
	_, span := t.tracer.Start(propagation.TraceContext{}.Extract(ctx, headers), name, trace.WithSpanKind(trace.SpanKindServer))
	return span
}
