package envoy_test

import (
	"encoding/json"
	"os"
	"regexp"
	"testing"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	filterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ratelimit/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3" // the cluster names its options
	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/weir/weir/internal/front/envoy"
)

func TestTheGuidesConfigurationFitsEnvoysSchema(t *testing.T) {
	text := regexp.MustCompile("(?s)```yaml\n(http_filters:.*?)```").FindSubmatch(must(os.ReadFile("../../../docs/envoy.md")))[1]
	var parts map[string][]map[string]any
	if err := yaml.Unmarshal(text, &parts); err != nil {
		t.Fatal(err)
	}
	decode := func(part any, into proto.Message) {
		if err := protojson.Unmarshal(must(json.Marshal(part)), into); err != nil {
			t.Fatal(err)
		}
	}
	var (
		typed   anypb.Any
		limits  routev3.RateLimit
		cluster clusterv3.Cluster
	)
	decode(parts["http_filters"][0]["typed_config"], &typed)
	decode(parts["rate_limits"][0], &limits)
	decode(parts["clusters"][0], &cluster)
	filter := must(typed.UnmarshalNew()).(*filterv3.RateLimit)
	for _, err := range []error{filter.ValidateAll(), limits.ValidateAll(), cluster.ValidateAll()} {
		if err != nil {
			t.Error(err)
		}
	}
	if filter.RateLimitService.GrpcService.GetEnvoyGrpc().ClusterName != cluster.Name ||
		cluster.HealthChecks[0].GetGrpcHealthCheck().ServiceName != new(envoy.Service).HealthName() {
		t.Error("the names do not agree")
	}
}
