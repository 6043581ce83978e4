package cluster

import (
	"strings"
	"testing"
	"time"
)

func (w world) follows(limit time.Duration, stateless *node, holders ...*node) {
	w.Helper()
	within(w.T, limit, "the stateless member lists just the holders", func() bool { return lists(stateless, holders...) })
}

func TestStatelessMembersAreListedByNoOne(t *testing.T) {
	simulate(t, func(w world) {
		holders := w.form(3)
		a, b := w.start(10, Config{Stateless: true, Join: []string{ip(0)}}), w.start(11, Config{Stateless: true})
		b.Meet(holders[1].Self().Gossip)
		for _, wait := range []time.Duration{100 * time.Millisecond, 5 * time.Minute} {
			time.Sleep(wait)
			w.follows(0, a, holders...)
			w.follows(0, b, holders...)
		}
		for _, n := range append(holders, a, b) {
			want := len(holders)
			if n == a || n == b {
				want = 1
			}
			if got := n.list.NumMembers(); got != want || n.logged() != "" {
				w.Errorf("%s has %d in its memberlist, want %d, and logged %q", n.Self().Name, got, want, n.logged())
			}
		}
		a.Leave(time.Hour)
		w.meet(0, holders...)
	})
}

func TestStatelessMemberFollowsTheHolders(t *testing.T) {
	simulate(t, func(w world) {
		n := w.start(10, Config{Stateless: true, Join: []string{ip(0)}})
		time.Sleep(5 * time.Minute)
		holders := w.form(3)
		w.follows(5*time.Second, n, holders...)

		time.Sleep(5 * time.Minute)
		holders = append(holders, w.start(3, Config{Join: []string{ip(0)}}))
		w.follows(40*time.Second, n, holders...)

		holders[0].host.Vanish() // its only seed
		w.follows(2*time.Minute, n, holders[1:]...)

		for _, h := range holders {
			h.crash()
		}
		w.follows(time.Minute, n)
		w.follows(3*time.Second, n, w.start(0, Config{}))
	})
}

func TestStatelessMemberOfAnotherClusterIsToldSo(t *testing.T) {
	simulate(t, func(w world) {
		holder, n := w.start(1, Config{Cluster: "a"}), w.start(2, Config{Cluster: "b", Stateless: true, Join: []string{ip(1)}})
		time.Sleep(time.Second)
		if !lists(n) || !strings.Contains(n.logged(), "its_cluster=a") || !strings.Contains(holder.logged(), "/n2 its_cluster=b") {
			w.Errorf("members %v, and the logs:\n%s%s", n.Members(), n.logged(), holder.logged())
		}
	})
}

func TestStatelessMemberBindsNoPort(t *testing.T) {
	holder := start(t, Config{Bind: anyPort})
	taken := holder.Self().Gossip
	n := start(t, Config{Stateless: true, Bind: taken, Join: []string{taken}})
	within(t, soon, "it lists the holder", func() bool { return lists(n, holder) })
	if self := n.Self(); self.Gossip != "" || self.Peer != "" || !n.Seeded() {
		t.Errorf("it is %+v, and Seeded is %v", self, n.Seeded())
	}
}
