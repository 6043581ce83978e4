package custody

import (
	"math"
	"slices"
	"testing"

	"github.com/weir/weir/internal/core/version"
)

// These timelines cover what the exploration abstracts away.

const self, other ID = 12, 11

// solo is one node, whose members are as a test says.
type solo struct {
	*Node
	parts  []Partition
	memory Memory
}

func newSolo(cfg Config) *solo {
	cfg.Self, cfg.Name, cfg.RecoveryTicks, cfg.Partitions = self, "self", 100, max(cfg.Partitions, 1)
	cfg.Place = func(ids []ID) (owners, backups []ID) {
		owners, backups = ring(ids)
		return slices.Repeat(owners, cfg.Partitions), slices.Repeat(backups, cfg.Partitions)
	}
	s := &solo{Node: NewNode(cfg), memory: Memory{Room: RoomForBackups}}
	for i := range cfg.Partitions {
		s.parts = append(s.parts, NewPartition(self, i, true))
	}
	return s
}

func (s *solo) look(tick int64, members Members) (*View, *Report) {
	r := s.Begin(tick, members, s.memory)
	for i := range s.parts {
		s.parts[i].Observe(r, 10)
	}
	return s.End(r)
}

func hearing(id ID, name string, report Report) Members {
	return Members{List: []Member{{ID: id, Name: name, Report: &report}}}
}

// backUp makes each partition the backup of other's.
func (s *solo) backUp(t *testing.T) (Header, Members) {
	members := hearing(other, "other", Report{Phase: Serving, Room: RoomForBackups})
	v, _ := s.look(0, members)
	h := Header{Kind: Whole, Epoch: Epoch{claimStep, other}, Version: version.Vector{Head: version.Stamp{Line: 1, Seq: 1}}}
	for i := range s.parts {
		if _, fx := s.parts[i].Receive(other, h, RoomForBackups); fx.Apply != Replace {
			t.Fatalf("a whole copy had the effects %+v", fx)
		}
		s.parts[i].Applied(h, true, v)
	}
	return h, members
}

func TestALineEndsBeforeItsSeqWraps(t *testing.T) {
	s := newSolo(Config{})
	s.look(0, Members{})
	p := &s.parts[0]
	p.replicas[Main].version.Head = version.Stamp{Line: p.Stamp(Main).Line, Seq: math.MaxUint32 - 2}
	var made []version.Stamp
	for range 4 {
		stamp, before := p.Stamp(Main), p.Export().Version
		p.Wrote(Main, false)
		made = append(made, stamp)
		after := p.Export().Version
		if before.Covers(stamp) || slices.ContainsFunc(made, func(s version.Stamp) bool { return !after.Covers(s) }) {
			t.Fatalf("the writes %v took the vector from %v to %v", made, before, after)
		}
	}
}

func TestAccessOverTime(t *testing.T) {
	type moment struct {
		tick    int64
		members Members
		want    Access
	}
	alone, missing, absent, seeded := Members{}, Members{Missing: true}, Members{Absent: true}, Members{Seeded: true}
	met := hearing(13, "other", Report{Phase: Serving, Ring: hash(uint64(self)) + hash(13)})
	unagreed := hearing(13, "other", Report{Phase: Serving})
	for name, c := range map[string]struct {
		cfg      Config
		timeline []moment
	}{
		"a first node serves at once":            {Config{}, []moment{{0, alone, Exact}}},
		"one that may be called waits for that":  {Config{CallTicks: 5}, []moment{{4, alone, Moved}, {5, alone, Exact}}},
		"a stateless member never holds":         {Config{Stateless: true}, []moment{{0, alone, Moved}, {500, alone, Moved}}},
		"one that finds no seed is isolated":     {Config{}, []moment{{49, seeded, Moved}, {50, seeded, Recovering}, {100, seeded, Degraded}, {101, unagreed, Degraded}, {102, met, Exact}}},
		"a loss lasts for the recovery time":     {Config{Restarted: true}, []moment{{10, alone, Recovering}, {109, alone, Recovering}, {110, alone, Exact}}},
		"and then for as long as one is missing": {Config{Restarted: true}, []moment{{0, missing, Recovering}, {100, missing, Degraded}, {900, missing, Degraded}, {901, alone, Exact}}},
		"an absent member is waited for":         {Config{Restarted: true}, []moment{{49, absent, Moved}, {50, absent, Recovering}}},
	} {
		s := newSolo(c.cfg)
		for _, at := range c.timeline {
			if s.look(at.tick, at.members); s.parts[0].Access(false) != at.want {
				t.Errorf("%s: at tick %d the access is %d, want %d", name, at.tick, s.parts[0].Access(false), at.want)
			}
		}
	}
}

