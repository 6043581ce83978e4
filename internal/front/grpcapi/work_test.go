package grpcapi

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/test/nodetest"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

func TestTicketsAndWaitingInUnaryCalls(t *testing.T) {
	f, ctx := serve(t, nodetest.Start(t, `
policies:
  model:
    limits:
      - {name: tokens, unit: tokens, algorithm: sliding_log, limit: 1000, per: 1h}
      - {name: streams, algorithm: concurrency, limit: 1, lease: 1m}
`), open), t.Context()
	check := &weirv1.Request{Policy: "model", Key: "k", Costs: map[string]int64{"tokens": 900}}
	ticket := must(f.Check(ctx, check)).Ticket
	for _, res := range []*weirv1.Result{must(f.Check(ctx, check)), must(f.Batch(ctx, &weirv1.BatchRequest{Checks: []*weirv1.Request{check}})).Results[0]} {
		if !strings.HasPrefix(res.Message, "Rate limit of 1,000 tokens per hour reached") || res.Limits != nil {
			t.Errorf("a denial without detail is %v", res)
		}
	}

	waited := make(chan *weirv1.Result)
	go func() {
		waited <- must(f.Check(ctx, &weirv1.Request{Policy: "model", Key: "k", WaitNs: int64(time.Minute), Detail: true}))
	}()
	must(f.Renew(ctx, &weirv1.Request{Ticket: ticket}))
	settle := &weirv1.Request{Ticket: ticket, Costs: map[string]int64{"tokens": 200}}
	if first, second := must(f.Settle(ctx, settle)), must(f.Settle(ctx, settle)); first.Repeated || !second.Repeated {
		t.Errorf("settling twice gave %v and %v", first, second)
	}
	if res := <-waited; !res.Allowed || res.Limits[0].Used != 200 || res.Limits[1].Used != 1 {
		t.Errorf("the waiter got %v", res)
	}
	if _, err := f.Renew(ctx, &weirv1.Request{Ticket: ticket}); status.Code(err) != codes.FailedPrecondition {
		t.Errorf("renewing a settled ticket gave %v", err)
	}
}
