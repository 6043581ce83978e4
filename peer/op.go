// Package peer is the protocol between nodes, over gRPC: heartbeats,
// forwarding and replication. It carries messages and decides nothing.
package peer

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/account"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
	pb "github.com/weir/weir/proto/weir/peer/v2"
)

// Op is an operation on one key. It carries its limits, so that the holder
// needs no policy file.
type Op struct {
	Policy, Key string
	Call        algo.Call
	// Override, if set, is the whole operation.
	Override *store.Override
	// Assignment is what an assign stores. It has no limits.
	Assignment account.Assignment
	// Terms are the policy's, if it has any.
	Terms *account.Terms
	// ID, if set, has the operation applied once. Digest is that of its arguments.
	ID     string
	Digest uint64
	// Ticket is the id of the ticket that a check asks for, or that the operation is on.
	Ticket string
	// Wait is how long a check may wait, and Place its place in the queue once it has one.
	Wait  time.Duration
	Place int64
	// Strikes says that a denial counts towards the limits' penalty.
	Strikes bool
	// Undo has a refund take back the check with its ID, and forget that.
	Undo bool
	// TierGiven says that the request chose the tier, so that an assignment does not.
	TierGiven bool
	// Detail asks for the standing of each limit.
	Detail bool
	// FailClosed refuses an answer from a partition that has lost its usage.
	FailClosed bool
	// Relay asks the receiver to reach the holder on the sender's behalf.
	Relay bool
}

// Status says what became of an operation.
type Status uint8

// The statuses.
const (
	// Done means that it was applied.
	Done Status = iota
	// Moved means that it was not, since the receiver is not the holder now.
	Moved
	// Unreachable means that it was not, and that no holder can be had in time.
	Unreachable
	// Unknown means that it may or may not count.
	Unknown
	// Full means that it was not, for lack of memory.
	Full
	// Unsupported means that it was not, since some member's release lacks it.
	Unsupported
	// Conflict means that it was not, since it contradicts an earlier one.
	Conflict
	// Lapsed means that it was not, since its ticket or its lease has run out.
	Lapsed
	statuses
)

// Answer is the outcome of an Op. Its figures are valid if Status is Done.
type Answer struct {
	Status Status
	// Charged says that a check added to the key's usage.
	Charged  bool
	Degraded bool
	// Blocked says that an override denied the check.
	Blocked bool
	// Penalized says that the key's penalty did.
	Penalized bool
	// Repeated says that an earlier try with the operation's ID was applied, at At.
	Repeated bool
	// Limits are those that were applied, if the key's account made them other
	// than the operation's. From another node, they come as numbers: see Resolve.
	Limits  *algo.Limits
	numbers []account.Numbers
	// Of the Decision, only Standing and Binding leave the holder.
	algo.Decision
	At   int64
	Each []algo.Standing
	// Ticket is the id under which a check's ticket was recorded.
	Ticket string
	// Place, if set, says that a denied check may wait, with this place in the queue.
	Place int64
	// Seen is the highest epoch that the receiver knows, if Status is Moved.
	Seen custody.Epoch
}

var errMalformed = errors.New("malformed message from a peer")

// grow appends an element to a message's list, reusing one that a reset left.
func grow[T any](list *[]*T) *T {
	n := len(*list)
	*list = slices.Grow(*list, 1)[:n+1]
	if (*list)[n] == nil {
		(*list)[n] = new(T)
	}
	return (*list)[n]
}

// opsEncoder builds frames of operations, naming each set of limits once.
type opsEncoder struct {
	frame pb.Ops
	index map[*algo.Limits]uint32
	terms sentTerms
}

func (e *opsEncoder) encode(ops []Op) *pb.Ops {
	e.frame.ResetVT()
	if e.index == nil {
		e.index = make(map[*algo.Limits]uint32)
	}
	e.terms.begin(&e.frame)
	for i := range ops {
		op, m := &ops[i], grow(&e.frame.Ops)
		m.Policy, m.Key = append(m.Policy, op.Policy...), append(m.Key, op.Key...)
		m.Detail, m.FailClosed, m.Relay = op.Detail, op.FailClosed, op.Relay
		if op.Override != nil {
			m.Override = &pb.Override{Allow: op.Override.Allow, Until: op.Override.Until}
			continue
		}
		if op.Call.Op == algo.Assign {
			m.Op, m.Assignment = uint32(algo.Assign), append(m.Assignment, op.Assignment...)
			continue
		}
		m.Terms, m.TierGiven = e.terms.number(op.Terms, &e.frame), op.TierGiven
		m.Id, m.Digest, m.Undo = append(m.Id, op.ID...), op.Digest, op.Undo
		m.Ticket, m.Wait, m.Place, m.Strikes = append(m.Ticket, op.Ticket...), int64(op.Wait), op.Place, op.Strikes
		c := &op.Call
		for unit, cost := range c.Costs {
			m.Units, m.Costs = append(m.Units, unit), append(m.Costs, cost)
		}
		m.Op, m.Limits, m.Cost, m.At, m.Name, m.StartsOn = uint32(c.Op), e.define(c.Limits), c.Cost, c.At, c.Name, uint32(c.StartsOn)
	}
	clear(e.index)
	return &e.frame
}

func (e *opsEncoder) define(limits *algo.Limits) uint32 {
	i, ok := e.index[limits]
	if !ok {
		i = uint32(len(e.frame.Definitions))
		e.index[limits] = i
		e.frame.Definitions = append(e.frame.Definitions, []byte(limits.Encoded()))
	}
	return i
}

