package forwardauth

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/front/route"
	"github.com/weir/weir/internal/test/nodetest"
)

const policies = `
policies:
  user: {limits: [{limit: 3, per: 1h}]}
  site: {limits: [{limit: 10, per: 1h}]}
routes:
  - match: GET /search/
    checks: [{policy: user, key: "header:Authorization"}, {policy: site, key: "const:all"}]
trusted_proxies: [10.0.0.0/8]
`

func start(t *testing.T, token string) (*Service, *strings.Builder) {
	n, log := nodetest.Start(t, policies), &strings.Builder{}
	return &Service{Limiter: n, Policies: n.Policies, Guard: access.New(access.Config{APIToken: token}), Logger: slog.New(slog.NewTextHandler(log, nil))}, log
}

// ask puts a question about GET /search/, with headers set by name and value.
func ask(handler func(http.ResponseWriter, *http.Request) error, peer string, headers ...string) (*httptest.ResponseRecorder, error) {
	r := httptest.NewRequest(http.MethodPost, "/v1/auth?policy=site&cost=0", nil)
	r.RemoteAddr = peer + ":4711"
	r.Header.Set("X-Forwarded-Method", "GET")
	r.Header.Set("X-Forwarded-Uri", "/search/")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	return w, handler(w, r)
}

func remaining(t *testing.T, s *Service, policy, key string) int64 {
	t.Helper()
	res, err := s.Limiter.Check(t.Context(), api.Request{Policy: policy, Key: key, Peek: true})
	if err != nil {
		t.Fatal(err)
	}
	return res.Remaining
}

func TestABlockedUserLeavesTheSharedQuotaAlone(t *testing.T) {
	s, _ := start(t, "")
	for i := range 20 {
		w, err := ask(s.Auth, "10.0.0.1", "Authorization", "Bearer secret")
		if err != nil || (w.Code == http.StatusOK) != (i < 3) || w.Header().Get("X-RateLimit-Limit") != "3" {
			t.Fatalf("request %d: %+v, %v", i, w, err)
		}
		if i >= 3 && (w.Code != http.StatusTooManyRequests || w.Header().Get("Retry-After") == "" || !strings.Contains(w.Body.String(), "3 per 1h")) {
			t.Fatalf("denial %d: %+v", i, w)
		}
	}
	if site, digest, raw := remaining(t, s, "site", "all"), remaining(t, s, "user", route.Digest("Bearer secret")), remaining(t, s, "user", "Bearer secret"); site != 7 || digest != 0 || raw != 3 {
		t.Errorf("left: %d for the site, %d under the digest, %d under the credential", site, digest, raw)
	}
	w, err := ask(s.Nginx, "10.0.0.1", "Authorization", "Bearer secret")
	if h := w.Header(); err != nil || w.Code != http.StatusForbidden || h.Get("X-Weir-Status") != "429" || h.Get("Retry-After") == "" || !strings.Contains(h.Get("X-Weir-Message"), "3 per 1h") {
		t.Errorf("for nginx: %+v, %v", w, err)
	}
}

func TestNoRouteMeans200(t *testing.T) {
	s, _ := start(t, "")
	if w, err := ask(s.Auth, "10.0.0.1", "X-Forwarded-Uri", "/about"); err != nil || w.Code != http.StatusOK || len(w.Header()) != 0 {
		t.Errorf("got %+v, %v", w, err)
	}
}

func TestWhoMayAsk(t *testing.T) {
	for _, c := range []struct {
		token, peer, name, value string
		want                     error
	}{
		{"t", "10.0.0.1", TokenHeader, "a visitor's", nil},
		{"t", "192.0.2.1", TokenHeader, "t", nil},
		{"t", "192.0.2.1", TokenHeader, "wrong", access.ErrUnauthenticated},
		{"t", "192.0.2.1", "Authorization", "Bearer t", access.ErrUnauthenticated},
		{"", "192.0.2.1", TokenHeader, "", access.ErrUnauthenticated},
		{"", "192.0.2.1", "X-Forwarded-For", "10.0.0.1", access.ErrUnauthenticated},
		{"", "10.0.0.1", "X-Forwarded-Method", "", api.ErrInvalid},
		{"", "10.0.0.1", "X-Forwarded-Uri", "", api.ErrInvalid},
	} {
		s, _ := start(t, c.token)
		_, err := ask(s.Auth, c.peer, c.name, c.value)
		if charged := remaining(t, s, "site", "all") < 10; !errors.Is(err, c.want) || charged != (err == nil) {
			t.Errorf("%+v: got %v, charged %t", c, err, charged)
		}
	}
}

func TestForwardedForCountsOnlyFromATrustedProxy(t *testing.T) {
	s, log := start(t, "t")
	for _, peer := range []string{"198.51.100.1", "198.51.100.1", "10.0.0.1"} {
		if _, err := ask(s.Auth, peer, TokenHeader, "t", "X-Forwarded-For", "192.0.2.6, 203.0.113.9"); err != nil {
			t.Fatal(err)
		}
	}
	for key, want := range map[string]int64{"198.51.100.1": 1, "203.0.113.9": 2, "192.0.2.6": 3} {
		if got := remaining(t, s, "user", key); got != want {
			t.Errorf("%s has %d left, want %d", key, got, want)
		}
	}
	if s.Ignored() != 2 || strings.Count(log.String(), "peer=198.51.100.1") != 1 {
		t.Errorf("counted %d, and logged:\n%s", s.Ignored(), log)
	}
}
