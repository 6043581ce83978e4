package sim

import (
	"slices"
	"time"
)

// unsynced is how much a power cut may lose.
const unsynced = 2 * time.Second

// timeline gathers a script's steps into episodes.
type timeline struct {
	c        *cluster
	episodes []*episode
	open     *episode // nil while nothing has happened since the last settle

	// These describe the open episode.
	lostZone string
	cutOff   map[*machine]bool // one of its links is cut

	full map[*machine]span // the last time that its disk was
}

func newTimeline(c *cluster) timeline {
	return timeline{c: c, cutOff: make(map[*machine]bool), full: make(map[*machine]span)}
}

func (tl *timeline) episode() *episode {
	if tl.open == nil {
		tl.open = &episode{
			span: span{tl.c.now(), forever}, holders: len(tl.c.holders()), processes: len(tl.c.processes()),
			away: make(map[*machine]bool), absence: span{forever, forever}, churned: forever,
		}
		tl.episodes = append(tl.episodes, tl.open)
	}
	return tl.open
}

func (tl *timeline) noteFault(kind faultKind) *episode {
	ep := tl.episode()
	if len(ep.faults) == 0 && !tl.c.settled() {
		tl.noteChurn()
	}
	ep.faults = append(ep.faults, fault{kind: kind, at: tl.c.now()})
	return ep
}

func (tl *timeline) noteCut(from, to *machine) {
	tl.cutOff[from], tl.cutOff[to] = true, true
	tl.noteFault(cut).hub = slices.ContainsFunc(tl.c.holders(), func(p *process) bool { return !tl.cutOff[p.machine] })
}

func (tl *timeline) noteHeal() {
	if tl.open != nil {
		tl.open.healed = tl.c.now()
	}
}

// noteDeath comes before the death. That of a stateless member is no fault, and
// those of one zone at one instant are one, if there is another zone.
func (tl *timeline) noteDeath(m *machine) {
	if m.stateless {
		return
	}
	ep, now := tl.episode(), tl.c.now()
	elsewhere := slices.ContainsFunc(tl.c.holders(), func(p *process) bool { return p.machine.zone != m.zone })
	if n := len(ep.faults); n == 0 || ep.faults[n-1].at != now || m.zone == "" || m.zone != tl.lostZone || !elsewhere {
		tl.noteFault(kill)
		ep.faults[n].unsaved = tl.unsaved()
	}
	tl.lostZone, ep.away[m] = m.zone, true
	ep.noHolderLeft = ep.noHolderLeft || len(tl.c.holders()) == 1
}

// unsaved returns the time from which the disks may lack usage. A full disk keeps
// only what it had.
func (tl *timeline) unsaved() time.Duration {
	recent := span{tl.c.now() - unsynced, tl.c.now()}
	from := recent.from
	for _, full := range tl.full {
		if full.overlaps(recent) {
			from = min(from, full.from-unsynced)
		}
	}
	return from
}

func (tl *timeline) noteDisk(m *machine, full bool) {
	if full {
		tl.full[m] = span{tl.c.now(), forever}
	} else {
		tl.full[m] = span{tl.full[m].from, tl.c.now()}
	}
}

func (tl *timeline) noteLeave(m *machine, withAll bool) {
	if withAll {
		tl.noteFault(stop).away[m] = true
	}
	tl.noteChurn()
}

func (tl *timeline) noteChurn() {
	if tl.open != nil {
		tl.open.churned = min(tl.open.churned, tl.c.now())
	}
}

// noteStart comes before the start.
func (tl *timeline) noteStart(m *machine) {
	expected := tl.open != nil && tl.open.away[m] && m.disk != nil
	for _, ep := range tl.episodes {
		if ep.away[m] && m.disk != nil {
			delete(ep.away, m)
			if back := tl.episode(); back != ep {
				ep.returns = append(ep.returns, back)
			}
		}
	}
	if ep := tl.open; ep != nil {
		tl.noteChurn()
		ep.processes++
		if !m.stateless {
			ep.holders++
		}
		if !expected && !m.stateless {
			// With a stranger the cluster may be back at its size.
			ep.absence.from = min(ep.absence.from, tl.c.now())
		}
	}
}

// noteWipe leaves the old disk away for ever, apart from its machine.
func (tl *timeline) noteWipe(m *machine) {
	for _, ep := range tl.episodes {
		if ep.away[m] {
			delete(ep.away, m)
			ep.away[new(machine)] = true
		}
	}
}

func (tl *timeline) noteForget(m *machine) {
	if ep := tl.open; ep != nil && ep.away[m] {
		ep.absence.from = min(ep.absence.from, tl.c.now())
	}
}

// lastChange returns the time of the open episode's latest fault or healing.
func (tl *timeline) lastChange() time.Duration {
	ep := tl.open
	if ep == nil || len(ep.faults) == 0 {
		return -forever
	}
	return max(ep.healed, ep.faults[len(ep.faults)-1].at)
}

func (tl *timeline) endEpisode() {
	now := tl.c.now()
	if tl.open.to = now; len(tl.open.away) > 0 {
		tl.open.absence.from = min(tl.open.absence.from, now)
	}
	for _, ep := range tl.episodes {
		if len(ep.away) == 0 {
			ep.absence.to = min(ep.absence.to, now)
		}
	}
	tl.open = nil
	clear(tl.cutOff)
}
