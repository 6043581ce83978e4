package sim

import "slices"

// gate checks that an override is in force from its answer until it is lifted,
// and that nothing old brings it back: a verdict must be that of some block or
// lift which no later one has surely replaced.
type gate struct{ *effects }

func (g gate) judge(e *event) string {
	if e.action != check || !e.answered() {
		return ""
	}
	p := pointOf(e)
	if e.episode.promise() == overloaded && e.episode.processes == 2 {
		// The node that was asked is the backup, so it has the override too.
		p.degraded = false
	}
	seen := filter(g.list, func(f *effect) bool { return !f.adds() && p.surelySees(f) })
	want := block
	if e.result.Allowed {
		want = unblock
	}
	explains := func(f *effect) bool {
		return f.action == want && p.maySee(f) && !slices.ContainsFunc(seen, func(later *effect) bool { return later.mustSee(f) })
	}
	switch {
	case slices.ContainsFunc(g.list, explains) || e.result.Allowed && len(seen) == 0:
		return ""
	case e.result.Allowed:
		return "the override is not in force"
	}
	return "the override is in force after it was lifted"
}
