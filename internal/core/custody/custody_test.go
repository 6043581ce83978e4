package custody

import (
	"slices"
	"testing"
)

const a, b, c ID = 1, 2, 3

// deliver takes a holder's transfer to a node, as the keeper does.
func deliver(h Header, to *Partition, id ID) (v Verdict, diverged bool) {
	to.Observe(h.Stamp.Epoch)
	if v, diverged = to.Admit(h); v != Accepted {
		return v, false
	}
	if to.Applied(h); h.Give {
		to.Take(id)
		return Taken, diverged
	}
	return v, diverged
}

// pair returns a as the holder, and b as its current backup.
func pair(t *testing.T) (holder, backup *Partition) {
	holder, backup = new(Partition), new(Partition)
	holder.Claim(a, false)
	holder.SetBackup(b)
	expect(t, holder.Send(false), backup, b, Accepted)
	holder.Acknowledged()
	return holder, backup
}

func expect(t *testing.T, h Header, to *Partition, id ID, want Verdict) {
	t.Helper()
	if got, diverged := deliver(h, to, id); got != want || diverged {
		t.Fatalf("%+v got verdict %d, diverged %v; want %d", h, got, diverged, want)
	}
}

func TestHandOverSwapsRoles(t *testing.T) {
	giver, taker := pair(t)
	giver.Stamp.Seq++
	h := giver.Send(true)
	if giver.Role != Giving || h.Kind != Changes {
		t.Fatalf("the giver is %+v, and sent %+v", giver, h)
	}
	expect(t, h, taker, b, Taken)
	if !giver.Observe(taker.Seen) || giver.Role != Copy || giver.Stamp != taker.Stamp || taker.Backup != a || !taker.Backed {
		t.Fatalf("the giver is %+v, and the taker %+v", giver, taker)
	}
	taker.Stamp.Seq++
	if h = taker.Send(false); h.Kind != Changes {
		t.Fatal("the giver is sent a whole copy of its own state")
	}
	expect(t, h, giver, a, Accepted)
}

func TestGiverStaysFrozenUntilItKnows(t *testing.T) {
	for name, c := range map[string]struct {
		arrived bool
		second  Verdict
	}{"the transfer is lost": {false, Taken}, "the receipt is lost": {true, Stale}} {
		t.Run(name, func(t *testing.T) {
			giver, taker := pair(t)
			if h := giver.Send(true); c.arrived {
				expect(t, h, taker, b, Taken)
			}
			if giver.Unacknowledged(); giver.Role != Giving {
				t.Fatal("the giver decides again")
			}
			expect(t, giver.Send(false), taker, b, c.second)
			if giver.Observe(taker.Seen); giver.Role != Copy || taker.Role != Holding || giver.Stamp != taker.Stamp {
				t.Fatalf("the giver is %+v, and the taker %+v", giver, taker)
			}
		})
	}
}

// Two sides of a split have reached the same count, and both give to the owner.
func TestOnlyTheGiverThatWasTakenFromIsTheBackup(t *testing.T) {
	var taken, refused, owner Partition
	give := func(p *Partition, id ID) Header {
		p.Claim(id, false)
		p.SetBackup(b)
		return p.Send(true)
	}
	expect(t, give(&taken, a), &owner, b, Taken)
	expect(t, give(&refused, c), &owner, b, Stale)
	for id, giver := range map[ID]*Partition{a: &taken, c: &refused} {
		if giver.Observe(owner.Seen); !giver.Leftover() {
			t.Fatalf("with no receipt, %d is sure to be the backup", id)
		}
	}
	if got := owner.Judge(refused.Return(false), c, false); got != Wanted {
		t.Errorf("the refused copy gets verdict %d", got)
	}
	if got := owner.Judge(taken.Return(false), a, false); got != Taken {
		t.Errorf("the backup gets verdict %d", got)
	}
	if taken.Confirmed(); taken.Leftover() {
		t.Error("the backup goes on offering its copy")
	}
}

func TestDeposedHolderKeepsWhatItMerged(t *testing.T) {
	var holder, backup, winner Partition
	holder.Claim(a, false)
	winner.Observe(Epoch{claimStep, c})
	winner.Claim(c, false)
	holder.SetBackup(b)
	expect(t, holder.Send(false), &backup, b, Accepted) // the receipt is late
	holder.Merged(Header{Kind: Merge})
	holder.Observe(winner.Seen)
	winner.Merged(backup.Return(true))
	if got := winner.Judge(holder.Return(false), a, true); got != Wanted {
		t.Errorf("a copy with more than its backup had gets verdict %d", got)
	}
}

func TestTakeoverDoesNotCoverAMerge(t *testing.T) {
	old, heir := pair(t)
	var other Partition
	other.Claim(c, false)
	old.Merged(other.Return(true))
	heir.Claim(b, false)
	old.Observe(heir.Seen)
	if got := heir.Judge(old.Return(false), a, true); got != Wanted {
		t.Errorf("a copy with a merge that its backup never saw gets verdict %d", got)
	}
}

