//go:build unix

package tracing_test

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/weir/weir/internal/app/tracing"
	"github.com/weir/weir/internal/test/proctest"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

func TestMain(m *testing.M) { proctest.Main(m) }

const (
	envoyFile = "{domain: edge, descriptors: [{key: user, rate_limit: {unit: hour, requests_per_unit: 1}}]}"
	key       = "s3cret-key"
	traceID   = "0123456789abcdef0123456789abcdef"
	parentID  = "00000000000000aa"
	sampled   = "00-" + traceID + "-" + parentID + "-01"
	unsampled = "00-" + traceID + "-" + parentID + "-00"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// collector takes OTLP over HTTP and gRPC, and keeps a line for each span.
type collector struct {
	collectorpb.UnimplementedTraceServiceServer
	t                *testing.T
	httpURL, grpcURL string

	mu    sync.Mutex
	spans []string
}

func newCollector(t *testing.T) *collector {
	c := &collector{t: t}
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var export collectorpb.ExportTraceServiceRequest
		if err := proto.Unmarshal(must(io.ReadAll(r.Body)), &export); err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("%s: %v", r.URL, err)
		}
		must(c.Export(r.Context(), &export))
	}))
	t.Cleanup(web.Close)
	rpc, listener := grpc.NewServer(), must(net.Listen("tcp", "127.0.0.1:0"))
	collectorpb.RegisterTraceServiceServer(rpc, c)
	go func() { _ = rpc.Serve(listener) }() // it ends with Stop
	t.Cleanup(rpc.Stop)
	c.httpURL, c.grpcURL = web.URL, "http://"+listener.Addr().String()
	return c
}

func (c *collector) Export(_ context.Context, export *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if strings.Contains(export.String(), key) {
		c.t.Errorf("a key was exported: %v", export)
	}
	for _, source := range export.ResourceSpans {
		service := ""
		for _, a := range source.Resource.Attributes {
			if a.Key == "service.name" {
				service = a.Value.GetStringValue()
			}
		}
		for _, span := range source.ScopeSpans[0].Spans {
			if hex.EncodeToString(span.TraceId) != traceID || hex.EncodeToString(span.ParentSpanId) != parentID {
				c.t.Errorf("not in its caller's trace: %v", span)
			}
			line := service + " " + span.Name
			for _, a := range span.Attributes {
				if strings.HasPrefix(a.Key, "weir.") || strings.HasSuffix(a.Key, "status_code") {
					_, value, _ := strings.Cut(a.Value.String(), ":")
					line += fmt.Sprintf(" %s=%s", a.Key[strings.LastIndex(a.Key, ".")+1:], strings.Trim(value, `" `))
				}
			}
			c.spans = append(c.spans, line)
		}
	}
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

// trace starts a node, calls it in every way, stops it, and returns its log.
func trace(t *testing.T, env ...string) string {
	p := proctest.New(t, "--drain=0s", "--envoy-config=envoy.yaml")
	if err := os.WriteFile(filepath.Join(p.Dir, "envoy.yaml"), []byte(envoyFile), 0o600); err != nil {
		t.Fatal(err)
	}
	p.Env = env
	p.Start()
	p.WaitReady()
	send := func(parent, method, path, body string) {
		req := must(http.NewRequest(method, "http://"+p.HTTP+path, strings.NewReader(body)))
		req.Header = http.Header{"Traceparent": {parent}, "Baggage": {"user=" + key}, "X-Forwarded-For": {key}}
		req.Close = true
		res, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		res.Body.Close()
	}
	check := `{"policy": "default", "key": "` + key + `", "cost": 60}`
	send(sampled, "POST", "/v1/check", check)
	send(sampled, "POST", "/v1/check", check)
	send(unsampled, "POST", "/v1/check", check)
	send(sampled, "POST", "/"+key, "")
	send(sampled, "GET", "/v1/auth/envoy/users/"+key+"?key="+key, "")
	send(sampled, "GET", "/metrics", "")

	conn := must(grpc.NewClient(p.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()))
	ctx, limiter := metadata.AppendToOutgoingContext(t.Context(), "traceparent", sampled), weirv1.NewLimiterClient(conn)
	must(limiter.Check(ctx, &weirv1.Request{Policy: "default", Key: key, Cost: new(int64(60))}))
	must(limiter.Batch(ctx, &weirv1.BatchRequest{Checks: []*weirv1.Request{{Policy: "default", Key: "other " + key}}}))
	if _, err := limiter.Check(ctx, &weirv1.Request{Policy: key, Key: key}); err == nil {
		t.Error("an unknown policy is no error")
	}
	must(rlsv3.NewRateLimitServiceClient(conn).ShouldRateLimit(ctx, &rlsv3.RateLimitRequest{
		Domain: "edge", HitsAddend: 2,
		Descriptors: []*commonv3.RateLimitDescriptor{{Entries: []*commonv3.RateLimitDescriptor_Entry{{Key: "user", Value: key}}}},
	}))
	must(healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{}))
	conn.Close()
	p.Terminate()
	return p.Logs()
}

