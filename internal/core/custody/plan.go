package custody

// Action is a kind of step.
type Action uint8

// The actions.
const (
	// Rest means that nothing is to be done now.
	Rest Action = iota
	// Claim means to take custody.
	Claim
	// DropBackup means to go on without a backup.
	DropBackup
	// Back means to make another node the backup.
	Back
	// Give means to hand the partition over, making the taker the backup first.
	Give
	// Return means to offer a leftover or stored copy to the holder.
	Return
)

// Step is an action, and the node that it concerns.
type Step struct {
	Action Action
	To     ID
}

// Plan returns the next step towards the custody that the ring describes.
func (p *Partition) Plan(index int, v *View) Step {
	switch holder := p.Seen.Holder; {
	case p.Role == Holding:
		return p.planHolder(index, v)
	case p.Role == Giving:
		if !v.Hears(p.Backup) {
			return Step{Action: Claim}
		}
	case v.Gone(holder):
		if p.mayClaim(index, v) {
			return Step{Action: Claim}
		}
	case p.Leftover():
		if v.Hears(holder) {
			return Step{Return, holder}
		}
	}
	return Step{}
}

func (p *Partition) planHolder(index int, v *View) Step {
	if p.Backup != 0 && !v.Hears(p.Backup) {
		return Step{Action: DropBackup}
	}
	switch owner, heir := v.Owners[index], v.Heirs[index]; {
	case owner == 0, owner == v.Self && heir == p.Backup:
	case owner == v.Self && heir == 0:
		return Step{Action: DropBackup}
	case owner == v.Self:
		return Step{Back, heir}
	case v.Phase == Leaving || v.Reports[owner].Ring == v.Ring:
		// An owner with another ring might hand the partition straight back.
		return Step{Give, owner}
	case p.Backup == 0:
		return Step{Back, owner}
	}
	return Step{}
}

// mayClaim picks, for a partition whose holder is gone, the one node with the
// best copy, or the owner if no one has any.
func (p *Partition) mayClaim(index int, v *View) bool {
	best := v.best[index]
	switch {
	case v.Phase == Joining || v.Owners[index] == 0:
		// With no one to serve, a claim could only outrank a better snapshot.
		return false
	case p.Role == Empty:
		return v.Agreed && best.Role == Empty && v.Owners[index] == v.Self
	}
	return (v.Agreed || p.Role == Copy) && candidate{p.Part(index), v.Self}.compare(best) > 0
}

// Settled reports whether custody is as the ring describes it.
func (p *Partition) Settled(index int, v *View) bool {
	if v.Owners[index] != v.Self {
		return p.Seen.Holder == v.Owners[index] && p.Plan(index, v) == Step{}
	}
	return p.Role == Holding && p.Backup == v.Heirs[index] && (p.Backed || p.Backup == 0)
}
