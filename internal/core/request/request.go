// Package request has the rules of a request that hold whichever way it comes:
// what makes one valid, and how an atomic batch is decided. It needs no node, so
// the client and replay use it too.
package request

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
)

// fieldNames spells each optional field as the APIs do.
var fieldNames = map[algo.Fields]string{
	algo.FieldCost:     "cost",
	algo.FieldTier:     "tier",
	algo.FieldLimits:   "limits",
	algo.FieldStartsOn: "starts_on",
	algo.FieldAt:       "at",
	algo.FieldName:     "name",
	algo.FieldPeek:     "peek",
	algo.FieldID:       "id",
	algo.FieldAmount:   "amount",
	algo.FieldCosts:    "costs",
	algo.FieldReserve:  "reserve",
	algo.FieldTicket:   "ticket",
	algo.FieldWait:     "wait",
}

// given returns the optional fields that req sets.
func given(req *api.Request) algo.Fields {
	return when(req.Cost != 0, algo.FieldCost) |
		when(req.Tier != "", algo.FieldTier) |
		when(len(req.Limits) > 0, algo.FieldLimits) |
		when(req.StartsOn != 0, algo.FieldStartsOn) |
		when(!req.At.IsZero(), algo.FieldAt) |
		when(req.Name != "", algo.FieldName) |
		when(req.Peek, algo.FieldPeek) |
		when(req.ID != "", algo.FieldID) |
		when(req.Amount != 0, algo.FieldAmount) |
		when(req.Costs != nil, algo.FieldCosts) |
		when(req.Reserve, algo.FieldReserve) |
		when(req.Ticket != "", algo.FieldTicket) |
		when(req.Wait != 0, algo.FieldWait)
}

func when(set bool, field algo.Fields) algo.Fields {
	if set {
		return field
	}
	return 0
}

// Invalid returns the error for a field that is at fault.
func Invalid(field, format string, args ...any) error {
	return fmt.Errorf("%w: %s: %s", api.ErrInvalid, field, fmt.Sprintf(format, args...))
}

// Validate refuses a request that is wrong under any policy. The node calls it
// for every request, so a front door need not.
func Validate(op algo.Op, req *api.Request) error {
	fields := given(req)
	switch stray := fields &^ op.Traits().Takes; {
	case OnTicket(op):
		return validateTicket(op, req)
	case len(req.Policy) == 0 || len(req.Policy) > api.MaxPolicyBytes:
		return Invalid("policy", "the name has %d bytes; give 1 to %d", len(req.Policy), api.MaxPolicyBytes)
	case len(req.Key) == 0 || len(req.Key) > api.MaxKeyBytes:
		return Invalid("key", "it has %d bytes; give 1 to %d, or a digest of a longer one", len(req.Key), api.MaxKeyBytes)
	case stray != 0:
		return misplaced(stray)
	case req.Cost < 0 || req.Cost > algo.MaxAmount:
		return Invalid("cost", "%d is out of range; give 0 to %d", req.Cost, int64(algo.MaxAmount))
	case req.StartsOn < 0 || req.StartsOn > 31:
		return Invalid("starts_on", "%d is no day of a month; give 1 to 31", req.StartsOn)
	case len(req.ID) > api.MaxIDBytes:
		return Invalid("id", "it has %d bytes; give 1 to %d", len(req.ID), api.MaxIDBytes)
	case op.Traits().Needs&algo.FieldAmount != 0 && (req.Amount < 1 || req.Amount > algo.MaxAmount):
		return Invalid("amount", "is missing or out of range; give 1 to %d", int64(algo.MaxAmount))
	case !req.At.IsZero():
		return cmp.Or(ValidateTime("at", req.At), validateWork(req))
	case fields&workFields != 0:
		return validateWork(req)
	}
	return nil
}

// misplaced refuses the first of the fields that the operation would ignore, to its
// sender's surprise.
func misplaced(stray algo.Fields) error {
	field := algo.Fields(1) << bits.TrailingZeros32(uint32(stray))
	var takers []string
	for op := range algo.Ops {
		if traits := op.Traits(); traits.Takes&field != 0 {
			takers = append(takers, traits.Name)
		}
	}
	return Invalid(fieldNames[field], "applies only to a %s; remove it", strings.Join(takers, " or "))
}

