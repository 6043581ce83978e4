package algo

// Op is an operation on a key. Its number travels between nodes, so a new one
// goes last. The order means nothing: ask for an operation's Traits.
type Op uint8

// The operations.
const (
	// Check charges the cost to every limit if all of them allow it.
	Check Op = iota
	// Peek says what Check would decide, and modifies nothing.
	Peek
	// Charge records a cost, even past the limits.
	Charge
	// Refund gives a cost back.
	Refund
	// Reset forgets usage.
	Reset
	// Override denies or allows a key outright. It leaves usage alone.
	Override
	// Assign stores a key's tier and its own numbers. It leaves usage alone.
	Assign
	// Grant raises one of a key's limits until its running window ends.
	Grant
	// Renew starts the leases of a ticket's slots afresh.
	Renew
	// Settle frees a ticket's slots, and corrects its costs.
	Settle
)

// Traits is what the layers above the algorithms must know of an operation.
type Traits struct {
	// Name is the operation as the APIs spell it.
	Name string
	// Decides says that it asks for a verdict. Its cost is at least 1, and an
	// override answers it.
	Decides bool
	// Resendable says that it may be sent again when its outcome is unknown,
	// because applying it twice changes nothing or errs towards denial. With an
	// id, any operation may.
	Resendable bool
	// AwaitsBackup says that its change reaches the backup before the answer
	// leaves, whatever the limits' slack.
	AwaitsBackup bool
	// AwaitsDisks says that its change is also on the holder's disk and the
	// backup's by then.
	AwaitsDisks bool
	// Admin says that it needs the admin token, and is logged.
	Admin bool
	// OnFailure is what happens when the key's holder is out of reach.
	OnFailure Fallback
	// Takes lists the request's fields that it reads, besides the policy and the
	// key. Needs lists those of them that have no default.
	Takes, Needs Fields
}

// Fallback is what becomes of an operation that cannot reach its key's holder.
type Fallback uint8

// The fallbacks.
const (
	// Fail returns an error.
	Fail Fallback = iota
	// FollowPolicy answers by the policy's failure mode.
	FollowPolicy
	// CountLocally keeps the cost on the node that was asked, for the holder to
	// merge later, whatever the policy's failure mode.
	CountLocally
)

// Fields is a set of a request's optional fields.
type Fields uint32

// The fields. Those of api.Request have the same names.
const (
	FieldCost Fields = 1 << iota
	FieldTier
	FieldLimits
	FieldStartsOn
	FieldAt
	FieldName
	FieldPeek
	FieldID
	FieldAmount
	FieldCosts
	FieldReserve
	FieldTicket
	FieldWait

	// limitFields choose a key's limits, and usageFields the cost too.
	limitFields = FieldTier | FieldLimits | FieldStartsOn
	usageFields = limitFields | FieldCost | FieldCosts
	checkFields = usageFields | FieldPeek | FieldID | FieldReserve | FieldWait
)

var traits = [...]Traits{
	Check:    {Name: "check", Decides: true, Resendable: true, OnFailure: FollowPolicy, Takes: checkFields},
	Peek:     {Name: "peek", Decides: true, Resendable: true, OnFailure: FollowPolicy, Takes: checkFields},
	Charge:   {Name: "charge", Resendable: true, OnFailure: CountLocally, Takes: usageFields | FieldID, Needs: FieldCost},
	Refund:   {Name: "refund", AwaitsBackup: true, Takes: usageFields | FieldAt | FieldID, Needs: FieldCost},
	Reset:    {Name: "reset", AwaitsBackup: true, Admin: true, Takes: usageFields | FieldName},
	Override: {Name: "override", Resendable: true, AwaitsBackup: true, Admin: true},
	Assign:   {Name: "assign", Resendable: true, AwaitsBackup: true, AwaitsDisks: true, Admin: true, Takes: FieldTier},
	Grant:    {Name: "grant", AwaitsBackup: true, AwaitsDisks: true, Admin: true, Takes: limitFields | FieldName | FieldID | FieldAmount, Needs: FieldAmount},
	Renew:    {Name: "renew", Resendable: true, AwaitsBackup: true, Takes: FieldTicket, Needs: FieldTicket},
	Settle:   {Name: "settle", Resendable: true, AwaitsBackup: true, Takes: FieldTicket | FieldCosts, Needs: FieldTicket},
}

// Ops is the number of operations. They are numbered from 0.
const Ops = Op(len(traits))

// Traits returns the operation's row of the table, which must not be modified.
// The operation must be below Ops.
func (op Op) Traits() *Traits { return &traits[op] }
