package disk_test

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/internal/test/simdisk"
)

var seeds = flag.Uint64("seeds", 40, "how many seeds of faults to try")

// Power cuts, crashes and failed operations come before any operation on the
// disk, those of starting, compacting and stopping too. Each slot must come back
// as it was at the last Flush that succeeded, or at a later one.
func TestFaultsLoseNothingThatWasFlushed(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, d := rand.New(rand.NewPCG(seed, 1)), simdisk.New(seed)
			possible := []picture{{}}
			var nodeID uint64
			for range 12 {
				left, failures, dead := random.IntN(4<<random.IntN(7)), random.IntN(3), false
				n, err := tryStart(config(hooked{d.FS(), func() error {
					switch left--; {
					case left == -1 && random.IntN(3) == 0:
						d.Crash()
						dead = true
					case left == -1:
						d.PowerCut()
						dead = true
					case random.IntN(40) < failures:
						return errors.New("input/output error")
					}
					return nil
				}}))
				if err != nil {
					d.Crash()
					continue
				}
				must(t, n.damage)
				if nodeID != 0 && n.NodeID() != nodeID {
					t.Fatal("the node id has changed")
				}
				nodeID = n.NodeID()
				for i, got := range n.picture() {
					if !slices.ContainsFunc(possible, func(p picture) bool { return p[i] == got }) {
						t.Fatalf("slot %d is in a state that it has not had since the last Flush", i)
					}
				}
				possible = []picture{n.picture()} // what was read is durable
				for flushes := random.IntN(40); flushes > 0 && !dead; flushes-- {
					changeAtRandom(&n.state, random)
					if possible = append(possible, n.picture()); n.flush() == nil {
						possible = possible[len(possible)-1:]
					}
				}
				_ = n.Close() // it fails if the process is dead
			}
		})
	}
}

func changeAtRandom(s *state, random *rand.Rand) {
	for range random.IntN(1 << random.IntN(13)) {
		s.write(random.Uint32N(8000))
	}
	switch random.IntN(30) {
	case 0:
		for i := range slots {
			s.clear(i)
		}
	case 1, 2, 3, 4:
		s.clear(random.IntN(slots))
	}
}

func TestWhatAKilledProcessWroteIsDurableOnceRead(t *testing.T) {
	for seed := range uint64(10) {
		d, size := simdisk.New(seed), int64(math.MaxInt64)
		n := start(t, config(hooked{d.FS(), func() error {
			if d.Size() > size { // between the write and its sync
				d.Crash()
			}
			return nil
		}}))
		n.write(1)
		must(t, n.flush())
		n.write(2)
		size = d.Size()
		wantError(t, n.flush(), "crashed")
		start(t, config(d.FS()))
		n.survives(t, d)
	}
}
