package disk_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/core/disk"
	"github.com/weir/weir/internal/test/simdisk"
)

const snapshotPath = "data/a/snapshot"

func number(field protowire.Number, n uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), n)
}

func nested(field protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), slices.Concat(parts...))
}

func packed(field protowire.Number, words ...uint64) []byte {
	var b []byte
	for _, word := range words {
		b = protowire.AppendVarint(b, word)
	}
	return nested(field, b)
}

// snapshot encodes a version 1 file with one member, and these blocks.
func snapshot(blocks ...[]byte) []byte {
	member := nested(1, nested(2, []byte("b")), nested(3, []byte("b:1")), nested(4, []byte("b:2")))
	file := []byte("WEIRSNAP\x01")
	for _, block := range slices.Concat([][]byte{slices.Concat(member, number(2, partitions))}, blocks, [][]byte{number(5, 1)}) {
		file = binary.LittleEndian.AppendUint32(file, uint32(len(block)))
		file = append(binary.LittleEndian.AppendUint32(file, crc32.Checksum(block, crc32.MakeTable(crc32.Castagnoli))), block...)
	}
	return file
}

// partition encodes a block. The words are its stamp, and then its sources.
func partition(index uint64, words ...uint64) []byte {
	return nested(4, nested(2, number(1, index), packed(3, words[:5]...), packed(4, words[5:]...), number(7, uint64(time.Minute))))
}

func threePartitions() []byte {
	return snapshot(partition(0, 1, 1, 1, 1, 0), partition(1, 1, 1, 1, 1, 0), partition(2, 1, 1, 1, 1, 0))
}

func readVersion1(t testing.TB, file []byte, partitions int) (all []disk.Version1, members []disk.Member, damage error) {
	cfg := config(simdisk.New(1).FS())
	cfg.Partitions = partitions
	writeFile(t, cfg.FS, snapshotPath, file)
	f, err := disk.Open(cfg)
	must(t, err)
	members, damage, err = f.Read(nil, func(v disk.Version1) error {
		v.Records = slices.Clone(v.Records)
		all = append(all, v)
		return nil
	})
	must(t, err)
	return all, members, damage
}

// The released node wrote the fixture, at 12:05 on 10 March 2026.
func TestFixtureOfVersion1(t *testing.T) {
	file, err := os.ReadFile("testdata/v1.snapshot")
	must(t, err)
	all, _, damage := readVersion1(t, file, 1024)
	must(t, damage)
	var records []byte
	definitions := 0
	for i, v := range all {
		if written := time.Unix(0, v.Written).UTC(); v.Partition != i || v.Count == 0 || v.Holder == 0 || v.Version.Head.Line == 0 || written.Format(time.DateTime) != "2026-03-10 12:05:00" {
			t.Fatalf("%+v", v)
		}
		records, definitions = append(records, v.Records...), definitions+len(v.Definitions)
	}
	if len(all) != 1024 || definitions < 6 || !bytes.Contains(records, []byte("monthly")) || !bytes.Contains(records, []byte("banned")) {
		t.Errorf("%d partitions, %d definitions, records %q", len(all), definitions, records)
	}
}

func TestStampsOfVersion1(t *testing.T) {
	const all = math.MaxUint64
	got, members, damage := readVersion1(t, snapshot(
		partition(0, 1024, 7, 1024, 7, 0),
		partition(1, 1024, 7, 1030, 9, 0), // a later epoch, and the same state
		partition(2, 1024, 7, 1030, 9, 5),
		partition(3, 1024, 8, 1024, 8, 0), // another line
		partition(4, 4096, 7, 4096, 7, 0 /* from */, 1024, 7, 1024, 7, all /* and */, 1024, 8, 1024, 8, 0),
		partition(5, 1024, 8, 1024, 8, 1),
	), partitions)
	must(t, damage)
	for i, want := range []string{"yy----", "yy----", "yyy---", "---y--", "yyyyy-", "---y-y"} {
		for j, other := range got {
			if got[i].Version.Covers(other.Version.Head) != (want[j] == 'y') {
				t.Errorf("%+v and %+v: want %c", got[i].Version, other.Version, want[j])
			}
		}
	}
	if v := got[1]; v.Count != 1030 || v.Holder != 9 || v.LostFor != time.Minute || !slices.Equal(members, []disk.Member{{"b", "b:1", "b:2"}}) {
		t.Errorf("%+v, members %v", v, members)
	}
}

