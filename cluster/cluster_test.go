package cluster

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/rpc/secret"
)

func TestMembersDescribeThemselves(t *testing.T) {
	simulate(t, func(w world) {
		name := "a/b \xff" + strings.Repeat("é", 125)
		a := w.start(1, Config{Self: Member{Node: 9, Name: name, Zone: "z\xff", Memory: 64 << 20, Features: 5, API: "[::]:7071"}})
		b := w.start(2, Config{Join: []string{ip(1)}})
		w.meet(time.Second, a, b)
		want := Member{
			ID: a.Self().ID, Node: 9, Name: name, Zone: "z\xff", Memory: 64 << 20, Features: 5,
			Gossip: "10.0.0.1:7072", Peer: "10.0.0.1:7073", API: "10.0.0.1:7071",
		}
		if got := b.Members()[0]; got != want {
			w.Errorf("got %+v, want %+v", got, want)
		}
		time.Sleep(time.Minute)
		if log := a.logged() + b.logged(); log != "" {
			w.Errorf("a healthy cluster logged %s", log)
		}
	})
}

func TestChangedMayReadMembers(t *testing.T) {
	simulate(t, func(w world) {
		var a atomic.Pointer[node]
		seen := make(chan int, 10)
		a.Store(w.start(1, Config{Changed: func() { seen <- len(a.Load().Members()) }}))
		b := w.start(2, Config{Join: []string{ip(1)}})
		w.meet(time.Second, a.Load(), b)
		b.Leave(time.Second)
		if joined, left := <-seen, <-seen; joined != 1 || left != 0 {
			w.Errorf("Changed saw %d members and then %d", joined, left)
		}
	})
}

func TestManyStartAtOnce(t *testing.T) {
	simulate(t, func(w world) {
		w.SetLoss(0.05) // so that rumours miss some
		w.form(30)
	})
}

func TestCrashIsFound(t *testing.T) {
	for _, count := range []int{2, 3, 9} {
		simulate(t, func(w world) {
			nodes := w.form(count)
			nodes[0].host.Vanish()
			w.meet(25*time.Second, nodes[1:]...)
		})
	}
}

func TestSlowNodesAreNotDropped(t *testing.T) {
	simulate(t, func(w world) {
		var changes atomic.Int64
		nodes := append(w.form(3), w.start(3, Config{Join: []string{ip(0)}, Changed: func() { changes.Add(1) }}))
		w.meet(3*time.Second, nodes...)
		w.SetDelay(0, 100*time.Millisecond)
		w.SetLoss(0.02)
		for i := range 40 {
			nodes[i%4].host.Pause()
			time.Sleep(time.Second)
			nodes[i%4].host.Resume()
			time.Sleep(500 * time.Millisecond)
		}
		if n := changes.Load(); n != 3 {
			w.Errorf("%d changes, want only the 3 joins", n)
		}
	})
}

func TestLateSeedIsMetQuicklyDespiteDeadOnes(t *testing.T) {
	simulate(t, func(w world) {
		w.Host(ip(2)).Crash()
		a := w.start(1, Config{Join: []string{ip(8), ip(9), ip(2)}})
		time.Sleep(200 * time.Millisecond)
		w.meet(100*time.Millisecond, a, w.start(2, Config{}))
	})
}

func TestSeedIsRetriedForEver(t *testing.T) {
	simulate(t, func(w world) {
		w.Host(ip(2)).Crash()
		a := w.start(1, Config{Join: []string{ip(2)}})
		time.Sleep(10 * time.Minute)
		log := a.logged()
		if n := strings.Count(log, "cannot join a node"); n < 9 || n > 10 || !strings.Contains(log, "connection refused") {
			w.Errorf("want a warning a minute, with the cause:\n%s", log)
		}
		w.meet(3*time.Second, a, w.start(2, Config{}))
	})
}

func TestLiveSeedIsLeftAlone(t *testing.T) {
	simulate(t, func(w world) {
		a, debug := w.start(1, Config{}), new(node)
		log := slog.New(slog.NewTextHandler(debug, &slog.HandlerOptions{Level: slog.LevelDebug}))
		w.meet(time.Second, a, w.start(2, Config{Join: []string{ip(1)}, Logger: log}))
		time.Sleep(time.Minute) // memberlist's own exchanges start after two
		if n := strings.Count(debug.logged(), "Initiating push/pull"); n < 1 || n > 3 {
			w.Errorf("%d exchanges with one healthy member:\n%s", n, debug.logged())
		}
	})
}

