package gatewaytest

import (
	"encoding/json"
	"os"
	"regexp"
	"testing"

	extauthz "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/anypb"
)

func TestTheGuidesExtAuthzFitsEnvoysSchema(t *testing.T) {
	guide, err := os.ReadFile("../../docs/gateways.md")
	must(t, err)
	var parts map[string][]map[string]any
	must(t, yaml.Unmarshal(regexp.MustCompile("(?s)```yaml\n(http_filters:.*?)```").FindSubmatch(guide)[1], &parts))
	text, err := json.Marshal(parts["http_filters"][0]["typed_config"])
	must(t, err)
	var typed anypb.Any
	var filter extauthz.ExtAuthz
	must(t, protojson.Unmarshal(text, &typed))
	must(t, typed.UnmarshalTo(&filter))
	must(t, filter.ValidateAll())
}
