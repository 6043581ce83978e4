package version

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"testing"
)

// Replicas write, fork and merge at random, beside the plain set of their writes.
func TestAVectorCoversJustTheWritesThatItsReplicaHas(t *testing.T) {
	type replica struct {
		Vector
		line   uint32
		writes map[Stamp]bool
	}
	r := rand.New(rand.NewPCG(1, 2))
	replicas := []*replica{{line: 1, writes: map[Stamp]bool{}}}
	var all []Stamp
	for range 400 {
		a, b := replicas[r.IntN(len(replicas))], replicas[r.IntN(len(replicas))]
		write, before := Stamp{a.line, uint32(len(all) + 1)}, a.Vector
		switch r.IntN(8) {
		case 0:
			replicas = append(replicas, &replica{a.Vector, uint32(len(replicas) + 1), maps.Clone(a.writes)})
			continue
		case 1:
			a.Vector = a.Merged(b.Vector, write)
			maps.Copy(a.writes, b.writes)
		default:
			a.Vector = a.With(write)
		}
		a.writes[write], all = true, append(all, write)
		for _, s := range all {
			if a.Covers(s) != a.writes[s] {
				t.Fatalf("%v covers %v: %v", a.Vector, s, a.Covers(s))
			}
		}
		if got := a.Since(before).Onto(before); !reflect.DeepEqual(got, a.Vector) {
			t.Fatalf("%v was told as %v", a.Vector, got)
		}
	}
}

func TestAFullVectorForgetsItsOldestLinesAndRemembersAMerge(t *testing.T) {
	var v, other Vector
	for line := range uint32(2 * MaxLines) {
		v, other = v.With(Stamp{1 + line, 1}), other.With(Stamp{10_000 + line, 1})
	}
	merged := v.Merged(other, Stamp{v.Head.Line, 2})
	if len(merged.Past) != MaxLines-1 || merged.Covers(Stamp{1, 1}) || !merged.Covers(other.Head) || !merged.Covers(Stamp{MaxLines + 2, 1}) {
		t.Errorf("the vector is %v", merged)
	}
}
