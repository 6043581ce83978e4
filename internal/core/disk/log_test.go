package disk_test

import (
	"errors"
	"math/rand/v2"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/core/disk"
	"github.com/weir/weir/internal/test/simdisk"
)

const (
	manyKeys  = 50_000
	liveBytes = manyKeys * recordSize
)

func filled(t *testing.T, d *simdisk.Disk) *keeper {
	n := start(t, config(d.FS()))
	for key := uint32(0); key < manyKeys; key += 1000 {
		n.writeRange(key, key+1000)
		must(t, n.flush())
	}
	return n
}

func (n *keeper) churn(random *rand.Rand) {
	for range manyKeys / 50 {
		n.write(random.Uint32N(manyKeys))
	}
}

// survives cuts the power, and requires the node that then starts to have all.
func (n *keeper) survives(t *testing.T, d *simdisk.Disk) *keeper {
	t.Helper()
	d.PowerCut()
	next := start(t, config(d.FS()))
	if next.picture() != n.picture() {
		t.Fatalf("%d keys came back, of %d, or not as they were", next.keys(), n.keys())
	}
	return next
}

func TestIdleNodeTouchesNothing(t *testing.T) {
	d := simdisk.New(1)
	filled(t, d).stop(t)
	operations := 0
	n := start(t, config(hooked{d.FS(), func() error { operations++; return nil }}))
	operations = 0
	for range 10 {
		must(t, n.flush())
	}
	if operations != 0 || n.wholes != 0 {
		t.Errorf("%d operations, and %d slots rewritten", operations, n.wholes)
	}
}

func TestWritingIsInProportionToChange(t *testing.T) {
	d := simdisk.New(1)
	n := filled(t, d)
	for range 2 { // the second time after a restart
		before := d.Written()
		for key := range uint32(120) {
			n.write(key)
			must(t, n.flush())
		}
		// Each is a small block. One step of compaction may fall due.
		if written := d.Written() - before; written > 120*2*recordSize+2*liveBytes/slots {
			t.Errorf("120 changes wrote %d bytes", written)
		}
		n = n.survives(t, d)
	}
}

func TestFolderStaysSmallUnderChurn(t *testing.T) {
	d, random := simdisk.New(1), rand.New(rand.NewPCG(1, 1))
	n, largest := filled(t, d), int64(0)
	for i := range 300 {
		n.churn(random)
		n.wholes = 0
		must(t, n.flush())
		if largest = max(largest, d.Size()); n.wholes > slots/8 {
			t.Fatalf("one Flush rewrote %d slots", n.wholes)
		}
		if i%70 == 69 {
			n = n.survives(t, d)
		}
	}
	if t.Logf("at most %.2f times the live state", float64(largest)/liveBytes); largest > 3*liveBytes {
		t.Error("that is too large")
	}
}

func TestRoomIsGivenBackWhenKeysExpire(t *testing.T) {
	d := simdisk.New(1)
	n := filled(t, d)
	// A key that expires is no change: it only stops being there.
	for _, step := range []struct {
		keep uint32
		most int64
	}{{manyKeys / 5, 3 * liveBytes / 5}, {0, 1000}} {
		for key := step.keep; key < manyKeys; key++ {
			delete(n.slots[key%slots].keys, key)
		}
		for range 3 {
			must(t, n.flush())
		}
		if d.Size() > step.most {
			t.Errorf("%d keys take %d bytes", n.keys(), d.Size())
		}
		n = n.survives(t, d)
	}
}

func TestFullDiskLosesNothingAndRecovers(t *testing.T) {
	d := simdisk.New(1)
	n := filled(t, d)
	d.SetCapacity(1)
	for key := range uint32(3) {
		n.write(key)
		if err := n.flush(); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("got %v", err)
		}
	}
	d.SetCapacity(0)
	must(t, n.flush())
	n = n.survives(t, d)

	before := n.picture()
	d.SetCapacity(1)
	n.writeRange(0, 100)
	wantError(t, n.flush(), "no space")
	d.PowerCut()
	if start(t, config(d.FS())).picture() != before {
		t.Error("a node that starts on the full disk lacks what was durable")
	}
}

// The disk is too small for the garbage that the log allows itself.
func TestCompactionMakesRoomOnAFullDisk(t *testing.T) {
	d, random := simdisk.New(1), rand.New(rand.NewPCG(1, 1))
	n := filled(t, d)
	for range 100 {
		n.churn(random)
		must(t, n.flush())
		if d.Size() < liveBytes*3/2 {
			d.SetCapacity(liveBytes * 3 / 2)
		}
	}
	d.SetCapacity(d.Size()) // someone else takes the rest
	for range 20 {
		n.churn(random)
		must(t, n.flush())
	}
	n.survives(t, d)
}

func TestDeletedSegmentIsWrittenAgain(t *testing.T) {
	d := simdisk.New(1)
	n := filled(t, d)
	for _, path := range glob(t, d.FS(), "*.log") {
		must(t, d.FS().Remove(path))
	}
	n.write(1)
	must(t, n.flush())
	n.survives(t, d)
}

func TestReadSkipsWhatIsReplaced(t *testing.T) {
	d := simdisk.New(1)
	n := start(t, config(d.FS()))
	for i := range 6 {
		if i == 3 {
			n.clear(0)
		}
		n.write(0)
		n.write(1)
		must(t, n.flush())
	}
	d.Crash()
	f, err := disk.Open(config(d.FS()))
	must(t, err)
	var blocks [2]int
	_, damage, err := f.Read(func(b disk.Block) error { blocks[b.Slot]++; return nil }, nil)
	if must(t, errors.Join(damage, err)); blocks != [2]int{3, 6} {
		t.Errorf("the slots got %v blocks", blocks)
	}
}
