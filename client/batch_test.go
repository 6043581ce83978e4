package client

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/nodetest"
)

func TestABatchInShares(t *testing.T) {
	t.Parallel()
	cl := new(cluster).start(t, 3)
	c := connect(t, Config{Addrs: []string{cl.members[0].addr}, Timeout: patient})
	awaitDirect(t, c, cl)
	// Each key comes twice, with a cost of its own.
	var reqs []Request
	for i := range 100 {
		reqs = append(reqs, Request{Policy: "count", Key: fmt.Sprint(i % 50), Cost: int64(1 + i%50)})
	}
	if shares := c.nodes.table.Load().divide(reqs); len(shares) != 3 {
		t.Fatalf("it has %d shares", len(shares))
	}
	var rounds int64
	charge := func(when string) {
		t.Helper()
		for i, res := range must(c.Batch(t.Context(), reqs, false)) {
			if want := (2*rounds + 1 + int64(i/50)) * reqs[i].Cost; res.Degraded || res.Limit-res.Remaining != want {
				t.Fatalf("%s: check %d got %+v, want %d used", when, i, res, want)
			}
		}
		rounds++
	}
	charge("at first")

	for _, bad := range []Request{
		{Policy: "none", Key: "k"}, {Policy: "count", Key: "k", Tier: "none"}, {Policy: "count"},
		{Policy: "count", Key: "k", Cost: -1}, {Policy: "count", Key: "k", Limits: []Limit{{}}},
	} {
		everywhere := slices.Clone(reqs)
		for i := range 50 {
			spread := bad
			spread.Key = strings.Repeat(bad.Key, 1+i)
			everywhere = append(everywhere, spread)
		}
		for _, batch := range [][]Request{everywhere[:101], everywhere} {
			if _, err := c.Batch(t.Context(), batch, false); !refused(err) || !strings.Contains(err.Error(), "checks[100]") {
				t.Errorf("%d checks, with %+v: %v", len(batch), bad, err)
			}
		}
	}
	charge("after the refusals")

	cl.members[1].SetPolicies(nodetest.Policies(t, ""))
	charge("with a node that lacks the policy")
	for _, m := range cl.members {
		m.SetPolicies(nodetest.Policies(t, ""))
	}
	if _, err := c.Batch(t.Context(), reqs, false); !errors.Is(err, ErrUnknownPolicy) {
		t.Errorf("with no node that has it: %v", err)
	}
}