func TestTakeoverOutranksAndRefusesTheOldHolder(t *testing.T) {
	old, heir := pair(t)
	heir.Claim(b, false)
	old.SetBackup(0) // steps that it took unseen
	old.SetBackup(b)
	expect(t, old.Send(false), heir, b, Stale)
	if !old.Observe(heir.Seen) || old.Held() || heir.Role != Holding || heir.Lost {
		t.Fatalf("the old holder is %+v, and the heir %+v", old, heir)
	}
	if old.Observe(old.Stamp.Epoch); old.Seen != heir.Seen {
		t.Fatal("the highest epoch fell")
	}
}

func TestChangesMustFollowOn(t *testing.T) {
	holder, backup := pair(t)
	holder.Stamp.Seq++
	lost := holder.Send(false)
	holder.Stamp.Seq++
	expect(t, holder.Send(false), backup, b, Refill)
	holder.Unacknowledged()
	expect(t, holder.Send(false), backup, b, Accepted)
	expect(t, lost, backup, b, Refill)
	if backup.Stamp != holder.Stamp {
		t.Fatalf("a late transfer set the backup back to %+v", backup.Stamp)
	}
}

func TestCopyThatServedAloneIsMergedOnce(t *testing.T) {
	old, heir := pair(t)
	heir.Claim(b, false)
	judge := func(want Verdict, when string) {
		t.Helper()
		if got := heir.Judge(old.Return(false), a, true); got != want {
			t.Fatalf("%s the verdict is %d; want %d", when, got, want)
		}
	}
	old.Stamp.Seq++
	judge(Covered, "within the slack")
	old.SetBackup(0)
	old.Stamp.Seq++
	old.Observe(heir.Seen)
	judge(Wanted, "after serving with no backup")
	heir.SetBackup(c)
	if _, diverged := deliver(heir.Send(false), new(*old), a); !diverged {
		t.Fatal("a whole copy would overwrite its usage")
	}
	heir.Merged(old.Return(true))
	judge(Covered, "after the merge")
	if heir.Acknowledged(); heir.Backed || heir.Judge(old.Return(false), a, false) != Later {
		t.Fatal("the leftover may go before the backup knows of the merge")
	}
}

func TestSnapshotOfAMergedCopyIsNotMergedAgain(t *testing.T) {
	alone := func(id ID) *Partition {
		p := new(Partition)
		p.Claim(id, false)
		p.Changed()
		return p
	}
	// It is saved while its new backup has yet to answer, and then deposed.
	old := alone(a)
	old.SetBackup(b)
	filled := Header{Kind: Merge, Stamp: old.Send(false).Stamp}
	old.Changed()
	saved := Partition{Role: Stored, Stamp: old.Copied()}
	old.Observe(alone(c).Seen.next(c))
	deposed, other := old.Return(true), alone(b).Return(true)

	for name, merges := range map[string][]Header{
		"the holder's copy":           {deposed},
		"its backup's too":            {deposed, filled},
		"set aside with a second one": {other.Including(deposed)},
	} {
		heir := alone(c)
		for _, h := range merges {
			heir.Merged(h)
		}
		if got := heir.Judge(saved.Return(false), a+10, true); got != Covered {
			t.Errorf("after merging %s, the verdict is %d", name, got)
		}
	}
}

func TestCopyOlderThanAllSourcesIsMergedOnce(t *testing.T) {
	old, holder := new(Partition), new(Partition)
	old.Claim(a, false)
	holder.Claim(b, false)
	for side := range ID(maxSources) {
		var other Partition
		other.Claim(c+side, false)
		holder.Merged(other.Return(true))
	}
	old.Observe(holder.Seen)
	if got := holder.Judge(old.Return(false), a, true); got != Wanted {
		t.Fatalf("before the merge the verdict is %d", got)
	}
	holder.Merged(old.Return(true))
	old.Delivered(b)
	if got := holder.Judge(old.Return(false), a, true); got != Covered {
		t.Errorf("after the merge the verdict is %d", got)
	}
	var heir Partition
	heir.Observe(holder.Seen)
	heir.Claim(c, false)
	old.Observe(heir.Seen)
	if got := heir.Judge(old.Return(false), a, true); got != Wanted {
		t.Errorf("from a holder that never had the copy, the verdict is %d", got)
	}
}

func TestLoss(t *testing.T) {
	var fresh, missing, p Partition
	fresh.Claim(a, false)
	missing.Claim(a, true)
	p.Observe(fresh.Seen)
	if p.Claim(c, false); fresh.Lost || !missing.Lost || !p.Lost {
		t.Fatalf("lost: a new cluster %v, a missing snapshot %v, a holder gone %v", fresh.Lost, missing.Lost, p.Lost)
	}
	p.Merged(Header{Kind: Merge})
	if p.Merged(missing.Return(true)); !p.Lost {
		t.Fatal("a failure mode's usage, or another lost copy, ended the loss")
	}
	if p.Merged(fresh.Return(true)); p.Lost {
		t.Fatal("the usage is back, and the loss goes on")
	}
}

