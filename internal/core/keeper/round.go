package keeper

import (
	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/custody"
)

// round is one pass of the planner over the partitions.
type round struct {
	keeper  *Keeper
	world   *world
	now     algo.Time
	tick    int64
	ready   bool
	missing bool // usage existed that may not have come back

	parts                 []custody.Part
	orphans               int
	takeovers, fromNought int
}

func (r *round) visit(p *partition) {
	w := r.world
	p.table.Lock()
	defer p.table.Unlock()
	if highest := w.Highest(p.index); highest.Holder != w.Self {
		p.observe(highest)
	}
	if !r.keeper.planner.served && w.Phase == custody.Leaving {
		return // its snapshot may be a namesake's: leave it out of everything
	}
	r.take(p)
	r.tally(p)
}

// take makes the steps that need no other node, and leaves the next that does
// to that node's link.
func (r *round) take(p *partition) {
	w := r.world
	step := p.custody.Plan(p.index, &w.View)
	for ; step.Action == custody.Claim || step.Action == custody.DropBackup; step = p.custody.Plan(p.index, &w.View) {
		if step.Action == custody.Claim {
			r.claim(p)
		} else {
			p.custody.SetBackup(0)
		}
		p.unback(true)
	}
	if step != p.step {
		p.step, p.stepDue = step, false
	}
	if step.To != 0 {
		w.members[step.To].chores.add(p.index)
	}
	if p.custody.Role == custody.Holding {
		r.keeper.absorbSpare(p, r.now)
	} else if holder := p.custody.Seen.Holder; w.Hears(holder) && p.spare.owed() {
		w.members[holder].chores.add(p.index)
	}
	p.schedule()
}

func (r *round) claim(p *partition) {
	from := p.custody.Role
	p.custody.Claim(r.world.Self, r.missing)
	switch {
	case from == custody.Empty && p.custody.Lost:
		p.lostUntil = r.now.Mono + int64(r.keeper.cfg.Recovery)
		r.fromNought++
	case from >= custody.Copy:
		r.takeovers++
	}
}

func (r *round) tally(p *partition) {
	w, c := r.world, &p.custody
	if c.Role != custody.Empty {
		r.parts = append(r.parts, c.Part(p.index))
	}
	switch {
	case c.Held():
		if w.held++; p.lostFor(r.now) > 0 {
			w.lost++
		}
	case c.Role != custody.Empty:
		w.backups++
	}
	if !w.Gone(c.Seen.Holder) {
		p.orphanedAt = 0
	} else {
		if r.orphans++; c.Seen != (custody.Epoch{}) {
			r.parts = append(r.parts, custody.Part{Index: p.index, Epoch: c.Seen})
		}
		if p.orphanedAt == 0 && r.ready && c.Role < custody.Copy && !w.Copied(p.index) {
			p.orphanedAt = r.tick + 1
		}
	}
	w.holders[p.index], w.orphanedAt[p.index] = c.Seen.Holder, p.orphanedAt
	w.settled = w.settled && c.Settled(p.index, &w.View) && !p.spare.owed()
}
