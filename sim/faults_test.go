package sim

import (
	"slices"
	"strings"
	"time"
)

// These are the episodes of a schedule, and their parts. Each episode leaves at
// least two holders running.

// churn joins and removes several nodes at once.
func (s *scheduler) churn() {
	leavers := s.some(s.up, s.IntN(len(s.up)-1))
	s.start(s.some(s.down, s.IntN(4))...)
	s.stop("leave", leavers...)
}

// roll restarts some nodes in turn, without waiting for the cluster to settle.
func (s *scheduler) roll() {
	for _, name := range s.some(s.up, min(len(s.up)-1, 1+s.IntN(3))) {
		s.stop("leave", name)
		s.start(name)
		s.wait(300 * time.Millisecond)
	}
}

// stir sometimes has a node join or leave just before the victim fails.
func (s *scheduler) stir(victim string) {
	switch other := s.any(s.up); s.IntN(4) {
	case 0:
		s.start(s.some(s.down, 1)...)
	case 1:
		if other != victim && len(s.up) > 3 {
			s.stop("leave", other)
		}
	}
}

func (s *scheduler) kill() {
	victim := s.any(s.up)
	s.stir(victim)
	s.die(victim)
	if len(s.up) > 1 && s.IntN(3) == 0 {
		return
	}
	if s.IntN(3) == 0 {
		s.say("wipe %s", victim)
	}
	if s.IntN(2) == 0 {
		s.wait(1500 * time.Millisecond)
	}
	s.start(victim)
}

func (s *scheduler) loseZone() {
	zone := s.zones[s.any(s.up)]
	victims := slices.DeleteFunc(slices.Clone(s.up), func(name string) bool { return s.zones[name] != zone })
	if len(victims) == len(s.up) {
		return
	}
	s.die(victims...)
	if len(s.up) < 2 || s.IntN(2) == 0 {
		s.wait(1500 * time.Millisecond)
		s.start(victims...)
	}
}

func (s *scheduler) killStateless() {
	victims := strings.Join(s.some(s.stateless, 1+s.IntN(3)), " ")
	s.say("%s %s", s.any([]string{"crash", "vanish", "leave"}), victims)
	s.wait(time.Second)
	s.say("start %s\nwait 700ms\nunmoved", victims)
}

func (s *scheduler) hang() {
	victim := s.any(s.up)
	s.stir(victim)
	s.say("pause %s", victim)
	s.wait([]time.Duration{time.Second, 6 * time.Second}[s.IntN(2)])
	s.say("resume %s", victim)
}

// divide begins a split, with a holder on each side.
func (s *scheduler) divide(sides int) {
	s.forget()
	names := s.some(s.up, len(s.up))
	for _, i := range s.Perm(len(names) - 1)[:sides-1] {
		names[i] += " /"
	}
	for _, name := range s.stateless {
		names = slices.Insert(names, s.IntN(len(names)), name)
	}
	s.say("split %s", strings.Join(names, " "))
}

func (s *scheduler) split() {
	sides := min(len(s.up), []int{2, 2, 3, 6}[s.IntN(4)])
	s.divide(sides)
	if s.IntN(2) == 0 {
		s.say("wait %v", viewsSettle)
		through := s.some(s.up, 4)
		s.charge(10, through...)
		s.excess += 10 * len(through) * (sides - 2) // see repeats
	}
	s.wait(1500 * time.Millisecond)
	s.say("heal")
}

func (s *scheduler) cut() {
	s.forget()
	if s.IntN(2) == 0 {
		s.stir("")
	}
	for range 1 + s.IntN(3) {
		pair := s.some(s.up, 2)
		s.say("cut %s %s", pair[0], pair[1])
	}
	s.wait(3 * time.Second)
	s.say("heal")
}

func (s *scheduler) lose() {
	s.forget()
	s.loseBy("loss")
}

func (s *scheduler) loseSparsely() { s.loseBy("sparse-loss") }

func (s *scheduler) loseBy(verb string) {
	s.say("%s %.3f", verb, 0.1*s.Float64())
	s.stir("")
	s.wait(3 * time.Second)
	s.say("heal")
}

