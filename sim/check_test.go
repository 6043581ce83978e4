package sim

import (
	"fmt"
	"strings"
)

// judge holds a key's events to some of the guarantees. It is given them in the
// order of their start, and says what is wrong with each, if anything.
type judge interface {
	judge(e *event) string
}

func judgesOf(h *history, episodes []*episode) []judge {
	switch h.model {
	case paceModel:
		return []judge{service{h.subject}, &pace{subject: h.subject, episodes: episodes}}
	case gateModel:
		return []judge{service{h.subject}, gate{effectsOf(h, episodes)}}
	}
	fx := effectsOf(h, episodes)
	return []judge{service{h.subject}, &quota{effects: fx, ledger: newLedger(fx.list)}, apart{h.subject, make(map[*episode]int64)}}
}

// violations returns the first broken promise of each key.
func violations(keys []*history, episodes []*episode) (found []string) {
	for _, h := range keys {
		if v := firstViolation(h, episodes); v != "" {
			found = append(found, h.name+": "+v)
		}
	}
	return found
}

func firstViolation(h *history, episodes []*episode) string {
	if len(h.events) == 0 {
		return "no traffic got through"
	}
	for _, e := range h.events {
		e.episode = during(episodes, e.span)
	}
	judges := judgesOf(h, episodes)
	for i, e := range h.events {
		for _, j := range judges {
			if problem := j.judge(e); problem != "" {
				return fmt.Sprintf("%s, in the last of:\n%s", problem, list(h.events[max(0, i-*shown):i+1]))
			}
		}
	}
	return ""
}

func list(events []*event) string {
	var b strings.Builder
	for _, e := range events {
		fmt.Fprintln(&b, e)
	}
	return b.String()
}
