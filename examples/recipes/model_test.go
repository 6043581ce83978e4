package recipes

import (
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weir/weir/client"
	"github.com/weir/weir/policy"
)

func (c *cluster) testModel(t *testing.T) {
	policies, err := policy.Load("model.yaml")
	must(t, err)
	for _, s := range c.servers {
		defer s.Node().SetPolicies(s.Node().Policies())
		s.Node().SetPolicies(policies)
	}
	const half = 500
	// It makes half of its tokens, and then thinks until its caller hangs up.
	generate := func(r *http.Request) iter.Seq[string] {
		return func(yield func(string) bool) {
			for range half {
				if !yield("x") {
					return
				}
			}
			<-r.Context().Done()
		}
	}
	model := Model(c.Client, func(r *http.Request) Call { return Call{r.FormValue("key"), "acme", 2 * half} }, generate)
	ended := make(chan struct{}, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		model.ServeHTTP(w, r)
		ended <- struct{}{}
	}))
	defer server.Close()
	ask := func(key string, status int) (io.ReadCloser, http.Header) {
		t.Helper()
		res, err := server.Client().Get(server.URL + "?key=" + key)
		must(t, err)
		t.Cleanup(func() { res.Body.Close() })
		if res.StatusCode != status {
			server.CloseClientConnections()
			t.Fatalf("got %s, want %d", res.Status, status)
		}
		return res.Body, res.Header
	}
	expectUsed := func(policy, key, want string) {
		t.Helper()
		res, err := c.Peek(t.Context(), client.Request{Policy: policy, Key: key, Detail: true})
		must(t, err)
		var used []int64
		for _, l := range res.Limits[1:] { // the requests refill
			used = append(used, l.Used)
		}
		if fmt.Sprint(used) != want {
			t.Errorf("%s has used %v, want %s", key, used, want)
		}
	}

	var streams []io.ReadCloser
	for _, key := range []string{"bob", "ann", "ann", "ann", "ann", "ann"} {
		stream, _ := ask(key, 200)
		streams = append(streams, stream)
	}
	denied, header := ask("ann", 429)
	if body, _ := io.ReadAll(denied); !strings.Contains(string(body), "Limit of 5 at a time") || header.Get("X-Ratelimit-Remaining-Tokens") != "5000" {
		t.Errorf("a sixth stream got %s, with %v", body, header)
	}
	<-ended
	expectUsed("model-key", "ann", "[5000 75000 5]")
	for _, stream := range streams {
		_, err := io.ReadFull(stream, make([]byte, half))
		must(t, err)
		stream.Close()
		<-ended
	}
	expectUsed("model-key", "ann", "[2500 37500 0]")
	expectUsed("model-org", "acme", "[3000 45000]")
}
