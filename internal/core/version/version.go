// Package version says which writes a replica of a partition has.
//
// A line is a run of writes made by one holder at a time. A hand-over continues
// it. Whenever another node may be writing out of sight, as after a takeover,
// the holder begins a new line. So a replica that has a write has all earlier
// ones of that line, and one stamp for each line describes all that it has.
package version

import "slices"

// Stamp names the writes made between two copies of a partition. The zero
// value comes before all others.
type Stamp struct {
	Line uint32 // never 0
	Seq  uint32 // rises along the line, from 1
}

// MaxLines bounds a vector. It takes a fault to begin a line, so few vectors get
// there. A write on a line that has been forgotten may be merged a second time,
// which errs on the high side.
const MaxLines = 256

// Vector is a version vector: the latest stamp that a replica has of each line.
// The zero value has nothing.
type Vector struct {
	// Head is the latest write. It was made after all the others had arrived, so
	// a vector that covers Head covers all of this one.
	Head Stamp
	// Past has the other lines, the oldest first. It is shared, and never modified.
	Past []Stamp
}

// Covers reports whether the replica has the writes with this stamp.
func (v Vector) Covers(s Stamp) bool {
	if s.Line == v.Head.Line || s.Line == 0 {
		return s.Seq <= v.Head.Seq
	}
	for _, past := range slices.Backward(v.Past) {
		if past.Line == s.Line {
			return s.Seq <= past.Seq
		}
	}
	return false
}

// With returns the vector after a write. It allocates only for a new line.
func (v Vector) With(write Stamp) Vector {
	if write.Line != v.Head.Line && v.Head.Line != 0 {
		v.Past = latest(append(slices.Clone(v.Past), v.Head), write.Line)
	}
	v.Head = write
	return v
}

// Merged returns the vector after the write that merges another replica in.
// The other's head is kept as a recent line, so that the merge is remembered.
func (v Vector) Merged(other Vector, write Stamp) Vector {
	return Vector{write, latest(slices.Concat(other.Past, v.Past, []Stamp{v.Head, other.Head}), write.Line)}
}

// latest keeps, of the most recent lines other than head, the highest stamp of each.
func latest(stamps []Stamp, head uint32) []Stamp {
	var kept []Stamp
	places := make(map[uint32]int)
	for _, s := range slices.Backward(stamps) {
		if i, seen := places[s.Line]; seen {
			kept[i].Seq = max(kept[i].Seq, s.Seq)
		} else if s.Line != 0 && s.Line != head && len(kept) < MaxLines-1 {
			places[s.Line] = len(kept)
			kept = append(kept, s)
		}
	}
	slices.Reverse(kept)
	return kept
}

// Since returns what to tell a reader that has an earlier vector: Past is left
// out unless it has changed.
func (v Vector) Since(earlier Vector) Vector {
	if len(v.Past) == len(earlier.Past) && (len(v.Past) == 0 || &v.Past[0] == &earlier.Past[0]) {
		v.Past = nil
	}
	return v
}

// Onto is the inverse of Since.
func (v Vector) Onto(earlier Vector) Vector {
	if len(v.Past) == 0 {
		v.Past = earlier.Past
	}
	return v
}
