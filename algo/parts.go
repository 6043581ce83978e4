package algo

import (
	"cmp"
	"slices"
)

// CostUnit is the unit of the limits that have none, where one must be named.
const CostUnit = "cost"

// Part is those of a policy's limits that take the same cost in the same way. A
// Usage counts one cost, so a key has one for each part, and a check must pass
// them all.
type Part struct {
	Limits *Limits
	// Unit is empty for the limits that take a call's Cost.
	Unit string
	// Slots says that they are concurrency limits.
	Slots bool
	// Places has the index of each of them among the policy's limits.
	Places []int
}

// Name returns the part's unit as a settle names it.
func (p *Part) Name() string { return cmp.Or(p.Unit, CostUnit) }

// Cost returns what a call costs under the part's limits.
func (p *Part) Cost(c *Call) int64 {
	if p.Unit == "" {
		return c.Cost
	}
	return c.Costs[p.Unit]
}

// Plain reports whether the limits have no unit, slots or penalty.
func (s *Limits) Plain() bool { return s.plain }

// Parts returns the parts, of which plain limits have one. The caller must not modify them.
func (s *Limits) Parts() []Part { return s.parts }

// HasSlots reports whether a check takes a slot.
func (s *Limits) HasSlots() bool {
	return !s.plain && slices.ContainsFunc(s.parts, func(p Part) bool { return p.Slots })
}

// Units returns the limits' units, each once.
func (s *Limits) Units() (units []string) {
	for _, p := range s.parts {
		if p.Unit != "" && !slices.Contains(units, p.Unit) {
			units = append(units, p.Unit)
		}
	}
	return units
}

// divide works out the parts of limits that are otherwise complete.
func (s *Limits) divide() {
	for i := range s.list {
		unit, slots := s.list[i].Unit, s.list[i].Algorithm == Concurrency
		n := slices.IndexFunc(s.parts, func(p Part) bool { return p.Unit == unit && p.Slots == slots })
		if n < 0 {
			n, s.parts = len(s.parts), append(s.parts, Part{Limits: s, Unit: unit, Slots: slots})
		}
		s.parts[n].Places = append(s.parts[n].Places, i)
	}
	if len(s.parts) == 1 && s.penalty == nil {
		s.plain = s.parts[0].Unit == "" && !s.parts[0].Slots
		return
	}
	base := &Limits{strict: s.strict}
	for n := range s.parts {
		limits := make([]Limit, len(s.parts[n].Places))
		for i, place := range s.parts[n].Places {
			limits[i] = s.list[place].Limit
		}
		s.parts[n].Limits, _ = base.Variant(limits) // they have passed as a whole
	}
}

// Bind folds the decision of one part into d, which is that of the parts before it.
func (d *Decision) Bind(p *Part, of *Decision, first bool) {
	binding := p.Places[of.Binding]
	if first || of.bindsBefore(&d.Standing) || binding < d.Binding && !d.bindsBefore(&of.Standing) {
		d.Standing, d.Binding = of.Standing, binding
	}
	d.Changed = d.Changed || of.Changed
}