func TestConversionIsAtomic(t *testing.T) {
	for seed := range uint64(300) {
		d, left := simdisk.New(seed), int(seed%50)
		writeFile(t, d.FS(), "data/old/snapshot", threePartitions())
		n, err := tryStart(config(hooked{d.FS(), func() error {
			if left--; left == -1 {
				d.PowerCut()
			}
			return nil
		}}))
		if err == nil && n.flush() == nil && len(glob(t, d.FS(), "snapshot")) > 0 {
			t.Fatal("the snapshot is still in place")
		}
		d.PowerCut()
		var want keeper
		want.writeRange(0, 3)
		n = want.survives(t, d)
		must(t, n.flush())
		want.survives(t, d)
		if kept := glob(t, d.FS(), "snapshot*"); len(kept) != 1 || kept[0] == snapshotPath || !bytes.Equal(readFile(t, d.FS(), kept[0]), threePartitions()) {
			t.Fatalf("seed %d: kept %q", seed, kept)
		}
	}
}

func TestDamagedSnapshot(t *testing.T) {
	good := threePartitions()
	for cause, c := range map[string]struct {
		file []byte
		keys int
	}{
		"another kind of file": {[]byte("policies: {}"), 0},
		"ends too soon":        {good[:len(good)-10], 3},
		"checksum":             {slices.Concat(good[:len(good)-11], []byte{0}, good[len(good)-10:]), 2},
		"blank":                {slices.Concat(good[:len(good)-10], make([]byte, 64)), 3},
		"malformed":            {snapshot(partition(partitions, 1, 1, 1, 1, 0)), 0},
	} {
		d := simdisk.New(1)
		writeFile(t, d.FS(), snapshotPath, c.file)
		n, err := tryStart(config(d.FS()))
		must(t, err)
		wantError(t, n.damage, cause)
		must(t, n.flush())
		n = n.survives(t, d)
		if aside := glob(t, d.FS(), "snapshot.damaged-*"); n.keys() != c.keys || len(aside) != 1 || !bytes.Equal(readFile(t, d.FS(), aside[0]), c.file) {
			t.Errorf("%s: %d keys, and set aside %q", cause, n.keys(), aside)
		}
	}
}

func TestSnapshotsThatStopTheStart(t *testing.T) {
	d, _ := written(t, true)
	writeFile(t, d.FS(), snapshotPath, threePartitions()) // as after a step back to that release
	_, err := tryStart(config(d.FS()))
	wantError(t, err, "has both a log and the snapshot")

	d = simdisk.New(1)
	writeFile(t, d.FS(), snapshotPath, []byte("WEIRSNAP\x03"))
	_, err = tryStart(config(d.FS()))
	wantError(t, err, "newer release")
	if files := glob(t, d.FS(), "*"); !slices.Equal(files, []string{"data/a/lock", snapshotPath}) {
		t.Errorf("the folder has %q", files)
	}
}

func TestOnlyTheDefaultClusterTakesOverASnapshot(t *testing.T) {
	cfg := config(simdisk.New(1).FS())
	writeFile(t, cfg.FS, "data/old/snapshot", threePartitions())
	cfg.Cluster = "staging"
	if n := start(t, cfg); n.TookOver() != "" || n.Unclaimed() != nil {
		t.Errorf("took over %q; unclaimed %q", n.TookOver(), n.Unclaimed())
	}
}

// FuzzVersion1 gives its block a good checksum, so that the parser is reached.
func FuzzVersion1(f *testing.F) {
	f.Add(partition(3, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10))
	f.Fuzz(func(t *testing.T, block []byte) {
		all, _, damage := readVersion1(t, snapshot(block), partitions)
		for _, v := range all {
			if v.Partition < 0 || v.Partition >= partitions || v.Version.Head.Line == 0 || v.Version.Head.Seq == 0 {
				t.Fatalf("loaded %+v, with the damage %v", v, damage)
			}
		}
	})
}