func (s *scheduler) overload() { s.say("overload %v", s.upTo(100*time.Millisecond)) }

// fillDisk ends in a power cut, with room on the disks again or still none.
func (s *scheduler) fillDisk() {
	s.forget()
	full, all := strings.Join(s.some(s.up, 1+s.IntN(len(s.up))), " "), s.some(s.up, len(s.up))
	s.say("fill-disk %s", full)
	s.wait(2 * time.Second)
	if s.IntN(2) == 0 {
		s.say("free-disk %s\nwait 3s", full)
		s.die(all...)
	} else {
		s.die(all...)
		s.say("free-disk %s", full)
	}
	s.start(all...)
}

func (s *scheduler) killSeveral() {
	s.forget()
	victims := s.some(s.up, 2+s.IntN(len(s.up)-1))
	first := 1 + s.IntN(len(victims))
	s.die(victims[:first]...)
	if first < len(victims) {
		s.wait(time.Second)
		s.die(victims[first:]...)
	}
	s.wait(1500 * time.Millisecond)
	if len(s.up) > 0 && s.IntN(3) == 0 {
		s.charge(10, s.any(s.up))
	}
	s.start(victims...)
}

// killInSplit ends a node on one side of a split, which may have counted alone.
func (s *scheduler) killInSplit() {
	s.divide(2)
	s.wait(3 * time.Second)
	victim := s.any(s.up)
	if s.IntN(3) == 0 {
		s.stop("stop", victim)
	} else {
		s.die(victim)
	}
	s.wait(time.Second)
	s.say("heal")
	s.wait(time.Second)
	s.start(victim)
}

// killInHang kills a node that may just have taken over from one that hangs.
func (s *scheduler) killInHang() {
	s.forget()
	pair := s.some(s.up, 2)
	s.say("pause %s", pair[0])
	s.wait(1500 * time.Millisecond)
	s.die(pair[1])
	s.wait(time.Second)
	s.say("resume %s", pair[0])
	s.wait(time.Second)
	s.start(pair[1])
}

// returnLate has the cluster give two nodes up for lost, and go on, before they return.
func (s *scheduler) returnLate() {
	if len(s.up) < 3 {
		s.start(s.some(s.down, 1)...)
		s.say("settle")
	}
	victims := s.some(s.up, 2)
	s.die(victims...)
	s.say("wait 1s")
	s.forget()
	s.say("settle")
	if len(s.up) > 1 {
		s.roll()
		s.say("settle")
	}
	s.wait(time.Second)
	s.start(victims...)
}

// powerCut kills every node, often just after partitions have moved.
func (s *scheduler) powerCut() {
	s.forget()
	switch s.IntN(3) {
	case 0:
		s.roll()
	case 1:
		s.start(s.some(s.down, 1+s.IntN(3))...)
		s.wait(time.Second)
	}
	all := s.some(s.up, len(s.up))
	s.stop("vanish", all...)
	s.startOneByOne(all, 300*time.Millisecond)
}

// restartAll is quick, so the nodes wait for each other and no answer is degraded.
func (s *scheduler) restartAll() {
	if len(s.stateless) > 0 {
		// They would go on asking, and find no holder.
		s.stopAll()
		return
	}
	s.forget()
	names := s.some(s.up, len(s.up))
	first := 1 + s.IntN(len(names))
	s.stop("leave", names[:first]...)
	s.stop("leave", names[first:]...)
	s.say("wait 1s")
	s.startOneByOne(names, 200*time.Millisecond)
}

func (s *scheduler) stopAll() {
	s.forget()
	names := s.some(s.up, len(s.up))
	pace := []time.Duration{100 * time.Millisecond, 1500 * time.Millisecond}[s.IntN(2)]
	for _, name := range names {
		s.stop("stop", name)
		s.wait(pace)
	}
	if s.IntN(3) == 0 {
		s.say("rename %s", strings.Join(names, " "))
	}
	s.startOneByOne(names, pace)
}

func (s *scheduler) startOneByOne(names []string, pace time.Duration) {
	for _, name := range s.some(names, len(names)) {
		s.start(name)
		s.wait(pace)
	}
}
