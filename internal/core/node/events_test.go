package node_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/test/nodetest"
)

// kinds lists the kinds of the events, the oldest first.
func kinds(list node.Events) string {
	var all []node.EventKind
	for _, e := range slices.Backward(list.Events) {
		all = append(all, e.Kind)
	}
	return fmt.Sprint(all)
}

func TestEventsOutlastAFloodOfActions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := nodetest.StartConfig(t, node.Config{Policies: nodetest.Policies(t, "policies: {api: {limits: [{limit: 2, per: 1m}]}}"), Memory: 1 << 20})
		time.Sleep(time.Second)
		n.PolicyFailed(api.ErrInvalid)
		time.Sleep(10 * time.Second)
		n.SetPolicies(n.Policies())
		time.Sleep(10 * time.Second)
		for i := range 20_000 {
			do(t, n, algo.Check, api.Request{Policy: "api", Key: fmt.Sprint(i)})
		}
		for range 1000 {
			do(t, n, algo.Reset, api.Request{Policy: "api", Key: "ann"})
		}
		time.Sleep(10 * time.Second)
		if got, want := kinds(n.Events(t.Context())), "[join problem reload recovery eviction]"; got != want {
			t.Errorf("the events are %s; want %s", got, want)
		}
		if actions := n.Actions(t.Context()); len(actions.Events) != 200 || !actions.Truncated {
			t.Errorf("%d actions are kept, and truncated is %v", len(actions.Events), actions.Truncated)
		}
	})
}

func TestAMemberThatLeavesIsListedOnce(t *testing.T) {
	nodes := nodetest.Cluster(t, 3, "", nil)
	leaver := nodes[2].Self().Name
	if err := nodes[2].Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	nodetest.Settle(t, nodes[:2]...)
	list := nodes[0].Events(t.Context())
	list.Events = slices.DeleteFunc(list.Events, func(e node.Event) bool { return e.Node != leaver || e.Kind == "join" })
	if got := kinds(list); got != "[leave]" {
		t.Errorf("its events are %s", got)
	}
}
