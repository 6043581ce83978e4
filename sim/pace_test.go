package sim

import (
	"fmt"
	"slices"
	"time"
)

// pace checks a key that may be admitted limit times in any period: moves,
// crashes and clock steps neither mint time nor lose much of it.
type pace struct {
	subject
	episodes []*episode
	admitted []*event // for certain, since the key last had several holders
	counted  []*event // perhaps
}

// travel is how much older than it is usage may seem, after moving between
// nodes whose messages take time.
const travel = time.Second

func (p *pace) judge(e *event) string {
	n, per := int(p.limit), p.Limits[0].Per
	if last := len(p.admitted) - 1; last >= 0 && during(p.episodes, span{p.admitted[last].from, e.to}).apart() {
		p.admitted = nil
	}
	if e.result.Allowed || e.orphaned {
		p.counted = append(p.counted, e)
	}
	for range e.episode.repeats(e) {
		p.counted = append(p.counted, e)
	}
	// Usage that adds up past the limit takes as many periods to drain.
	lately := func(ep *episode) bool {
		drained := ep.to + time.Duration(ep.processes+1)*per + travel
		return (ep.apart() || ep.promise() == overloaded) && e.overlaps(span{ep.from, drained})
	}
	switch {
	case e.orphaned || e.episode.apart() || e.result.Degraded:
	case e.result.Allowed:
		if p.admitted = append(p.admitted, e); len(p.admitted) > n && e.to-p.admitted[len(p.admitted)-1-n].from < per {
			return fmt.Sprintf("too much: more than %d in %v", n, per)
		}
	case slices.ContainsFunc(p.episodes, lately):
	case !p.mayBeFull(e, n, per):
		return "too little: denied with room to spare"
	}
	return ""
}

// mayBeFull reports whether, for some k, k times the limit may have been counted
// in the last k periods.
func (p *pace) mayBeFull(e *event, n int, per time.Duration) bool {
	for k := 1; k <= 2 && k*n <= len(p.counted); k++ {
		if p.counted[len(p.counted)-k*n].to+time.Duration(k)*per+travel >= e.from {
			return true
		}
	}
	return false
}
