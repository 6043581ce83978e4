package envoy_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/weir/weir/internal/app/server"
	"github.com/weir/weir/internal/test/testkit"
)

func write(t testing.TB, dir, name, content string) {
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func yearly(requests string) string {
	return "domain: shop\ndescriptors:\n  - key: k\n    rate_limit: {unit: year, requests_per_unit: " + requests + "}\n"
}

func TestReloadKeepsTheCountAndSurvivesABadFile(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "shop.yaml", yearly("2"))
	g := start(t, func(c *server.Config) { c.EnvoyConfig = dir })
	g.expect("OK: OK 1/2", of("k", "v"))

	write(t, dir, "shop.yaml", yearly("5"))
	for deadline := time.Now().Add(30 * time.Second); g.ask(shop(costing(0, of("k", "v")))) != "OK: OK 4/5"; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the new limit never took effect")
		}
	}
	write(t, dir, "shop.yaml", yearly("many"))
	g.Reload()
	g.expect("OK: OK 3/5", of("k", "v"))

	if _, err := server.Start(server.Config{EnvoyConfig: dir}); err == nil || !strings.Contains(err.Error(), "--envoy-config: "+filepath.Join(dir, "shop.yaml:4")) {
		t.Errorf("starting with the bad file: %v", err)
	}
}

func (g *gateway) http(method, path, token, body string) (int, string) {
	req := must(http.NewRequestWithContext(g.t.Context(), method, "http://"+g.HTTPAddr()+path, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+token)
	req.Close = true
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		g.t.Fatal(err)
	}
	defer res.Body.Close()
	return res.StatusCode, string(must(io.ReadAll(res.Body)))
}

const annJSON = `{"domain":"shop","descriptors":[{"entries":[{"key":"user","value":"ann"}]}],"hitsAddend":2}`

func TestJSON(t *testing.T) {
	g := start(t)
	for _, want := range []struct{ status, remaining int }{{200, 1}, {429, 0}} {
		code, body := g.http(http.MethodPost, "/json", "", annJSON)
		var out rlsv3.RateLimitResponse
		if err := protojson.Unmarshal([]byte(body), &out); err != nil || code != want.status || int(out.Statuses[0].LimitRemaining) != want.remaining {
			t.Errorf("got %d %s, want %+v", code, body, want)
		}
	}
	for _, bad := range []string{"", "{", `{"domain":"shop"}`, `{"domains":[]}`, annJSON + strings.Repeat(" ", 70_000)} {
		if code, body := g.http(http.MethodPost, "/json", "", bad); code != http.StatusBadRequest {
			t.Errorf("%.40q: got %d %s", bad, code, body)
		}
	}
}

func TestTheTokenGuardsAllButTheHealthCheck(t *testing.T) {
	g := start(t, func(c *server.Config) { c.APIToken.Value = "api" })
	<-g.Node().Ready()
	if _, err := g.ShouldRateLimit(t.Context(), shop(of("user", "bob"))); status.Code(err) != codes.Unauthenticated {
		t.Errorf("gRPC with no token: %v", err)
	}
	if _, err := g.ShouldRateLimit(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer api"), shop(of("user", "bob"))); err != nil {
		t.Errorf("gRPC with the token: %v", err)
	}
	for _, c := range []struct {
		method, path, token string
		want                int
	}{{"POST", "/json", "", 401}, {"POST", "/json", "api", 200}, {"GET", "/healthcheck", "", 200}} {
		if code, body := g.http(c.method, c.path, c.token, annJSON); code != c.want {
			t.Errorf("%+v: got %d %s", c, code, body)
		}
	}
}

func (g *gateway) expectProblem(want string) {
	g.t.Helper()
	got := ""
	for _, p := range g.Node().Status().Problems {
		got += string(p.Kind) + ": " + p.Text
	}
	if !strings.Contains(got, want) || want == "" && got != "" || len(got) > 1000 {
		g.t.Errorf("the problems are %q, want %q", got, want)
	}
}

func TestRefusalsAreAProblemOnlyWhileNoCallGetsThrough(t *testing.T) {
	g := start(t, func(c *server.Config) { c.APIToken.Value = "api" })
	call := func(token string) {
		_, _ = g.ShouldRateLimit(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token), shop(of("user", "bob")))
	}
	_ = dial(t, g.GRPCAddr()).Invoke(t.Context(), "/weir.v1.Limiter/Check", shop(), shop())
	g.expectProblem("")
	call("wrong")
	g.expectProblem("envoy_refused: refuses every call")
	call("api")
	g.expectProblem("")
	call("wrong")
	g.expectProblem("")
}

