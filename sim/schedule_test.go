package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// scheduler writes a random script for 2 to 9 holders, and up to 3 stateless members.
type scheduler struct {
	*rand.Rand
	script    strings.Builder
	up, down  []string
	stateless []string // the running ones
	missing   []string // dead, and not forgotten
	zones     map[string]string
	// Each customer has used that much, and may have been counted for excess more.
	used, excess int
	// smallMemory says that the budgets are unequal, and that a flood can fill them.
	smallMemory bool
	disagree    bool // some nodes have the other policy file
}

func schedule(seed uint64) string {
	s := &scheduler{Rand: rand.New(rand.NewPCG(seed, 0)), down: strings.Fields("a b c d e f g h i"), zones: make(map[string]string)}
	s.configure()
	s.start(s.down[:2+s.IntN(1+s.IntN(8))]...)
	if len(s.stateless) > 0 {
		s.say("start %s", strings.Join(s.stateless, " "))
	}
	s.say("settle\ncustomers 32")
	s.charge(500, s.any(s.up))
	episodes := []func(){
		s.churn, s.churn, s.roll, s.kill, s.kill, s.kill, s.hang, s.hang, s.split, s.split, s.split, s.cut, s.lose,
		s.loseSparsely, s.overload, s.killSeveral, s.killSeveral, s.killInSplit, s.killInHang, s.returnLate,
		s.powerCut, s.restartAll, s.stopAll, s.fillDisk,
	}
	if len(s.zones) > 0 {
		episodes = append(episodes, s.loseZone, s.loseZone, s.loseZone, s.loseZone)
	}
	if len(s.stateless) > 0 {
		episodes = append(episodes, s.killStateless, s.killStateless, s.killStateless)
	}
	if s.smallMemory {
		s.say("flood light 1500")
	}
	for range 2 + s.IntN(2) {
		if s.IntN(3) == 0 {
			s.say("skew %s %v", s.any(s.up), s.upTo(20*time.Minute)-10*time.Minute)
		}
		episodes[s.IntN(len(episodes))]()
		s.say("settle")
		s.wait(500 * time.Millisecond)
	}
	if s.smallMemory {
		s.say("flood %s 1500", s.any([]string{"light", "protected", customerPolicy}))
	}
	if s.forget(); !s.smallMemory && !s.disagree {
		s.say("healthy")
	}
	s.say("expect %d %d", s.used, s.used+s.excess)
	return s.script.String()
}

func TestASeedFixesItsSchedule(t *testing.T) {
	for seed := range uint64(500) {
		if first, again := schedule(seed), schedule(seed); first != again {
			t.Fatalf("seed %d gave\n%s\nand then\n%s", seed, first, again)
		}
	}
}

func (s *scheduler) configure() {
	s.say("delay 0s %v", s.upTo([]time.Duration{200 * time.Microsecond, 2 * time.Millisecond, 25 * time.Millisecond}[s.IntN(3)]))
	s.say("queue 128")
	zones := []int{0, 0, 0, 2, 3}[s.IntN(5)]
	s.disagree, s.smallMemory = s.IntN(3) == 0, s.IntN(10) == 0
	for i, name := range s.down {
		// The machine that is named first gets the first address.
		if s.smallMemory {
			s.say("memory %d %s", 1+s.IntN(4)/3, name)
		} else if i == 0 {
			s.say("memory 64 %s", name)
		}
		if zones > 0 {
			s.zones[name] = string(rune('x' + i%zones))
			s.say("zone %s %s", s.zones[name], name)
		}
		if s.disagree && s.IntN(2) == 0 {
			s.say("disagree %s", name)
		}
	}
	if s.IntN(4) == 0 {
		s.stateless = []string{"s", "t", "u"}[:1+s.IntN(3)]
		s.say("stateless %s", strings.Join(s.stateless, " "))
	}
}

func (s *scheduler) say(format string, args ...any) { fmt.Fprintf(&s.script, format+"\n", args...) }

func (s *scheduler) upTo(d time.Duration) time.Duration {
	return time.Duration(s.Int64N(int64(d))).Round(time.Microsecond)
}

func (s *scheduler) wait(most time.Duration) { s.say("wait %v", s.upTo(most)) }

func (s *scheduler) any(names []string) string { return names[s.IntN(len(names))] }

func (s *scheduler) some(names []string, n int) []string {
	names = slices.Clone(names)
	s.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names[:min(n, len(names))]
}

func without(names, these []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(these, name) })
}

func (s *scheduler) move(verb string, names []string, from, to *[]string) {
	if len(names) > 0 {
		s.say("%s %s", verb, strings.Join(names, " "))
		*from, *to = without(*from, names), slices.Concat(*to, names)
	}
}

func (s *scheduler) start(names ...string) {
	s.move("start", names, &s.down, &s.up)
	s.missing = without(s.missing, names)
}

func (s *scheduler) stop(verb string, names ...string) { s.move(verb, names, &s.up, &s.down) }

func (s *scheduler) die(names ...string) {
	s.missing = append(s.missing, names...)
	s.stop(s.any([]string{"crash", "vanish"}), names...)
}

// charge charges each customer through each of some nodes. Once that is on disk,
// nothing that a schedule does may lose it.
func (s *scheduler) charge(cost int, through ...string) {
	for _, name := range through {
		s.say("charge %d %s", cost, name)
		s.used += cost
	}
	s.say("wait %v", unsynced)
}

// forget does what an operator must for the cluster to stop waiting for the dead.
func (s *scheduler) forget() {
	if len(s.missing) > 0 {
		// A power cut may lose that too, for as long as anything else.
		s.say("forget %s\nwait %v", strings.Join(s.missing, " "), unsynced)
		s.missing = nil
	}
}
