package request

import (
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/config/suggest"
	"github.com/weir/weir/policy"
)

// workFields are those that validateWork looks at.
const workFields = algo.FieldCosts | algo.FieldWait

func validateWork(req *api.Request) error {
	if req.Wait < 0 || req.Wait > api.MaxWait {
		return Invalid("wait", "%s is out of range; give up to 5m", req.Wait)
	}
	if len(req.Costs) > api.MaxCosts {
		return Invalid("costs", "there are %d; give at most %d", len(req.Costs), api.MaxCosts)
	}
	for unit, cost := range req.Costs {
		if cost < 0 || cost > algo.MaxAmount {
			return Invalid("costs", "%d for %.64q is out of range; give 0 to %d", cost, unit, int64(algo.MaxAmount))
		}
	}
	return nil
}

// OnTicket reports whether an operation names a ticket, in place of a policy and a key.
func OnTicket(op algo.Op) bool { return op.Traits().Needs&algo.FieldTicket != 0 }

// validateTicket is Validate for a settle or a renewal.
func validateTicket(op algo.Op, req *api.Request) error {
	switch stray := given(req) &^ op.Traits().Takes; {
	case req.Ticket == "":
		return Invalid("ticket", "is missing; pass the ticket of the check's answer")
	case req.Policy != "" || req.Key != "":
		return Invalid("ticket", "it names its own policy and key; leave them out")
	case stray != 0:
		return misplaced(stray)
	}
	return validateWork(req)
}

// ValidateUnits refuses costs in any unit but these.
func ValidateUnits(costs map[string]int64, units []string) error {
	for _, unit := range slices.Sorted(maps.Keys(costs)) {
		switch {
		case slices.Contains(units, unit):
		case len(units) == 0:
			return Invalid("costs", "no limit has the unit %.64q, nor any other; use cost, or give a limit that unit", unit)
		default:
			return Invalid("costs", "no limit has the unit %.64q; %s", unit, suggest.Remedy(unit, units))
		}
	}
	return nil
}

// Detailed returns a copy of the checks that asks for Detail, so that each denial
// can state its limit.
func Detailed(checks []api.Request) []api.Request {
	checks = slices.Clone(checks)
	for i := range checks {
		checks[i].Detail = true
	}
	return checks
}

// ParseWait reads a wait as the HTTP API has it. Empty means none.
func ParseWait(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	wait, err := policy.ParseDuration(text)
	if err != nil {
		return 0, Invalid("wait", "%v", err)
	}
	return wait, nil
}

// ShareReserve has each check of a batch reserve, if the batch says so.
func ShareReserve(checks []api.Request, reserve bool) {
	for i := range checks {
		checks[i].Reserve = checks[i].Reserve || reserve
	}
}
