package algo

import (
	"testing"
	"time"
)

// benchmarkChecks makes a check every gap, against limits that are not yet used.
func benchmarkChecks(b *testing.B, gap time.Duration, limits ...Limit) {
	var u Usage
	call, now := Call{Limits: compile(b, limits...), Cost: 1}, newYear
	b.ReportAllocs()
	for b.Loop() {
		now = later(now, gap)
		u.Apply(&call, now, nil)
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, l := range manyLimits(4) {
		b.Run(l.Algorithm.String()+"/allowed", func(b *testing.B) { benchmarkChecks(b, 2*ms, l) })
		b.Run(l.Algorithm.String()+"/denied", func(b *testing.B) { benchmarkChecks(b, 100, l) })
	}
	b.Run("calendar", func(b *testing.B) {
		benchmarkChecks(b, ms, Limit{Limit: MaxAmount, Calendar: Month, Timezone: "Europe/Paris"})
	})
	b.Run("2_limits", func(b *testing.B) { benchmarkChecks(b, 2*ms, manyLimits(2)...) })
	b.Run("16_limits", func(b *testing.B) { benchmarkChecks(b, 2*ms, manyLimits(MaxLimits)...) })
}

func BenchmarkNewKey(b *testing.B) {
	call := Call{Limits: compile(b, manyLimits(1)...), Cost: 1}
	for b.Loop() {
		var u Usage
		u.Apply(&call, newYear, nil)
	}
}

func BenchmarkFullLogDenial(b *testing.B) {
	k := filledLog(b, maxLog)
	for b.Loop() {
		k.do(Check, maxLog/2)
	}
}

func BenchmarkReplicate(b *testing.B) {
	k := newKey(b, manyLimits(1)...)
	k.hits(1)
	e, backup, buf, definitions := new(Encoder), new(Usage), []byte(nil), []*Limits{k.limits}
	for b.Loop() {
		buf = e.AppendSync(buf[:0], &k.Usage, k.now, Backup, false)
		if err := backup.Decode(buf, definitions, k.now); err != nil {
			b.Fatal(err)
		}
	}
}
