//go:build linux

package faults

import (
	"net"
	"testing"
	"time"

	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/test/proctest"
)

// pair starts a seed, and a node that joins it.
func pair(t *testing.T, args ...string) (seed, joiner *proctest.Process) {
	seed, joiner = proctest.New(t, args...), proctest.New(t, args...)
	joiner.Args = append(joiner.Args, "--join="+seed.Gossip)
	startAll(seed, joiner)
	return seed, joiner
}

func TestClustersStayApartWhenAnAddressIsReused(t *testing.T) {
	for name, end := range map[string]func(*proctest.Process){"crash": (*proctest.Process).Kill, "goodbye": (*proctest.Process).Terminate} {
		t.Run("after a "+name, func(t *testing.T) {
			t.Parallel()
			args, k := []string{quota(t), "--secret=" + secret.Generate()}, first(1000)
			a, departed := pair(t, args...)
			b := proctest.Start(t, args...)
			k.spend(t, a, 100)
			k.spend(t, b, 7)
			end(departed)
			heir := proctest.New(t, append(args, "--join="+b.Gossip, "--name=heir")...)
			heir.Gossip, heir.Peer = departed.Gossip, departed.Peer
			startAll(b, heir)
			time.Sleep(5 * time.Second) // they must not merge in this time
			startAll(a)
			startAll(b, heir)
			k.expect(t, a, 100, 100)
			k.expect(t, heir, 7, 7)
		})
	}
}

func TestClusterStopsDiallingAMemberThatLeft(t *testing.T) {
	t.Parallel()
	_, departed := pair(t, quota(t))
	departed.Terminate()
	time.Sleep(35 * time.Second)
	called := make(chan string, 3)
	for _, address := range []string{departed.Gossip, departed.Peer} {
		l, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		go func() {
			if conn, err := l.Accept(); err == nil {
				conn.Close()
				called <- address
			}
		}()
	}
	select {
	case address := <-called:
		t.Errorf("%s was dialled", address)
	case <-time.After(10 * time.Second):
	}
}

// As when a stale DNS cache answers the join name.
func TestClusterWhoseNodesAreEachToldOnlyOfThemselves(t *testing.T) {
	t.Parallel()
	policy := quota(t)
	all, k := proctest.Cluster(t, 3, policy), first(1000)
	k.spend(t, all[0], 100)
	time.Sleep(durable)
	killAll(all...)
	for _, p := range all {
		p.Args = []string{policy, "--join=" + p.Gossip}
	}
	startAll(all...)
	k.expect(t, all[0], 100, 100)

	t.Log("at new addresses they cannot find each other, and say so")
	killAll(all...)
	for i, old := range all {
		all[i] = proctest.New(t, policy, "--name="+old.Gossip)
		all[i].Dir, all[i].Args = old.Dir, append(all[i].Args, "--join="+all[i].Gossip)
		all[i].Start()
	}
	for _, p := range all {
		p.WaitReady()
		if degraded := k.spend(t, p, 10); degraded != k.to {
			t.Errorf("only %d answers of %s are degraded", degraded, p.Gossip)
		}
		run(t, p, 3, "", "status")
	}
	for _, p := range all[1:] {
		p.Terminate()
		p.Args = append(p.Args, "--join="+all[0].Gossip)
	}
	startAll(all...)
	k.expect(t, all[0], 100, 130)
}