func TestACallJoinsItsCallersTrace(t *testing.T) {
	t.Parallel()
	for _, service := range []string{"weir", "limiter"} {
		t.Run(service, func(t *testing.T) {
			t.Parallel()
			c := newCollector(t)
			if service == "weir" {
				trace(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+c.httpURL)
			} else {
				trace(t, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="+c.grpcURL, "OTEL_EXPORTER_OTLP_PROTOCOL=gRPC", "OTEL_SERVICE_NAME="+service)
			}
			want := []string{
				service + " / status_code=404",
				service + " /v1/auth/envoy/ status_code=200",
				service + " POST /v1/check status_code=200 remaining=0",
				service + " POST /v1/check status_code=429 remaining=0",
				service + " envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit status_code=OK allowed=false",
				service + " weir.v1.Limiter/Batch status_code=OK allowed=true",
				service + " weir.v1.Limiter/Check status_code=NOT_FOUND",
				service + " weir.v1.Limiter/Check status_code=OK allowed=false remaining=0",
			}
			c.mu.Lock()
			defer c.mu.Unlock()
			if slices.Sort(c.spans); !slices.Equal(c.spans, want) {
				t.Errorf("got\n%s\nwant\n%s", strings.Join(c.spans, "\n"), strings.Join(want, "\n"))
			}
		})
	}
}

func TestSettingsThatExportNothing(t *testing.T) {
	for setting, warning := range map[string]string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=":            "",
		"OTEL_SDK_DISABLED=TRUE":                  "",
		"OTEL_TRACES_EXPORTER=none":               "",
		"OTEL_EXPORTER_OTLP_ENDPOINT=127.0.0.1:1": "start it with http://",
		"OTEL_TRACES_EXPORTER=zipkin":             "use otlp or none",
		"OTEL_EXPORTER_OTLP_PROTOCOL=http/thrift": "http/protobuf or grpc",
	} {
		t.Run(setting, func(t *testing.T) {
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1")
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
			var log strings.Builder
			tracer := tracing.FromEnvironment(slog.New(slog.NewTextHandler(&log, nil)))
			if tracer != nil || !strings.Contains(log.String(), warning) || warning == "" && log.Len() > 0 {
				t.Errorf("got the tracer %v and the log %q, want none and %q", tracer, log.String(), warning)
			}
		})
	}
}

func TestACollectorThatHangsHoldsUpNeitherChecksNorTheStop(t *testing.T) {
	t.Parallel()
	deaf := must(net.Listen("tcp", "127.0.0.1:0"))
	defer deaf.Close()
	log := trace(t, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+deaf.Addr().String(), "OTEL_EXPORTER_OTLP_TIMEOUT=600000",
		"OTEL_BSP_EXPORT_TIMEOUT=600000", "OTEL_BSP_MAX_QUEUE_SIZE=1", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE=1")
	if !strings.Contains(log, "tracing failed") {
		t.Error("the loss of spans is not logged")
	}
}
