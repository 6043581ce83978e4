package algo

import (
	"math/rand/v2"
	"testing"
	"time"
)

// startsUnit reports whether a window starts on t's date.
func startsUnit(c Calendar, t time.Time, startsOn int) bool {
	switch c {
	case Week:
		return t.Weekday() == time.Monday
	case Month:
		endsMonth := time.Date(t.Year(), t.Month(), t.Day()+1, 0, 0, 0, 0, time.UTC).Day() == 1
		return t.Day() == startsOn || t.Day() < startsOn && endsMonth
	case Year:
		return t.YearDay() == 1
	}
	return true
}

// walkToNext watches the zone's clocks, a quarter of an hour at a time.
func walkToNext(c Calendar, t time.Time, startsOn int) time.Time {
	for t = t.Truncate(15 * time.Minute); ; {
		date := t.Day()
		if t = t.Add(15 * time.Minute); t.Day() != date && startsUnit(c, t, startsOn) {
			return t
		}
	}
}

func TestCalendarAgreesWithWatchingTheClock(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	// Among them are zones that skip a midnight, repeat one, or shift by half an hour.
	for _, name := range []string{"UTC", "Europe/Paris", "America/Havana", "America/Santiago", "America/Nuuk",
		"Asia/Beirut", "Asia/Kathmandu", "Australia/Lord_Howe", "Pacific/Kiritimati", "Pacific/Pago_Pago"} {
		zone, err := loadZone(name)
		if err != nil {
			t.Fatal(err)
		}
		check := func(c Calendar, at time.Time) {
			startsOn := 1 + random.IntN(lastStartDay)
			if got, want := c.next(at, startsOn), walkToNext(c, at, startsOn); !got.Equal(want) {
				t.Fatalf("the %s from day %d after %v starts at %v, want %v", c, startsOn, at, got.In(zone), want)
			}
		}
		for at := time.Date(2027, 12, 1, 12, 0, 0, 0, zone); at.Year() < 2029; {
			at = walkToNext(Day, at, 0)
			for _, d := range []time.Duration{-30 * time.Minute, -1, 0, 90 * time.Minute} {
				check(Day, at.Add(d))
			}
			if random.IntN(8) == 0 {
				check(Week, at.Add(-1))
				check(Month, at)
			}
		}
		check(Year, time.Date(2028, 1, 1, 0, 0, 0, 0, zone))
		check(Year, time.Date(2040, 12, 31, 23, 0, 0, 0, zone))
	}
}

func TestMonthStartsOnItsLastDayAtTheLatest(t *testing.T) {
	k := newKey(t, Limit{Limit: 1, Calendar: Month, StartsOn: 31})
	equal(t, "from 31 January", k.on("2027-01-31T00:00:00Z").allow(1, 0).ResetAfter, 28*day)
	equal(t, "from 28 February", k.on("2027-02-28T00:00:00Z").allow(1, 0).ResetAfter, 31*day)
}

func TestChangedStartTakesEffectWhenTheWindowEnds(t *testing.T) {
	k := newKey(t, Limit{Limit: 1, Calendar: Month})
	k.on("2027-01-10T00:00:00Z").allow(1, 0)
	billed := Call{Cost: 1, StartsOn: 15}
	equal(t, "wait", k.on("2027-01-20T00:00:00Z").call(billed).RetryAfter, 12*day)
	equal(t, "next window", k.on("2027-02-01T00:00:00Z").call(billed).Standing, Standing{Allowed: true, Used: 1, ResetAfter: 14 * day})
	equal(t, "a refund from the last window", k.call(Call{Op: Refund, Cost: 1, At: k.now.Wall - 1}).Changed, false)
	k.use(Limit{Limit: 1, Calendar: Month, StartsOn: 3, Timezone: "Asia/Tokyo"}).deny(1, 14*day)
}