func TestMeetHealsASplit(t *testing.T) {
	for _, c := range []struct {
		at, count int
		lasts     time.Duration
	}{{1, 2, time.Minute}, {1, 3, 30 * time.Second}, {2, 5, time.Minute}, {1, 9, 2 * time.Minute}, {4, 9, 45 * time.Second}, {2, 4, 10 * time.Minute}} {
		t.Run(fmt.Sprintf("%d of %d for %v", c.at, c.count, c.lasts), func(t *testing.T) {
			simulate(t, func(w world) {
				nodes := w.form(c.count + 1)
				nodes[0].crash() // the only seed, so that just Meet can heal it
				nodes = nodes[1:]
				w.split(c.at+1, c.count+1)
				time.Sleep(c.lasts)
				if !together(nodes[:c.at]...) || !together(nodes[c.at:]...) {
					w.Fatal("the sides have not parted")
				}
				w.Heal()
				within(w.T, 3*time.Second, "the sides meet", func() bool { return meetMissing(nodes) })
			})
		})
	}
}

// meetMissing does what the layer above does, and reports whether no member was missing.
func meetMissing(nodes []*node) bool {
	for _, n := range nodes {
		for _, other := range nodes {
			if other != n && !slices.Contains(n.Members(), other.Self()) {
				n.Meet(other.Self().Gossip)
			}
		}
	}
	return together(nodes...)
}

func TestRestartedSeedIsCalledAtOnce(t *testing.T) {
	for name, stop := range map[string]func(seed, other *node){
		"left":     func(seed, _ *node) { seed.Leave(time.Second); seed.crash() },
		"crashed":  func(seed, other *node) { seed.crash(); other.Lost(seed.Self().ID) },
		"vanished": func(seed, other *node) { seed.host.Vanish(); seed.Close(); other.Lost(seed.Self().ID) },
	} {
		for _, down := range []time.Duration{0, time.Second, 4 * time.Second, 28 * time.Second} {
			for _, stateless := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s for %v, stateless %v", name, down, stateless), func(t *testing.T) {
					simulate(t, func(w world) {
						seed, other := w.start(0, Config{}), w.start(1, Config{Join: []string{ip(0)}, Stateless: stateless})
						time.Sleep(10 * time.Minute)
						stop(seed, other)
						if stateless { // which hears no goodbye
							other.Lost(seed.Self().ID)
						}
						time.Sleep(down)
						seed = w.start(0, Config{})
						within(w.T, 260*time.Millisecond, "the seed is met", func() bool { return slices.Contains(other.Members(), seed.Self()) })
					})
				})
			}
		}
	}
}

func TestJoinReachesAHundredNodes(t *testing.T) {
	simulate(t, func(w world) {
		nodes := w.form(99)
		time.Sleep(20 * time.Second) // until there is no other news
		last := w.start(99, Config{Join: []string{ip(0)}})
		within(w.T, time.Second, "all list the last", func() bool {
			return !slices.ContainsFunc(nodes, func(n *node) bool { return !slices.Contains(n.Members(), last.Self()) })
		})
	})
}

func TestRestartIsANewMember(t *testing.T) {
	for name, c := range map[string]struct {
		at   int
		join []string
	}{"same address": {0, []string{ip(1)}}, "new address": {9, []string{ip(1)}}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w world) {
				nodes := w.form(3)
				nodes[0].crash()
				nodes[0] = w.start(c.at, Config{Self: Member{Name: "n0"}, Join: c.join})
				within(w.T, 2*time.Second, "the new boot is listed", func() bool { return slices.Contains(nodes[1].Members(), nodes[0].Self()) })
				w.meet(25*time.Second, nodes...)
			})
		})
	}
}

func TestNamesakesAreBothListed(t *testing.T) {
	simulate(t, func(w world) {
		nodes := append(w.form(2), w.start(2, Config{Self: Member{Name: "n0"}, Join: []string{ip(0)}}))
		time.Sleep(time.Minute)
		w.meet(0, nodes...)
	})
}