// decodeOp overwrites op, keeping its policy's name if that is the same.
func decodeOp(op *Op, m *pb.Op, definitions []*algo.Limits, terms receivedTerms) (ok bool) {
	if len(m.Policy) > store.MaxPolicyBytes || len(m.Key) > api.MaxKeyBytes || len(m.Id) > math.MaxUint8 {
		return false
	}
	if op.Policy != string(m.Policy) {
		op.Policy = string(m.Policy)
	}
	*op = Op{Policy: op.Policy, Key: string(m.Key), Detail: m.Detail, FailClosed: m.FailClosed, Relay: m.Relay}
	if m.Override != nil {
		op.Override = &store.Override{Allow: m.Override.Allow, Until: m.Override.Until}
		return true
	}
	if m.Op == uint32(algo.Assign) {
		op.Call.Op, op.Assignment = algo.Assign, account.Assignment(m.Assignment)
		return len(m.Assignment) <= account.MaxAssignmentBytes
	}
	if m.Op >= uint32(algo.Ops) || m.Op == uint32(algo.Override) || uint64(m.Limits) >= uint64(len(definitions)) || definitions[m.Limits] == nil || m.StartsOn > 31 ||
		m.Cost < 0 || m.Cost > algo.MaxAmount || m.Cost == 0 && algo.Op(m.Op).Traits().Decides {
		return false
	}
	op.Call = algo.Call{Op: algo.Op(m.Op), Limits: definitions[m.Limits], Cost: m.Cost, At: m.At, Name: m.Name, StartsOn: int(m.StartsOn)}
	op.TierGiven, op.ID, op.Digest, op.Undo = m.TierGiven, string(m.Id), m.Digest, m.Undo
	op.Terms, ok = terms.get(m.Terms, op.Call.Limits)
	return ok && decodeWork(op, m)
}

func decodeWork(op *Op, m *pb.Op) (ok bool) {
	op.Ticket, op.Wait, op.Place, op.Strikes = string(m.Ticket), time.Duration(m.Wait), m.Place, m.Strikes
	if len(m.Units) != len(m.Costs) || len(m.Units) > api.MaxCosts || len(m.Ticket) > math.MaxUint8 || op.Wait > api.MaxWait {
		return false
	}
	if len(m.Units) > 0 {
		op.Call.Costs = make(map[string]int64, len(m.Units))
	}
	for i, cost := range m.Costs {
		if op.Call.Costs[m.Units[i]] = cost; cost < 0 || cost > algo.MaxAmount {
			return false
		}
	}
	return true
}

func encodeAnswer(m *pb.Answer, id uint64, a *Answer) {
	m.Id, m.Status, m.Binding, m.At = id, uint32(a.Status), uint32(a.Binding), a.At
	m.Charged, m.Degraded, m.Blocked = a.Charged, a.Degraded, a.Blocked
	m.Allowed, m.Never, m.Remaining = a.Allowed, a.Never, a.Remaining
	m.ResetAfter, m.RetryAfter = int64(a.ResetAfter), int64(a.RetryAfter)
	m.Count, m.Holder = a.Seen.Count, uint64(a.Seen.Holder)
	m.Used, m.Repeated = a.Used, a.Repeated
	m.Ticket, m.Place, m.Penalized = append(m.Ticket, a.Ticket...), a.Place, a.Penalized
	for i := 0; a.Limits != nil && i < a.Limits.Len(); i++ {
		m.Numbers = append(m.Numbers, a.Limits.At(i).Limit, a.Limits.At(i).Burst)
	}
	for _, s := range a.Each {
		m.Each = append(m.Each, &pb.Standing{
			Allowed: s.Allowed, Never: s.Never, Remaining: s.Remaining, Used: s.Used,
			ResetAfter: int64(s.ResetAfter), RetryAfter: int64(s.RetryAfter), MoreAfter: int64(s.MoreAfter),
		})
	}
}

func decodeAnswer(m *pb.Answer) Answer {
	a := Answer{
		Status: Status(min(m.Status, uint32(statuses-1))), At: m.At,
		Charged: m.Charged, Degraded: m.Degraded, Blocked: m.Blocked,
		Seen: epoch(m.Count, m.Holder),
	}
	a.Standing, a.Binding = standing(m.Allowed, m.Never, m.Remaining, m.ResetAfter, m.RetryAfter), int(min(m.Binding, algo.MaxLimits))
	a.Used, a.Repeated = m.Used, m.Repeated
	a.Ticket, a.Place, a.Penalized = string(m.Ticket), m.Place, m.Penalized
	for n := m.Numbers; len(n) >= 2; n = n[2:] {
		a.numbers = append(a.numbers, account.Numbers{Limit: n[0], Burst: n[1]})
	}
	for _, s := range m.Each {
		each := standing(s.Allowed, s.Never, s.Remaining, s.ResetAfter, s.RetryAfter)
		each.Used, each.MoreAfter = s.Used, time.Duration(s.MoreAfter)
		a.Each = append(a.Each, each)
	}
	return a
}

func standing(allowed, never bool, remaining, resetAfter, retryAfter int64) algo.Standing {
	return algo.Standing{
		Allowed: allowed, Never: never, Remaining: remaining,
		ResetAfter: time.Duration(resetAfter), RetryAfter: time.Duration(retryAfter),
	}
}

// Fits reports whether an answer from another node can be read as one to op.
func (a *Answer) Fits(op *Op) bool {
	if a.Status != Done || op.Call.Limits == nil {
		return a.Seen.Count <= maxCount
	}
	n := op.Call.Limits.Len()
	return a.Binding < n && (len(a.Each) == n || len(a.Each) == 0 && !op.Detail)
}

// Resolve sets the Limits of an answer from another node that fits op.
func (a *Answer) Resolve(op *Op, variants *account.Variants) {
	if a.numbers != nil && op.Call.Limits != nil {
		a.Limits, a.numbers = variants.With(op.Call.Limits, a.numbers), nil
	}
}