func TestAnUnknownDomainIsAProblemUntilItHasAFile(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "other.yaml", "domain: other")
	g := start(t, func(c *server.Config) { c.EnvoyConfig = dir })
	g.expectOf("OK: OK 0/none", &rlsv3.RateLimitRequest{Domain: "\x1b[2J\n" + strings.Repeat("x", 5000), Descriptors: []*descriptor{of("k", "v")}})
	g.expectProblem(`envoy_unknown_domain: limits nothing for Envoy's domain "\x1b[2J\nxxx`)
	g.expect("OK: OK 0/none", of("k", "v"))
	g.expectProblem(`"shop"`)
	write(t, dir, "shop.yaml", yearly("2"))
	g.Reload()
	g.expect("OK: OK 1/2", of("k", "v"))
	g.expectProblem("")
}

func TestHealthGoesByTheNameRatelimit(t *testing.T) {
	g := start(t)
	watch := must(healthpb.NewHealthClient(dial(t, g.GRPCAddr())).Watch(t.Context(), &healthpb.HealthCheckRequest{Service: "ratelimit"}))
	got := must(watch.Recv()).Status
	if got == healthpb.HealthCheckResponse_NOT_SERVING { // the node is not ready yet
		got = must(watch.Recv()).Status
	}
	if got != healthpb.HealthCheckResponse_SERVING {
		t.Errorf("got %v", got)
	}
}

func TestTheServiceIsOffWithoutFiles(t *testing.T) {
	g := start(t, func(c *server.Config) { c.EnvoyConfig = "" })
	if _, err := g.ShouldRateLimit(t.Context(), shop(of("user", "ann"))); status.Code(err) != codes.Unimplemented {
		t.Errorf("got %v", err)
	}
}

func TestGrpcurl(t *testing.T) {
	tool := testkit.Tool(t, "grpcurl")
	g := start(t, func(c *server.Config) { c.APIToken.Value = "api" })
	for _, c := range []struct{ method, body, want string }{
		{"list", "", "envoy.service.ratelimit.v3.RateLimitService"},
		{"envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit", annJSON, `"limitRemaining": 1`},
		{"weir.v1.Limiter/Check", `{"policy":"default","key":"alice"}`, `"remaining": "59"`},
		{"weir.v1.Limiter/Stream", `{"calls":[{"operation":"OPERATION_CHECK","requests":[{"policy":"ZGVmYXVsdA==","key":"Ym9i"}]}]}`, `"remaining": "59"`},
		{"grpc.health.v1.Health/Check", "{}", `"SERVING"`},
	} {
		out, err := exec.CommandContext(t.Context(), tool, "-plaintext", "-H", "authorization: Bearer api", "-d", c.body, g.GRPCAddr(), c.method).CombinedOutput()
		if err != nil || !strings.Contains(string(out), c.want) {
			t.Errorf("%s: %v\n%s", c.method, err, out)
		}
	}
}

type emptyService struct{}

func (emptyService) ShouldRateLimit(context.Context, *rlsv3.RateLimitRequest) (*rlsv3.RateLimitResponse, error) {
	return &rlsv3.RateLimitResponse{OverallCode: rlsv3.RateLimitResponse_OK}, nil
}

func TestDecisionsAreCountedByDomain(t *testing.T) {
	g := start(t)
	g.expect("OK: OK 0/1", of("trial", "t"))
	g.expect("OK: OK 0/1", of("trial", "t"))
	// Peeks alone decide this one.
	g.expect("OVER: OVER 0/0, OK 0/1", of("user", "banned"), of("trial", "t"))
	g.Reload()
	for _, c := range []struct{ path, want string }{
		{"/metrics", `{policy="envoy:shop",result="allowed"} 1`},
		{"/metrics", `{policy="envoy:shop",result="denied"} 1`},
		{"/metrics", `{policy="envoy:shop",result="would_deny"} 2`},
		{"/v1/top", "user=banned"},
	} {
		if _, body := g.http(http.MethodGet, c.path, "", ""); !strings.Contains(body, c.want) {
			t.Errorf("%s lacks %s:\n%s", c.path, c.want, body)
		}
	}
}

// BenchmarkShouldRateLimit compares the call with an empty handler on a plain
// gRPC server.
func BenchmarkShouldRateLimit(b *testing.B) {
	plain, listener := grpc.NewServer(), must(net.Listen("tcp", "127.0.0.1:0"))
	rlsv3.RegisterRateLimitServiceServer(plain, emptyService{})
	go func() { _ = plain.Serve(listener) }()
	defer plain.Stop()
	dir := b.TempDir()
	write(b, dir, "shop.yaml", yearly("1000000000"))
	g := start(b, func(c *server.Config) { c.EnvoyConfig = dir })
	for name, addr := range map[string]string{"empty": listener.Addr().String(), "weir": g.GRPCAddr()} {
		client := rlsv3.NewRateLimitServiceClient(dial(b, addr))
		b.Run(name, func(b *testing.B) {
			b.SetParallelism(max(1, 64/runtime.GOMAXPROCS(0)))
			b.RunParallel(func(pb *testing.PB) {
				for i := 0; pb.Next(); i++ {
					must(client.ShouldRateLimit(context.Background(), shop(of("k", strconv.Itoa(i%10_000)))))
				}
			})
		})
	}
}
