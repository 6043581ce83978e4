package custody

import "github.com/weir/weir/internal/core/version"

// Effects is what the caller must do after an event, in the order of the fields.
type Effects struct {
	// Clear names the replicas whose records are to be dropped.
	Clear [Slots]bool
	// Apply says what to do with records, and Merge gives a merge's versions.
	Apply Apply
	Merge Versions
	// Acknowledged says that the backup has the last transfer.
	Acknowledged bool
	// Unbacked says to stop tracking changes for a backup. Backed says to start,
	// for one that has all there is.
	Unbacked, Backed bool
	// Head is the replica's, for Acknowledged and Backed.
	Head version.Stamp

	// Sent is the fate of the answers that wait for the transfer which is out,
	// and Queued of those that wait for the next.
	Sent, Queued Fate

	Wake Wake
	// Replan asks for a Round soon, and Flush for a write to the disk.
	Replan, Flush bool
	// Move is for the log and the metrics.
	Move Move
}

// Apply is what to do with records.
type Apply uint8

const (
	// Replace puts the received records in the replica's place, and Update loads
	// them over it. Applied must follow either.
	Replace Apply = iota + 1
	// Update is described with Replace.
	Update
	// MergeReceived merges the received records into the replica.
	MergeReceived
	// MergeFallback merges this node's fallback into it.
	MergeFallback
)

// Versions describes the two sides of a merge, and the write that it is.
type Versions struct {
	Mine, Theirs version.Vector
	Stamp        version.Stamp
}

// Fate is what becomes of answers that wait for the backup. The zero value lets
// them wait on.
type Fate uint8

const (
	// Stand lets them leave.
	Stand Fate = iota + 1
	// Void withdraws them: this node is no longer the holder, and their writes
	// may or may not survive.
	Void
	// Requeue has them wait for the next transfer.
	Requeue
)

// Wake asks the link to a member to call Next. The zero value asks nothing.
type Wake struct {
	To       ID
	Priority Priority
}

// Priority is how soon a link is to call Next.
type Priority uint8

const (
	// Lazy is for changes that no answer waits for. They may gather for a while.
	Lazy Priority = iota
	// Bulk is for whole replicas on the move, which must not hold up answers.
	Bulk
	// Urgent is for changes that an answer waits for.
	Urgent
	// Priorities is their number.
	Priorities
)

// Move is a change of holder.
type Move uint8

const (
	// HandedOver means that this node gave the partition away.
	HandedOver Move = iota + 1
	// TookOver means that it claimed it, with a replica that was in use.
	TookOver
	// Restarted means that it claimed it with nothing or too little, and that usage is lost.
	Restarted
)
