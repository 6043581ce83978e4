package cluster

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/weir/weir/internal/rpc/secret"
)

// Two clusters have one secret and one name. A node of the second takes the
// address and name of a node of the first, while both have news to spread.
func TestClustersStayApartWhenAnAddressIsReused(t *testing.T) {
	for name, stop := range map[string]func(*node){
		"crashed": (*node).crash,
		"left":    func(n *node) { n.Leave(time.Nanosecond); n.crash() }, // too soon for all to hear of it
	} {
		// The first cluster takes the old node for alive, then for suspect, then for dead.
		for _, gap := range []time.Duration{0, 5 * time.Second, 20 * time.Second} {
			t.Run(fmt.Sprint(name, " ", gap, " before"), func(t *testing.T) {
				simulate(t, func(w world) {
					shared := secret.Generate()
					join := func(at, seed int) *node {
						return w.start(at, Config{Keys: keys(w.T, shared), Join: []string{ip(seed)}})
					}
					first, second := []*node{join(0, 0), join(1, 0), join(2, 0)}, []*node{join(100, 100)}
					w.meet(time.Second, first...)
					listener := w.start(50, Config{Keys: keys(w.T, shared), Join: []string{ip(0)}, Stateless: true})
					time.Sleep(time.Second)
					stop(first[2])
					time.Sleep(gap)
					first, second = first[:2], append(second, join(2, 100))
					for i := range 5 {
						first, second = append(first, join(3+i, 0)), append(second, join(101+i, 100))
						time.Sleep(3 * time.Second)
					}
					time.Sleep(5 * time.Minute) // through memberlist's own exchanges
					w.meet(0, first...)
					w.meet(0, second...)
					if !lists(listener, first...) {
						w.Errorf("a stateless member of the first lists %v", listener.Members())
					}
				})
			})
		}
	}
}

// The test above seldom has a stream sent to the old boot, so this sends one.
func TestExchangeForAnotherBootIsRefused(t *testing.T) {
	simulate(t, func(w world) {
		a, b := w.start(1, Config{}), w.start(2, Config{})
		earlier := b.Self()
		earlier.ID++
		if err := a.joiner.exchange(onlyBoot(earlier)); err == nil || !together(a) || !together(b) {
			w.Errorf("the error is %v, and they list %v and %v", err, a.Members(), b.Members())
		}
		if err := a.joiner.exchange(onlyBoot(b.Self())); err != nil {
			w.Fatal(err)
		}
		w.meet(time.Second, a, b)
	})
}

func TestLostMemberIsNotDialled(t *testing.T) {
	simulate(t, func(w world) {
		nodes := w.form(3)
		nodes[2].crash()
		nodes[0].Lost(nodes[2].Self().ID)
		time.Sleep(2 * time.Minute)
		sockets, err := w.Host(ip(2)).Transport(":7072")
		if err != nil {
			w.Fatal(err)
		}
		defer func() { _ = sockets.Shutdown() }()
		select {
		case <-sockets.PacketCh():
			w.Error("its address got a packet")
		case <-sockets.StreamCh():
			w.Error("its address was dialled")
		case <-time.After(10 * time.Minute):
		}
	})
}

// firstRelease gossips as protocol 1 did, with no labels, and notes whom it is asked to admit.
type firstRelease struct {
	memberlist.Delegate
	asked chan *memberlist.Node
}

func (firstRelease) NodeMeta(int) []byte    { return []byte(`{"v":1,"f":1,"p":7073}`) }
func (firstRelease) LocalState(bool) []byte { return nil }

func (r firstRelease) NotifyAlive(n *memberlist.Node) error {
	if n.Name != "1/old" {
		r.asked <- n
		return errNewer
	}
	return nil
}

func TestFirstReleaseIsRefusedAndCanTellWhy(t *testing.T) {
	for _, oldJoins := range []bool{true, false} {
		simulate(t, func(w world) {
			sockets, err := w.Host(ip(1)).Transport(":7072")
			if err != nil {
				w.Fatal(err)
			}
			release, conf := firstRelease{asked: make(chan *memberlist.Node, 1)}, memberlist.DefaultLANConfig()
			conf.Name, conf.Transport, conf.Delegate, conf.Alive, conf.LogOutput = "1/old", sockets, release, release, io.Discard
			old, err := memberlist.Create(conf)
			if err != nil {
				w.Fatal(err)
			}
			defer func() { _ = old.Shutdown() }()
			n := w.start(2, Config{})
			if !oldJoins {
				n.Meet(ip(1) + ":7072")
			} else if _, err := old.Join([]string{n.Self().Gossip}); err != nil {
				w.Fatal(err)
			}
			if told := string((<-release.asked).Meta); !strings.Contains(told, `"v":2`) {
				w.Errorf("the old node was told %s", told)
			}
			time.Sleep(time.Second)
			if log := n.logged(); !together(n) || !strings.Contains(log, "stop all nodes, then start all on the same data") {
				w.Errorf("members %v, and the log:\n%s", n.Members(), log)
			}
		})
	}
}