// view is a's, of one partition, with everyone serving on the same ring.
func view(owner, heir ID, reports map[ID]*Report, change ...func(*View)) *View {
	v := &View{Self: a, Phase: Serving, Owners: []ID{owner}, Heirs: []ID{heir}, Reports: reports, Agreed: true}
	for _, f := range change {
		f(v)
	}
	v.Index()
	return v
}

func TestPlan(t *testing.T) {
	var (
		mine, older, theirs = Epoch{9, a}, Epoch{5, c}, Epoch{6, c}

		holder   = func(backup ID) Partition { return Partition{Role: Holding, Seen: mine, Backup: backup} }
		backup   = Partition{Role: Copy, Seen: theirs, Stamp: Stamp{Epoch: theirs}}
		leftover = Partition{Role: Copy, Seen: theirs, Stamp: Stamp{Epoch: older}}
		stored   = Partition{Role: Stored, Stamp: Stamp{Epoch: theirs, Seq: 7}}

		hearB, hearC = map[ID]*Report{b: {}}, map[ID]*Report{c: {}}
		bHas         = func(p Part) map[ID]*Report { return map[ID]*Report{b: {Parts: []Part{p}}} }
		disagreed    = func(v *View) { v.Agreed = false }
		rest, claim  = Step{}, Step{Action: Claim}
	)
	for _, tc := range []struct {
		name string
		p    Partition
		v    *View
		want Step
	}{
		{"a holder in place", holder(b), view(a, b, hearB), rest},
		{"a holder with no backup", holder(0), view(a, b, hearB), Step{Back, b}},
		{"a silent backup", holder(c), view(a, b, hearB), Step{Action: DropBackup}},
		{"a new owner", holder(0), view(b, 0, hearB), Step{Give, b}},
		{"a new owner with another ring", holder(0), view(b, 0, map[ID]*Report{b: {Ring: 1}}), Step{Back, b}},
		{"a leaving holder, whatever the ring", holder(0), view(b, 0, map[ID]*Report{b: {Ring: 1}}, func(v *View) { v.Phase = Leaving }), Step{Give, b}},
		{"a giver whose taker is silent", Partition{Role: Giving, Seen: mine, Backup: c}, view(b, 0, hearB), claim},

		{"a backup whose holder lives", backup, view(c, 0, hearC), rest},
		{"a backup whose holder is gone, before views agree", backup, view(b, 0, hearB, disagreed), claim},
		{"a backup whose holder a third node hears", backup, view(a, b, map[ID]*Report{b: {Hears: []ID{c}}}), rest},
		{"a backup whose holder has yet to be tried", backup, view(a, 0, nil, func(v *View) { v.Awaited = []ID{c} }), rest},
		{"a leftover beside a better copy", leftover, view(a, b, bHas(Part{Role: Copy, Epoch: theirs})), rest},
		{"a leftover whose holder lives", leftover, view(c, 0, hearC), Step{Return, c}},

		{"an owner when no one has a copy", Partition{}, view(a, b, hearB), claim},
		{"the same, before views agree", Partition{}, view(a, b, hearB, disagreed), rest},
		{"another than the owner", Partition{}, view(b, 0, hearB), rest},
		{"an owner when another has a snapshot", Partition{}, view(a, b, bHas(Part{Role: Stored, Epoch: older})), rest},
		{"the later snapshot", stored, view(b, 0, bHas(Part{Role: Stored, Epoch: theirs, Seq: 6})), claim},
		{"the earlier snapshot", stored, view(a, b, bHas(Part{Role: Stored, Epoch: theirs, Seq: 8})), rest},
		{"a snapshot beside any live copy", stored, view(a, b, bHas(Part{Role: Copy, Epoch: older})), rest},
		{"a snapshot while joining", stored, view(b, 0, hearB, func(v *View) { v.Phase = Joining }), rest},
	} {
		if got := tc.p.Plan(0, tc.v); got != tc.want {
			t.Errorf("%s: got %+v; want %+v", tc.name, got, tc.want)
		}
	}
}

func TestCovers(t *testing.T) {
	stamp := func(line, seq uint64) Stamp { return Stamp{Epoch{line, a}, Epoch{line, a}, seq} }
	var full Sources
	for line := range uint64(2 * maxSources) {
		full = full.with(stamp(line, 5), stamp(line, 3))
	}
	if len(full) != maxSources || !slices.Contains(full, stamp(2*maxSources-1, 5)) {
		t.Fatalf("the sources are %v", full)
	}
	one, own := Sources{stamp(10, 5)}, stamp(99, 1)
	for _, tc := range []struct {
		name         string
		sources      Sources
		copy         Stamp
		stored, want bool
	}{
		{"the same line", nil, own, false, true},
		{"a source as it was merged", one, stamp(10, 5), false, true},
		{"a source that went on", one, stamp(10, 6), false, false},
		{"an unknown line", one, stamp(1, 0), true, false},
		{"a snapshot from before all that is remembered", full, stamp(1, 9), true, true},
		{"a live copy as old", full, stamp(1, 9), false, false},
	} {
		if got := tc.sources.covers(own.Line, tc.copy, tc.stored); got != tc.want {
			t.Errorf("%s: covered is %v", tc.name, got)
		}
	}
}
