package snapshot

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/cluster"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/peer"
)

var small = &File{partitions: 2}

// sample returns a snapshot with a member, each algorithm and an override.
func sample(t testing.TB) []byte {
	var (
		table store.Table
		enc   store.Encoder
		file  bytes.Buffer
		now   = algo.Time{Wall: 1e18}
	)
	store.New(1 << 20).Add(&table)
	for a := range algo.SlidingWindow + 1 {
		limits, err := algo.NewLimits([]algo.Limit{{Algorithm: a, Limit: 5, Per: time.Hour}}, false)
		if err != nil {
			t.Fatal(err)
		}
		table.Apply(new(algo.Decision), store.NewKey("p", a.String()), &algo.Call{Limits: limits, Cost: 1}, now, nil)
	}
	table.SetOverride(store.NewKey("p", "k"), store.Override{Until: 2e18}, now.Wall)
	frame := &peer.Frame{Transfers: []peer.Transfer{{Partition: 1, Records: table.Append(nil, &enc, now)}}}
	frame.Definitions = enc.Definitions()
	err := small.encode(&file, []cluster.Member{{ID: 1, Name: "b"}}, func(yield func(*peer.Frame, int64) bool) { yield(frame, now.Wall) })
	if err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// load reads a snapshot into a store.
func load(data []byte) error {
	s, tables := store.New(1<<20), make([]store.Table, small.partitions)
	for i := range tables {
		s.Add(&tables[i])
	}
	_, err := small.decode(bytes.NewReader(data), func(f *peer.Frame, written int64) error {
		definitions, err := s.Definitions().All(f.Definitions)
		for _, t := range f.Transfers {
			if err == nil {
				records := store.Records{Data: t.Records, Definitions: definitions, Written: algo.Time{Wall: written}}
				_, err = tables[t.Partition].Load(records, algo.Time{Wall: 1e18})
			}
		}
		return err
	})
	return err
}

func TestEveryCutAndFlippedBitIsNoticed(t *testing.T) {
	data := sample(t)
	if err := load(data); err != nil {
		t.Fatal(err)
	}
	for i := range data {
		if load(data[:i]) == nil {
			t.Fatalf("the first %d bytes pass for the whole", i)
		}
		for bit := range 8 {
			if data[i] ^= 1 << bit; load(data) == nil {
				t.Fatalf("bit %d of byte %d can be flipped", bit, i)
			}
			data[i] ^= 1 << bit
		}
	}
}

// reseal makes the checksums match, so that damage gets past them.
func reseal(data []byte) []byte {
	data = slices.Clone(data)
	for rest := data[min(len(data), len(magic)+1):]; len(rest) >= 8; {
		body := rest[8:][:min(uint64(len(rest)-8), uint64(binary.LittleEndian.Uint32(rest)))]
		binary.LittleEndian.PutUint32(rest, uint32(len(body)))
		binary.LittleEndian.PutUint32(rest[4:], checksum(body))
		rest = rest[8+len(body):]
	}
	return data
}

func FuzzRead(f *testing.F) {
	f.Add(sample(f))
	f.Add([]byte(magic + "\x01\xff\xff\xff\xff\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if raw, sealed := load(data), load(reseal(data)); raw == nil && sealed != nil {
			t.Errorf("a snapshot opens with checksums that are wrong: %v", sealed)
		}
	})
}
