package weir_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/nodetest"
)

func TestAccountsThroughDifferentNodes(t *testing.T) {
	nodes, ctx, ok := startCluster(t, 3, ""), t.Context(), must(t)
	nodetest.Settle(t, nodes...)
	if err := nodes[0].Assign(ctx, weir.Assignment{Policy: "two", Key: "acme", Tier: "pro"}); err != nil {
		t.Fatal(err)
	}
	check := weir.Request{Policy: "fixed", Key: "acme", Cost: 120, ID: "req"}
	for i, n := range nodes {
		ok(n.Grant(ctx, weir.Request{Policy: "fixed", Key: "acme", Amount: 50, ID: "invoice"}))
		if res := ok(n.Check(ctx, check)); !res.Allowed || res.Used != 120 || res.Limit != 150 || i > 0 && !res.Repeated {
			t.Errorf("node %d gave %+v", i, res)
		}
		if res := ok(n.Peek(ctx, weir.Request{Policy: "two", Key: "acme"})); res.Limit != 4 {
			t.Errorf("node %d gives the assigned key %+v", i, res)
		}
	}
	check.Cost++
	if _, err := nodes[0].Check(ctx, check); !errors.Is(err, api.ErrConflict) {
		t.Errorf("other arguments gave %v", err)
	}
	if _, err := nodes[0].Grant(ctx, weir.Request{Policy: "two", Key: "acme", Amount: 1}); !errors.Is(err, api.ErrInvalid) {
		t.Errorf("a grant on a policy with no window gave %v", err)
	}

	var exported string
	for row, err := range nodes[1].Usage(ctx, "fixed", api.Current) {
		exported += fmt.Sprintln(row.Key, row.Used, row.Limit, err)
	}
	for a, err := range nodes[2].Assignments(ctx, "") {
		exported += fmt.Sprintln(a.Policy, a.Key, a.Tier, err)
	}
	if want := "acme 120 150 <nil>\ntwo acme pro <nil>\n"; exported != want {
		t.Errorf("exported %q, want %q", exported, want)
	}
}
