package node_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/export"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/test/nodetest"
)

const plans = `
policies:
  quota:
    limits: [{name: rate, limit: 1000000, per: 1s}, {name: monthly, calendar: month, limit: 10000, notify: [1%]}]
    tiers: {pro: {monthly: {limit: 20000}}, gold: {monthly: {limit: 30000}}}
    keys: {listed: gold}
  small: {limits: [{calendar: year, limit: 3}]}
`

// asker makes requests that must not fail.
type asker struct {
	t *testing.T
	*node.Node
}

func (a asker) do(op algo.Op, req api.Request) api.Result {
	a.t.Helper()
	res, err := a.Do(a.t.Context(), op, &req)
	if err != nil {
		a.t.Fatal(err)
	}
	return res
}

func (a asker) assign(list ...api.Assignment) {
	a.t.Helper()
	if err := a.Assign(a.t.Context(), list, false); err != nil {
		a.t.Fatal(err)
	}
}

func TestTheHolderPicksTheTierWithNoPolicyFile(t *testing.T) {
	nodes := nodetest.Cluster(t, 2, plans, func(i int, c *node.Config) {
		if i == 1 {
			c.Policies = nil
		}
	})
	a := asker{t, nodes[0]}
	own := map[string]api.Numbers{"monthly": {Limit: new(int64(7))}}
	for i := range 16 { // so that each node holds some
		key := fmt.Sprint(i)
		expect := func(tier string, limit int64) {
			t.Helper()
			if res := a.do(algo.Check, api.Request{Policy: "quota", Key: key, Tier: tier, Detail: true}); res.Limit != limit || res.Limits[1].Definition.Limit != limit {
				t.Fatalf("%s in tier %q got %+v; want %d", key, tier, res, limit)
			}
		}
		if i == 0 {
			key = "listed"
			expect("", 30000)
		}
		a.assign(api.Assignment{Policy: "quota", Key: key}, api.Assignment{Policy: "quota", Key: key, Tier: "pro"})
		expect("", 20000)
		expect("gold", 30000)
		a.assign(api.Assignment{Policy: "quota", Key: key, Tier: "pro", Limits: own})
		a.do(algo.Grant, api.Request{Policy: "quota", Key: key, Name: "monthly", Amount: 3})
		expect("gold", 10)
		a.assign(api.Assignment{Policy: "quota", Key: key, Tier: "pro"})
		expect("", 20003)
	}

	a.SetPolicies(nodetest.Policies(t, strings.ReplaceAll(plans, "pro:", "team:")))
	if res := a.do(algo.Peek, api.Request{Policy: "quota", Key: "listed"}); res.Limit != 10003 || !strings.Contains(fmt.Sprint(a.Status().Problems), `"pro" of "quota"`) {
		t.Errorf("with its tier gone, a key got %+v, and the problems are %v", res, a.Status().Problems)
	}
}

func TestACheckOnAnAccountAllocatesNothing(t *testing.T) {
	a := asker{t, nodetest.Start(t, plans)}
	a.assign(api.Assignment{Policy: "quota", Key: "k", Tier: "pro", Limits: map[string]api.Numbers{"rate": {Burst: new(int64(5000))}}})
	a.do(algo.Grant, api.Request{Policy: "quota", Key: "k", Name: "monthly", Amount: 3})
	a.do(algo.Check, api.Request{Policy: "quota", Key: "k", Cost: 500}) // past the threshold
	if n := testing.AllocsPerRun(100, func() { _, _ = a.Check(t.Context(), api.Request{Policy: "quota", Key: "k"}) }); n > 0 {
		t.Errorf("a check makes %v allocations", n)
	}
}

func TestAnIDIsAppliedOnce(t *testing.T) {
	a := asker{t, nodetest.Start(t, plans)}
	expect := func(op algo.Op, cost int64, id string, allowed, repeated bool, used int64) api.Result {
		t.Helper()
		res := a.do(op, api.Request{Policy: "small", Key: "k", Cost: cost, ID: id})
		if res.Allowed != allowed || res.Repeated != repeated || res.Used != used {
			t.Fatalf("%s %s got %+v", op.Traits().Name, id, res)
		}
		return res
	}
	first := expect(algo.Check, 3, "a", true, false, 3)
	if again := expect(algo.Check, 3, "a", true, true, 3); !again.At.Equal(first.At) {
		t.Errorf("the repeat is of %v, and the first of %v", again.At, first.At)
	}
	expect(algo.Check, 1, "b", false, false, 3)
	expect(algo.Refund, 2, "a", true, false, 1)
	expect(algo.Refund, 2, "a", true, true, 1)
	expect(algo.Check, 1, "b", true, false, 2)
	expect(algo.Charge, 5, "a", true, false, 7)
	expect(algo.Charge, 5, "a", true, true, 7)
	if _, err := a.Check(t.Context(), api.Request{Policy: "small", Key: "k", Cost: 2, ID: "a"}); !errors.Is(err, api.ErrConflict) {
		t.Errorf("other arguments got %v", err)
	}
}