// ValidateTime refuses a time that nanoseconds since 1970 cannot hold.
func ValidateTime(field string, t time.Time) error {
	if t.Unix() <= 0 || t.Year() > 2261 {
		return Invalid(field, "the time is out of range; give one between 1970 and 2261")
	}
	return nil
}

// ValidateBatchSize refuses a batch of that many checks if it is empty or too large.
func ValidateBatchSize(checks int) error {
	if checks == 0 || checks > api.MaxBatch {
		return Invalid("checks", "there are %d; send at least 1 and at most %d at a time", checks, api.MaxBatch)
	}
	return nil
}

// InBatch returns err with the index of the check that caused it.
func InBatch(i int, err error) error { return fmt.Errorf("checks[%d]: %w", i, err) }

// SetCost sets the cost of a request that came in a protocol which, unlike Go,
// tells a cost of zero from none. There a check that costs nothing is a peek.
func SetCost(op algo.Op, req *api.Request, cost *int64) error {
	switch traits := op.Traits(); {
	case cost != nil && op == algo.Settle:
		if req.Costs == nil {
			req.Costs = make(map[string]int64, 1)
		}
		req.Costs[algo.CostUnit], req.Cost = *cost, 0
	case cost != nil:
		req.Cost = *cost
		req.Peek = req.Peek || *cost == 0 && traits.Decides
	case traits.Needs&algo.FieldCost != 0 && len(req.Costs) == 0:
		return Invalid("cost", "is missing; a %s has no default, so give the amount", traits.Name)
	}
	return nil
}

// ValidByName reports whether a check is valid on any node that knows its policy
// and tier.
func ValidByName(req *api.Request) bool {
	const selfContained = algo.FieldCost | algo.FieldTier | algo.FieldStartsOn | algo.FieldPeek
	return given(req)&^selfContained == 0 && Validate(algo.Check, req) == nil
}

// reusable are the fields that a Go program may leave set for an operation that
// does not take them, so that one Request serves for a check and its refund.
const reusable = algo.FieldAt | algo.FieldName | algo.FieldPeek | algo.FieldID | algo.FieldAmount | algo.FieldReserve | algo.FieldWait | algo.FieldTicket

// Trim clears those reusable fields of a Go program's request that op does not take.
func Trim(op algo.Op, req *api.Request) {
	stray := reusable &^ op.Traits().Takes
	if stray&algo.FieldAt != 0 {
		req.At = time.Time{}
	}
	if stray&algo.FieldName != 0 {
		req.Name = ""
	}
	if stray&algo.FieldPeek != 0 {
		req.Peek = false
	}
	if stray&algo.FieldID != 0 {
		req.ID = ""
	}
	if stray&algo.FieldAmount != 0 {
		req.Amount = 0
	}
	if stray&algo.FieldTicket != 0 {
		req.Ticket = ""
	}
	if stray&algo.FieldWait != 0 { // those that take one take both
		req.Reserve, req.Wait = false, 0
	}
}

// TrimBatch returns the checks of a batch, trimmed. It never modifies them.
func TrimBatch(reqs []api.Request) []api.Request {
	stray := reusable &^ algo.Check.Traits().Takes
	if !slices.ContainsFunc(reqs, func(req api.Request) bool { return given(&req)&stray != 0 }) {
		return reqs
	}
	reqs = slices.Clone(reqs)
	for i := range reqs {
		Trim(algo.Check, &reqs[i])
	}
	return reqs
}

// Interrupted returns the error for an operation whose caller stopped waiting,
// or was shut down, after it may have been sent. For one that is not safe to
// resend that is never api.ErrClosed, which says that nothing was applied.
func Interrupted(op algo.Op, cause error) error {
	switch traits := op.Traits(); {
	case traits.Resendable:
		return cause
	case errors.Is(cause, api.ErrClosed):
		return fmt.Errorf("%w: shut down before the %s was answered; peek before trying again", api.ErrUnknownOutcome, traits.Name)
	default:
		return fmt.Errorf("%w: the %s was not answered: %w; peek before trying again", api.ErrUnknownOutcome, traits.Name, cause)
	}
}
