package disk_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/weir/weir/internal/core/disk"
	"github.com/weir/weir/internal/test/simdisk"
)

// written returns a disk with four flushes of three slots, and the state before
// the first and after each.
func written(t testing.TB, graceful bool) (*simdisk.Disk, []picture) {
	d := simdisk.New(1)
	n, history := start(t, config(d.FS())), []picture{{}}
	must(t, n.SetNote([]byte(`{}`)))
	for i := range uint32(4) {
		n.writeRange(i*slots, i*slots+3)
		must(t, n.flush())
		history = append(history, n.picture())
	}
	if graceful {
		n.stop(t)
	}
	d.Crash()
	return d, history
}

// noGaps requires each slot to be as it once was, and returns how many are behind.
func noGaps(t testing.TB, n *keeper, history []picture) (behind int) {
	t.Helper()
	for i, got := range n.picture() {
		if !slices.ContainsFunc(history, func(p picture) bool { return p[i] == got }) {
			t.Fatalf("slot %d has changes after a gap", i)
		}
		if got != history[len(history)-1][i] {
			behind++
		}
	}
	return behind
}

func TestEachFlippedByteIsReported(t *testing.T) {
	const versionByte, lastFlush = 8, 3 * (20 + recordSize)
	for _, graceful := range []bool{true, false} {
		for at := 0; ; at++ {
			d, history := written(t, graceful)
			path := glob(t, d.FS(), "*.log")[0]
			file := readFile(t, d.FS(), path)
			if at == len(file) {
				break
			}
			file[at] ^= 2
			writeFile(t, d.FS(), path, file)
			n, err := tryStart(config(d.FS()))
			must(t, err)
			behind := noGaps(t, n, history)
			if !graceful && at >= len(file)-lastFlush {
				must(t, n.damage) // a power cut could have done that
				continue
			}
			if wantError(t, n.damage, path); behind > 1 || at <= versionByte && behind > 0 {
				t.Fatalf("byte %d cost %d slots", at, behind)
			}
			must(t, n.flush())
			n.survives(t, d)
			aside := glob(t, d.FS(), "*.damaged-*")
			if len(aside) != 1 || !bytes.Equal(readFile(t, d.FS(), aside[0]), file) {
				t.Fatalf("byte %d: set aside %q", at, aside)
			}
			wantError(t, n.damage, aside[0][len("data/a/"):])
		}
	}
}

func TestDamagedFiles(t *testing.T) {
	half := func(b []byte) []byte { return b[:len(b)/2] }
	for _, c := range []struct {
		file   string
		damage func([]byte) []byte // nil deletes it
		cause  string
		behind int
	}{
		{"*.log", half, "ends too soon", 3},
		{"*.log", func(b []byte) []byte { return b[:len(b)-20-recordSize] }, "ends too soon", 1},
		{"*.log", func(b []byte) []byte { return make([]byte, len(b)) }, "another kind of file", 3},
		{"*.log", nil, "is missing", 3},
		{"manifest", half, "ends too soon", 0},
		{"manifest", nil, "is missing", 0},
		{"note", func(b []byte) []byte { return append(b[:len(b)-1], 0) }, "checksum", 0},
	} {
		t.Run(c.file+" "+c.cause, func(t *testing.T) {
			d, history := written(t, true)
			path := glob(t, d.FS(), c.file)[0]
			if c.damage == nil {
				must(t, d.FS().Remove(path))
			} else {
				writeFile(t, d.FS(), path, c.damage(readFile(t, d.FS(), path)))
			}
			n, err := tryStart(config(d.FS()))
			must(t, err)
			if wantError(t, n.damage, c.cause); noGaps(t, n, history) != c.behind {
				t.Errorf("%d slots are behind", noGaps(t, n, history))
			}
			must(t, n.flush())
			n.survives(t, d)
			if aside := glob(t, d.FS(), "*.damaged-*"); (len(aside) == 1) != (c.damage != nil) {
				t.Errorf("set aside %q", aside)
			}
		})
	}
}

func TestBlockThatCannotBeLoadedEndsItsSlot(t *testing.T) {
	d, history := written(t, true)
	n := new(keeper)
	var err error
	n.Folder, err = disk.Open(config(d.FS()))
	must(t, err)
	_, damage, err := n.Read(func(b disk.Block) error {
		if b.Slot == 1 && n.slots[1].count == 1 {
			n.slots[1].count++
			return errors.New("unknown algorithm")
		}
		return n.load(b)
	}, nil)
	must(t, err)
	if wantError(t, damage, "unknown algorithm"); noGaps(t, n, history) != 1 {
		t.Error("the other slots were not read")
	}
}

func TestNewerFormatStopsTheStart(t *testing.T) {
	for _, name := range []string{"*.log", "manifest", "note"} {
		d, _ := written(t, false)
		path := glob(t, d.FS(), name)[0]
		file := readFile(t, d.FS(), path)
		file[8]++
		writeFile(t, d.FS(), path, file)
		files, written := glob(t, d.FS(), "*"), d.Written()
		_, err := tryStart(config(d.FS()))
		wantError(t, err, path+" cannot be read: a newer release of Weir wrote it, in format version 3")
		if !slices.Equal(glob(t, d.FS(), "*"), files) || d.Written() != written {
			t.Errorf("a newer %s, and the folder was changed", name)
		}
	}
}

// FuzzFolder overwrites and cuts a file. The edit is the input, since the salts
// differ from run to run.
func FuzzFolder(f *testing.F) {
	f.Add(uint8(0), uint16(200), []byte("edit"), uint16(900))
	f.Add(uint8(2), uint16(12), []byte{0xff, 0xff, 0xff, 0xff}, uint16(900))
	f.Fuzz(func(t *testing.T, which uint8, at uint16, edit []byte, keep uint16) {
		d, history := written(t, true)
		paths := glob(t, d.FS(), "*")
		path := paths[int(which)%len(paths)]
		file := readFile(t, d.FS(), path)
		copy(file[min(int(at), len(file)):], edit)
		writeFile(t, d.FS(), path, file[:min(int(keep), len(file))])
		n, err := tryStart(config(d.FS()))
		if err != nil {
			wantError(t, err, "newer release")
			return
		}
		if noGaps(t, n, history) > 0 && n.damage == nil {
			t.Fatal("a loss is silent")
		}
		must(t, n.flush())
		n.survives(t, d)
	})
}
