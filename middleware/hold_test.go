package middleware_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir/weir"
	"github.com/weir/weir/middleware"
	"github.com/weir/weir/weirtest"
)

const heldPolicies = `
policies:
  p:
    limits:
      - {name: requests, limit: 9, calendar: year}
      - {name: tokens, unit: tokens, limit: 1000, calendar: year}
      - {name: streams, algorithm: concurrency, limit: 1, lease: 3s}`

func expectUsed(t *testing.T, limiter weir.Limiter, want [3]int64) {
	t.Helper()
	res, err := limiter.Check(t.Context(), weir.Request{Policy: "p", Key: "k", Peek: true, Detail: true})
	if err != nil {
		t.Fatal(err)
	}
	if got := [3]int64{res.Limits[0].Used, res.Limits[1].Used, res.Limits[2].Used}; got != want {
		t.Errorf("the key has used %v, want %v", got, want)
	}
}

func byK(limiter weir.Limiter) *middleware.Middleware {
	return middleware.ByKey(limiter, "p", func(*http.Request) string { return "k" })
}

func TestASlotIsRenewedUntilItsHandlerEndsEvenInAPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := weirtest.New(t, weirtest.Policies(t, heldPolicies))
		handler := byK(limiter).Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			for range 5 {
				limiter.Advance(time.Second)
				time.Sleep(time.Second)
				synctest.Wait()
			}
			expectUsed(t, limiter, [3]int64{1, 0, 1})
			middleware.Settle(r.Context(), map[string]int64{"tokens": 70})
			panic(http.ErrAbortHandler)
		}))
		defer func() {
			if expectUsed(t, limiter, [3]int64{1, 70, 0}); recover() == nil {
				t.Error("the panic was swallowed")
			}
		}()
		handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
	})
}

// abandoning stands for a node whose answer has to wait: it makes the check, and
// then gives up if the caller has.
type abandoning struct{ *weirtest.Limiter }

func (l abandoning) Check(ctx context.Context, req weir.Request) (weir.Result, error) {
	res, err := l.Limiter.Check(context.WithoutCancel(ctx), req)
	if ctx.Err() != nil {
		return weir.Result{}, ctx.Err()
	}
	return res, err
}

func TestAVisitorWhoHasGoneAlreadyKeepsNoSlot(t *testing.T) {
	limiter := weirtest.New(t, weirtest.Policies(t, heldPolicies))
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	byK(abandoning{limiter}).Handler(http.NotFoundHandler()).ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(gone, http.MethodGet, "/", nil))
	expectUsed(t, limiter, [3]int64{1, 0, 0})
}

func TestAGRPCCallCountsByItsHTTPStatus(t *testing.T) {
	limiter := weirtest.New(t, weirtest.Policies(t, heldPolicies))
	m := byK(limiter)
	m.Counts = func(status int) bool { return status == http.StatusUnauthorized }
	for _, code := range []codes.Code{codes.OK, codes.Unauthenticated, codes.NotFound} {
		_, err := m.Unary(t.Context(), nil, &grpc.UnaryServerInfo{FullMethod: "/a.B/C"}, func(ctx context.Context, _ any) (any, error) {
			middleware.Settle(ctx, map[string]int64{"tokens": 5})
			return nil, status.Error(code, "")
		})
		if status.Code(err) != code {
			t.Errorf("got %v, want %v", err, code)
		}
	}
	expectUsed(t, limiter, [3]int64{1, 5, 0})
}

func TestAnUnknownUnitStillFreesTheSlot(t *testing.T) {
	limiter := weirtest.New(t, weirtest.Policies(t, heldPolicies))
	byK(limiter).Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		middleware.Settle(r.Context(), map[string]int64{"tokns": 5})
	})).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
	expectUsed(t, limiter, [3]int64{1, 0, 0})
}
