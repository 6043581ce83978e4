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
		a := w.start(1, Config{Name: name, API: "[::]:7071"})
		b := w.start(2, Config{Join: []string{ip(1)}})
		w.meet(time.Second, a, b)
		want := Member{ID: a.Self().ID, Name: name, Gossip: "10.0.0.1:7072", Peer: "10.0.0.1:7073", API: "10.0.0.1:7071"}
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
			w.meet(8*time.Second, nodes[1:]...)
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
		w.meet(time.Second, a, w.start(2, Config{Join: []string{ip(1)}, Remembered: []string{a.Self().Gossip}, Logger: log}))
		time.Sleep(25 * time.Second) // memberlist's own exchanges start after 30 s
		if n := strings.Count(debug.logged(), "Initiating push/pull"); n < 1 || n > 3 {
			w.Errorf("%d exchanges with one healthy member:\n%s", n, debug.logged())
		}
	})
}

func TestSplitHeals(t *testing.T) {
	for _, c := range []struct {
		at, count int
		lasts     time.Duration
	}{{1, 2, time.Minute}, {1, 3, 15 * time.Second}, {2, 5, time.Minute}, {1, 9, time.Minute}, {4, 9, 25 * time.Second}, {2, 4, 10 * time.Minute}} {
		t.Run(fmt.Sprintf("%d of %d for %v", c.at, c.count, c.lasts), func(t *testing.T) {
			simulate(t, func(w world) {
				nodes := w.form(c.count + 1)
				nodes[0].crash() // the only seed, so that just the lost members can heal it
				nodes = nodes[1:]
				w.split(c.at+1, c.count+1)
				time.Sleep(c.lasts)
				if !together(nodes[:c.at]...) || !together(nodes[c.at:]...) {
					w.Fatal("the sides have not parted")
				}
				w.Heal()
				w.meet(5*time.Second, nodes...)
			})
		})
	}
}

func TestSplitHealsAfterManyNodesHaveGone(t *testing.T) {
	simulate(t, func(w world) {
		var gone []string
		for i := range 2 * maxLost {
			gone = append(gone, ip(100+i)+":7072")
		}
		a := w.start(0, Config{Remembered: gone})
		b := w.start(1, Config{Remembered: append(gone, "not an address", a.Self().Gossip)})
		w.meet(time.Second, a, b)
		w.split(1, 2)
		time.Sleep(time.Minute)
		if n := len(b.roster.missing()); n != maxLost {
			w.Errorf("%d lost members are kept, want %d", n, maxLost)
		}
		w.Heal()
		w.meet(5*time.Second, a, b)
	})
}

func TestRestartIsANewMember(t *testing.T) {
	for name, c := range map[string]struct {
		at   int
		join []string
	}{"same address": {0, []string{ip(1)}}, "same address and no seeds": {0, nil}, "new address": {9, []string{ip(1)}}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w world) {
				nodes := w.form(3)
				nodes[0].crash()
				nodes[0] = w.start(c.at, Config{Name: "n0", Join: c.join})
				within(w.T, 2*time.Second, "the new boot is listed", func() bool { return slices.Contains(nodes[1].Members(), nodes[0].Self()) })
				w.meet(10*time.Second, nodes...)
			})
		})
	}
}

func TestNamesakesAreBothListed(t *testing.T) {
	simulate(t, func(w world) {
		nodes := append(w.form(2), w.start(2, Config{Name: "n0", Join: []string{ip(0)}}))
		time.Sleep(time.Minute)
		w.meet(0, nodes...)
	})
}

func TestNodeThatLeftIsLookedFor(t *testing.T) {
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
