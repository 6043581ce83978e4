package keeper_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/simnet"
)

func TestAnOverrideOnARangeCoversItsAddressesThroughEveryFault(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		nodes, hosts := simulated(t, network, nil)
		n := nodes[0]
		set := func(key string, allow bool, span time.Duration) {
			o := api.Override{Policy: "local", Key: key, Allow: allow}
			if span > 0 {
				o.Until = time.Now().Add(span)
			}
			if err := n.Override(t.Context(), o); err != nil {
				t.Fatal(err)
			}
		}
		expect := func(when string, want map[string]string) {
			t.Helper()
			for format, want := range want {
				for i := range 2 * partitions {
					req := api.Request{Policy: "local", Key: fmt.Sprintf(format, i), Cost: limit + 1}
					if got := verdict(n.Do(t.Context(), algo.Peek, &req)); got != want {
						t.Fatalf("%s, %s is %s; want %s", when, req.Key, got, want)
					}
				}
			}
		}
		const free = "cost_exceeds_limit"
		set("198.51.0.0/16", false, time.Hour)
		set("198.51.100.0/24", true, time.Minute)
		set("2001:db8::/32", false, time.Hour)
		for i := range 2 * partitions { // so that every node holds some
			set(fmt.Sprintf("10.%d.0.0/16", i), false, time.Hour)
		}
		all := map[string]string{
			"198.51.7.%d": "blocked", "198.51.100.%d": "allowed", "198.52.0.%d": free, "10.%d.0.1": "blocked",
			"2001:db8:%x::/64": "blocked", "::ffff:198.51.7.%d": "blocked", "user%d": free,
		}
		expect("at once", all)
		hosts[1].Vanish()
		expect("during a takeover", all)
		time.Sleep(time.Minute + time.Second)
		expect("after the narrower has ended", map[string]string{"198.51.100.%d": "blocked", "10.%d.0.1": "blocked"})
		set("198.51.0.0/16", false, 0)
		expect("after a lift", map[string]string{"198.51.7.%d": free})
	})
}

func TestAFullQueueAdmitsNothingThatTheBackupKnowsToDeny(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		n, others := trio(t, network)
		keys := placed("n1", "n0")
		for _, mode := range []string{"local", "allow"} {
			if err := n.Override(t.Context(), api.Override{Policy: mode, Key: keys[mode].Key, Until: time.Now().Add(time.Hour)}); err != nil {
				t.Fatal(err)
			}
		}
		spent := neighbour(keys["local"])
		spent.Cost = limit
		must(n.Check(t.Context(), spent))
		others[0].Pause()
		defer others[0].Resume()
		fillQueue(n, keys["shadow"])
		expect(t, n, "with the queue full", keys, map[string][]string{"local": {"blocked?"}, "allow": {"blocked?"}})
		if got := verdict(n.Check(t.Context(), spent)); got != "over_limit?" {
			t.Errorf("a key that has used its limit is %s", got)
		}
	})
}
