package store

import (
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir/algo"
)

// BenchmarkApply compares checks of resident keys with those of new keys in a full store.
func BenchmarkApply(b *testing.B) {
	for name, keys := range map[string]int{"resident": 10_000, "new": 1 << 21} {
		b.Run(name, func(b *testing.B) {
			f, limits := newFixture(32<<20, 1024), single(algo.TokenBucket, 1e6, 10_000*time.Hour)
			names := make([]string, keys)
			for i := range names {
				names[i] = strconv.Itoa(i)
			}
			for _, key := range names[max(keys-500_000, 0):] {
				f.do(algo.Check, limits, key, 1)
			}
			for i := 0; b.Loop(); i++ {
				f.do(algo.Check, limits, names[i%keys], 1)
			}
		})
	}
}

// BenchmarkLoad loads 2,000,000 keys, as a start from the disk does.
func BenchmarkLoad(b *testing.B) {
	const tables = 1024
	from := newFixture(1<<30, 1)
	from.fill("customer-", 2_000_000/tables, monthly, 1)
	fr := from.export()
	for b.Loop() {
		f := newFixture(1<<30, tables)
		records := f.records(b, fr)
		for _, table := range f.tables {
			if err := table.Load(records, f.now); err != nil {
				b.Fatal(err)
			}
		}
	}
}
