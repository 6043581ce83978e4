package httpapi

import (
	"encoding/json"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/policy"
)

// object is a part of openapi.yaml.
type object map[string]any

var spec = sync.OnceValue(func() object {
	var root map[string]any
	if err := yaml.Unmarshal(openAPI, &root); err != nil {
		panic(err)
	}
	return root
})

// at follows keys and references, and returns nil where there is nothing.
func (o object) at(keys ...string) object {
	for _, key := range keys {
		o, _ = o[key].(map[string]any)
		if ref, ok := o["$ref"].(string); ok {
			o = spec().at(strings.Split(ref, "/")[1:]...)
		}
	}
	return o
}

// checkAgainstSpec fails unless openapi.yaml describes an answer: its status,
// headers, content type and fields.
func checkAgainstSpec(t testing.TB, method, path string, r reply) {
	t.Helper()
	operation := spec().at("paths", path, strings.ToLower(method))
	if operation == nil {
		return // TestSpecListsThePaths covers those that are served
	}
	response := operation.at("responses", fmt.Sprint(r.status))
	mediaType, _, _ := mime.ParseMediaType(r.header.Get("Content-Type"))
	content := response.at("content", mediaType)
	if empty := response != nil && response["content"] == nil && r.text == ""; content == nil && !empty {
		t.Errorf("%s %s: openapi.yaml has no %d in %q: %.200s", method, path, r.status, mediaType, r.text)
	}
	for name := range response.at("headers") {
		if name != "Retry-After" && r.header.Get(name) == "" {
			t.Errorf("%s %s: no %s header", method, path, name)
		}
	}
	if schema := content.at("schema"); schema != nil {
		var body any
		if err := json.Unmarshal([]byte(r.text), &body); err != nil {
			t.Fatal(err)
		}
		checkValue(t, path, schema, body)
	}
}

func checkValue(t testing.TB, where string, schema object, value any) {
	t.Helper()
	kind := map[string]reflect.Kind{
		"object": reflect.Map, "array": reflect.Slice, "string": reflect.String, "integer": reflect.Float64, "boolean": reflect.Bool,
	}[schema["type"].(string)]
	enum, _ := schema["enum"].([]any)
	if reflect.ValueOf(value).Kind() != kind || enum != nil && !slices.Contains(enum, value) {
		t.Errorf("%s: %v does not fit %v", where, value, schema)
		return
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			checkValue(t, where+"[]", schema.at("items"), item)
		}
	case map[string]any:
		for name := range value {
			if schema.at("properties", name) == nil && schema["additionalProperties"] != true && schema.at("additionalProperties") == nil {
				t.Errorf("%s: openapi.yaml has no field %s", where, name)
			}
		}
		required, _ := schema["required"].([]any)
		for name := range schema.at("properties") {
			if field, ok := value[name]; ok || slices.Contains(required, any(name)) {
				checkValue(t, where+"."+name, schema.at("properties", name), field)
			}
		}
	}
}

func TestSpecListsThePaths(t *testing.T) {
	f := serve(t, newServer(t, Config{Guard: access.New(access.Config{APIToken: "user", AdminToken: "root"})}))
	var listed []string
	for path := range spec().at("paths") {
		for method := range spec().at("paths", path) {
			route := strings.ToUpper(method) + " " + path
			switch {
			case slices.Contains(f.patterns, path): // served for any method
				listed = append(listed, path)
			case path == "/": // which alone would match every path
				listed = append(listed, route+"{$}")
			default:
				listed = append(listed, route)
			}
			_, ownSecurity := spec().at("paths", path, method)["security"]
			if status := f.call(route, alice).status; !ownSecurity && status != http.StatusUnauthorized {
				t.Errorf("%s without a token: status %d", route, status)
			}
		}
	}
	slices.Sort(listed)
	if served := slices.Sorted(slices.Values(f.patterns)); !slices.Equal(listed, served) {
		t.Errorf("\nlisted %q\nserved %q", listed, served)
	}
	if r := f.call("GET /openapi.yaml", ""); r.text != string(openAPI) {
		t.Errorf("/openapi.yaml: %.100s", r.text)
	}
}

func TestSpecListsTheFieldsOfRequests(t *testing.T) {
	for name, value := range map[string]any{
		"Request": requestBody{}, "Limit": policy.Spec{}, "Batch": batchRequest{},
	} {
		listed := slices.Sorted(maps.Keys(spec().at("components", "schemas", name, "properties")))
		if fields := slices.Sorted(slices.Values(fieldsOf(reflect.TypeOf(value)))); !slices.Equal(listed, fields) {
			t.Errorf("%s:\nlisted %q\nserved %q", name, listed, fields)
		}
	}
}