func TestSeedThatLeftIsLookedFor(t *testing.T) {
	simulate(t, func(w world) {
		nodes := w.form(3)
		nodes[0].Leave(time.Second)
		w.meet(time.Second, nodes[1:]...)
		time.Sleep(time.Minute) // its sockets are still open, and it must stay out
		w.meet(0, nodes[1:]...)
		nodes[0].crash()
		nodes[0] = w.start(0, Config{})
		w.meet(5*time.Second, nodes...)
	})
}

func TestLeaveAndCloseInAnyOrder(t *testing.T) {
	simulate(t, func(w world) {
		nodes := w.form(3)
		began := time.Now()
		nodes[0].Leave(0)
		nodes[0].Leave(time.Hour)
		go nodes[1].Leave(10 * time.Millisecond)
		synctest.Wait()
		for _, n := range nodes {
			n.Close()
			n.Leave(time.Hour)
		}
		if took := time.Since(began); took > 11*time.Millisecond {
			w.Errorf("took %v", took)
		}
	})
}

func TestCloseEndsJoinsInFlight(t *testing.T) {
	simulate(t, func(w world) {
		if _, err := w.Host(ip(2)).Listen(":7072"); err != nil { // never answers
			w.Fatal(err)
		}
		a := w.start(1, Config{Join: []string{ip(2), ip(3)}})
		time.Sleep(100 * time.Millisecond)
		began := time.Now()
		if err := a.Close(); err != nil || time.Since(began) > 0 {
			w.Errorf("Close took %v: %v", time.Since(began), err)
		}
	})
}

func TestStrangersStayOutAndBothSidesSayWhy(t *testing.T) {
	one, two := secret.Generate(), secret.Generate()
	const different, theyLack, weLack = "has a different secret", "other side has no secret", "this one has none"
	for name, c := range map[string]struct {
		seed, joiner       Config
		seedLog, joinerLog string
	}{
		"wrong secret":        {Config{Keys: keys(t, one)}, Config{Keys: keys(t, two)}, different, different},
		"joiner has none":     {Config{Keys: keys(t, one)}, Config{}, theyLack, weLack},
		"seed has none":       {Config{}, Config{Keys: keys(t, one)}, weLack, theyLack},
		"another cluster":     {Config{Cluster: "a"}, Config{Cluster: "b"}, "its_cluster=b this_cluster=a", "its_cluster=a this_cluster=b"},
		"another fingerprint": {Config{Fingerprint: 1}, Config{Fingerprint: 2}, "fingerprint", "fingerprint"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w world) {
				c.joiner.Join = []string{ip(1)}
				seed, joiner := w.start(1, c.seed), w.start(2, c.joiner)
				time.Sleep(30 * time.Second)
				for n, want := range map[*node]string{seed: c.seedLog, joiner: c.joinerLog} {
					log := n.logged()
					if len(n.Members()) > 0 || strings.Count(log, want) != 1 || !strings.Contains(log, "10.0.0.") ||
						strings.Contains(log, one) || strings.Contains(log, two) {
						w.Errorf("members %v; want none, and %q once in:\n%s", n.Members(), want, log)
					}
				}
			})
		})
	}
}

func TestSecretRotatesWithoutAChange(t *testing.T) {
	simulate(t, func(w world) {
		older, newer := secret.Generate(), secret.Generate()
		all := []*secret.Keys{keys(t, older), keys(t, older)}
		a, b := w.start(1, Config{Keys: all[0]}), w.start(2, Config{Keys: all[1], Join: []string{ip(1)}})
		w.meet(time.Second, a, b)
		for _, step := range []string{older + "," + newer, newer + "," + older, newer} {
			for _, k := range all {
				if err := k.Set(step); err != nil {
					w.Fatal(err)
				}
				time.Sleep(15 * time.Second)
				w.meet(0, a, b)
			}
		}
		if log := a.logged() + b.logged(); log != "" {
			w.Errorf("logged %s", log)
		}
		w.start(3, Config{Keys: keys(t, older), Join: []string{ip(1)}})
		time.Sleep(time.Second)
		w.meet(3*time.Second, a, b, w.start(4, Config{Keys: keys(t, newer), Join: []string{ip(1)}}))
	})
}