func TestABatchWithAnIDIsAppliedOnce(t *testing.T) {
	a := asker{t, nodetest.Start(t, plans)}
	for _, atomic := range []bool{false, true} {
		check := api.Request{Policy: "small", Key: fmt.Sprint(atomic), ID: "batch"}
		for try := range 2 {
			results, err := a.Batch(t.Context(), []api.Request{check, check, check}, atomic)
			if err != nil || !results[2].Allowed || results[2].Repeated != (try > 0) || results[2].Used != 3 {
				t.Errorf("atomic %t, try %d: got %+v, %v", atomic, try, results, err)
			}
		}
	}
	// Each passes its peek, so the first is charged and then undone, id and all.
	check := api.Request{Policy: "small", Key: "k", Cost: 2, ID: "denied"}
	if results, err := a.Batch(t.Context(), []api.Request{check, check}, true); err != nil || results[1].Allowed {
		t.Errorf("got %+v, %v", results, err)
	}
	if res := a.do(algo.Check, check); res.Repeated || res.Used != 2 {
		t.Errorf("after a denied batch, its first check got %+v", res)
	}
}

func TestARetryThatIsDeniedRefundsNoWorkThatWasDone(t *testing.T) {
	a := asker{t, nodetest.Start(t, plans)}
	billed, other := api.Request{Policy: "quota", Key: "acme", Cost: 1000, ID: "work"}, api.Request{Policy: "small", Key: "k", Cost: 2}
	for try, batch := range [][]api.Request{
		{billed, other},
		{billed, other}, // denied at its peek
		{billed, {Policy: "small", Key: "late", Cost: 2, ID: "a"}, {Policy: "small", Key: "late", Cost: 2, ID: "b"}}, // and after it
	} {
		results, err := a.Batch(t.Context(), batch, true)
		if err != nil || results[len(batch)-1].Allowed != (try == 0) {
			t.Fatalf("try %d: got %+v, %v", try, results, err)
		}
		if res := a.do(algo.Peek, api.Request{Policy: "quota", Key: "acme", Detail: true}); res.Limits[1].Used != 1000 {
			t.Errorf("after try %d the key has used %d", try, res.Limits[1].Used)
		}
	}
}

func TestAConflictInABatchNamesItsCheck(t *testing.T) {
	a := asker{t, nodetest.Start(t, plans)}
	a.do(algo.Check, api.Request{Policy: "small", Key: "k", ID: "used"})
	_, err := a.Batch(t.Context(), []api.Request{{Policy: "small", Key: "other"}, {Policy: "small", Key: "k", ID: "used", Cost: 2}}, false)
	if !errors.Is(err, api.ErrConflict) || !strings.HasPrefix(err.Error(), "checks[1]: ") || !strings.Contains(err.Error(), "other checks were made") {
		t.Errorf("got %v", err)
	}
}

func TestAnExportHasEveryKeyOnceHoweverManyPagesItTakes(t *testing.T) {
	a := asker{t, nodetest.StartIn(t, node.Environment{Partitions: 2}, node.Config{Policies: nodetest.Policies(t, plans)})}
	const keys = 3000
	for i := range keys {
		a.do(algo.Charge, api.Request{Policy: "small", Key: fmt.Sprintf("%01000d", i), Cost: 1})
	}
	a.do(algo.Check, api.Request{Policy: "quota", Key: "of another policy"})
	rows, seen := 0, make(map[string]bool)
	for row, err := range a.Exporter().Usage(t.Context(), "small", api.Current) {
		if rows, seen[row.Key] = rows+1, true; err != nil || row.Used != 1 {
			t.Fatalf("got %+v, %v", row, err)
		}
	}
	if rows != keys || len(seen) != keys {
		t.Errorf("there are %d rows, of %d keys", rows, len(seen))
	}
}

// A gRPC caller passes each page's name back, and so can pass any.
func FuzzPageNames(f *testing.F) {
	n := nodetest.StartIn(f, node.Environment{Partitions: 2}, node.Config{Policies: nodetest.Policies(f, plans)})
	for i := range 10 {
		if _, err := n.Check(f.Context(), api.Request{Policy: "small", Key: fmt.Sprint(i)}); err != nil {
			f.Fatal(err)
		}
	}
	for _, name := range []string{"", "\x00", "\x00\x005", "\x00\x01", "\xff\xff"} {
		f.Add(uint8(export.CurrentUsage), name)
	}
	f.Fuzz(func(t *testing.T, subject uint8, name string) {
		page, err := n.Exporter()(t.Context(), export.Request{Policy: "small", Subject: export.Subject(subject), Page: name})
		if err != nil && !errors.Is(err, api.ErrInvalid) || err == nil && page.Next != "" && page.Next <= name {
			t.Errorf("got %+v, %v", page, err)
		}
	})
}
