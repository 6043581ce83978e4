package algo

import (
	"testing"
	"time"
)

func TestEachWindowStartsWhereTheLastEnded(t *testing.T) {
	for _, l := range []Limit{
		{Calendar: Day, Timezone: "America/Santiago"}, {Calendar: Week, Timezone: "Europe/Paris"}, {Calendar: Year},
		{Calendar: Month, Timezone: "Europe/Paris", StartsOn: 31}, {Algorithm: FixedWindow, Per: 7 * time.Hour},
	} {
		limits, _ := NewLimits([]Limit{l}, false)
		start := limits.WindowEnd(0, time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano(), 0)
		for range 100 {
			end := limits.WindowEnd(0, start, 0)
			equal(t, l.String(), limits.WindowStart(0, end), start)
			start = end
		}
	}
	monthly, _ := NewLimits([]Limit{{Calendar: Month}}, false)
	equal(t, "a request's day", monthly.WindowStart(0, time.Date(2027, 3, 15, 0, 0, 0, 0, time.UTC).UnixNano()), time.Date(2027, 2, 15, 0, 0, 0, 0, time.UTC).UnixNano())
}
