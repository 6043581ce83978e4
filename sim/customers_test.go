package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/node"
)

// Customers are many keys of one strict quota, on all partitions, which only the
// script touches. So it can say just what usage they must have, and they can fill
// the memory. They check the promises on eviction, and that no loss is silent.

// longKey returns a key so long that about a thousand fill the least budget.
func longKey(kind string, i int) string { return fmt.Sprint(kind, i, strings.Repeat(".", 900)) }

// each applies an operation to the keys of a kind, from and to those numbers.
func (r *run) each(via *process, op algo.Op, req api.Request, kind string, from, to int) (results []api.Result) {
	atOnce := 256
	if r.queue > 0 {
		atOnce = r.queue / 4
	}
	for ; from < to; from += atOnce {
		first := len(results)
		pending := make([]*node.Pending, min(atOnce, to-from))
		for i := range pending {
			req.Key = longKey(kind, from+i)
			var result api.Result
			p, err := via.Begin(op, &req, node.Usual, &result)
			r.must(err)
			results, pending[i] = append(results, result), p
		}
		for i, p := range pending {
			if p != nil {
				var err error
				results[first+i], err = p.Wait(context.Background())
				r.must(err)
			}
		}
	}
	return results
}

func (r *run) eachCustomer(via *process, op algo.Op, cost int64) []api.Result {
	return r.each(via, op, api.Request{Policy: customerPolicy, Cost: cost}, "customer", 0, r.customers)
}

func (r *run) blockCustomers(blocked bool) {
	o := api.Override{Policy: customerPolicy}
	if blocked {
		o.Until = time.Now().Add(day)
	}
	for i := range r.customers {
		o.Key = longKey("customer", i)
		r.must(r.anyServing().Override(context.Background(), o))
	}
}

// fill adds customers with some usage until they take a share of all memory.
func (r *run) fill(share float64, cost int64) {
	for r.memoryUsed() < share && !r.t.Failed() {
		r.each(r.anyServing(), algo.Charge, api.Request{Policy: customerPolicy, Cost: cost}, "customer", r.customers, r.customers+32)
		if r.customers += 32; r.customers > 50_000 {
			r.t.Errorf("customers: %d of them take only %.2f of the memory", r.customers, r.memoryUsed())
		}
	}
}

func (r *run) memoryUsed() float64 {
	var used, budget int64
	for _, p := range r.holders() {
		m := p.Status().Memory
		used, budget = used+m.UsedBytes, budget+m.BudgetBytes
	}
	return float64(used) / float64(budget)
}

// flood checks new keys of a policy, once each.
func (r *run) flood(policy string, keys int, cost int64) {
	r.each(r.anyServing(), algo.Check, api.Request{Policy: policy, Cost: cost}, "invented", r.invented, r.invented+keys)
	r.invented += keys
}

// expect requires every customer to show from used to most, and not `degraded`. If
// loss is excused, one may show less, but must then say `degraded`, and the
// cluster must not be healthy.
func (r *run) expect(used, most int64, excused bool) {
	wrong := make(map[string]int)
	short := false
	for _, result := range r.eachCustomer(r.anyServing(), algo.Peek, 1) {
		switch seen := customerLimit - result.Remaining; {
		case result.Reason == api.Blocked:
			wrong["the override is in force"]++
		case seen > most:
			wrong[fmt.Sprintf("invented: the usage is %d", seen)]++
		case seen < used && !excused:
			wrong[fmt.Sprintf("lost: the usage is %d", seen)]++
		case seen < used && !result.Degraded:
			wrong[fmt.Sprintf("lost in silence: the usage is %d", seen)]++
		case result.Degraded && !excused:
			wrong["a degraded answer"]++
		case seen < used:
			short = true
		}
	}
	for what, count := range wrong {
		r.t.Errorf("customers: %s, for %d of %d that used %d", what, count, r.customers, used)
	}
	if short && !r.await(3*time.Second, func() bool { return !r.healthy() }) {
		r.t.Error("customers: lost in silence: the cluster is healthy")
	}
}

// expectDegraded requires every customer's answer through a node to say so.
func (r *run) expectDegraded(via *process) {
	if slices.ContainsFunc(r.eachCustomer(via, algo.Peek, 1), func(result api.Result) bool { return !result.Degraded }) {
		r.t.Errorf("customers: lost in silence: an answer through %s is not degraded", via.machine.name)
	}
}