func TestOfTwoNamesakesTheServingOrElseTheOlderStays(t *testing.T) {
	for _, c := range []struct {
		mine, theirs Phase
		id           ID
		leaves       bool
	}{
		{Joining, Serving, self + 1, true},
		{Serving, Joining, self - 1, false},
		{Serving, Serving, self - 1, true},
		{Serving, Serving, self + 1, false},
		{Joining, Joining, self - 1, true},
		{Joining, Leaving, self - 1, false},
	} {
		s := newSolo(Config{})
		if c.mine == Serving {
			s.look(0, Members{})
		}
		if _, report := s.look(1, hearing(c.id, "self", Report{Phase: c.theirs})); (report.Phase == Leaving) != c.leaves {
			t.Errorf("%+v: the phase is %d", c, report.Phase)
		}
	}
}

func TestAFullNodeResignsJustEnoughBackups(t *testing.T) {
	s := newSolo(Config{Partitions: 4})
	_, members := s.backUp(t)
	s.memory.Excess = 15 // each takes 10
	s.look(1, members)
	for i, want := range []bool{true, true, false, false} {
		p := &s.parts[i]
		if h, ok := p.Next(other, Bulk); ok != want || h.Resign != want {
			t.Fatalf("partition %d sends %+v", i, h)
		}
		if !want {
			continue
		}
		// It keeps the replica until the holder has given it up, and can do without it.
		later := Epoch{claimStep + 2, other}
		kept := p.Receipt(Receipt{Verdict: Later, Seen: later})
		p.Next(other, Bulk)
		if dropped := p.Receipt(Receipt{Verdict: Covered, Seen: later}); kept.Clear[Main] || !dropped.Clear[Main] {
			t.Errorf("partition %d had the effects %+v and %+v", i, kept, dropped)
		}
	}
}

func TestChangesThatDoNotLoadAreAskedForAgain(t *testing.T) {
	s := newSolo(Config{})
	whole, _ := s.backUp(t)
	p, h := &s.parts[0], whole
	h.Kind, h.Follows, h.Give = Changes, whole.Version.Head, true
	h.Version.Head.Seq++
	p.Receive(other, h, RoomForBackups)
	if receipt, _ := p.Applied(h, false, s.view); receipt.Verdict != Resend || p.Head(Main) != h.Follows || p.Access(false) != Moved {
		t.Errorf("the receipt is %+v, and the head %v", receipt, p.Head(Main))
	}
}

func TestAHolderWakesItsLinkOnceForEachPriority(t *testing.T) {
	s := newSolo(Config{})
	h, _ := s.backUp(t)
	p := &s.parts[0]
	h.Give, h.Line = true, 1
	p.Receive(other, h, RoomForBackups)
	if receipt, _ := p.Applied(h, true, s.view); receipt.Verdict != Taken || p.Access(false) != Exact || p.Access(true) != Moved {
		t.Fatalf("the receipt is %+v; a holder with a backup should decide unless it was paused", receipt)
	}
	write := func(wait bool, want Wake) {
		t.Helper()
		if waits, wake := p.Wrote(Main, wait); waits != wait || wake != want {
			t.Errorf("waits is %v and the wake %+v, want %+v", waits, wake, want)
		}
	}
	write(false, Wake{other, Lazy})
	write(false, Wake{})
	write(true, Wake{other, Urgent})
	p.Next(other, Urgent)
	write(true, Wake{}) // one transfer at a time
	if fx := p.Receipt(Receipt{}); fx.Sent != Stand || fx.Queued != 0 || fx.Wake != (Wake{other, Urgent}) {
		t.Errorf("the receipt had the effects %+v", fx)
	}
}
