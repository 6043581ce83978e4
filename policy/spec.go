package policy

import (
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/config/suggest"
)

// Spec is a limit in the form that the policy file and the APIs share.
type Spec struct {
	Name      string `json:"name,omitempty"`
	Algorithm string `json:"algorithm,omitempty"`
	Limit     *int64 `json:"limit"`
	// Burst is a token bucket's capacity. Nil means Limit; zero denies everything.
	Burst    *int64 `json:"burst,omitempty"`
	Per      string `json:"per,omitempty"`
	Calendar string `json:"calendar,omitempty"`
	Timezone string `json:"timezone,omitempty"`
	StartsOn int    `json:"starts_on,omitempty"`
	Unit     string `json:"unit,omitempty"`
	Lease    string `json:"lease,omitempty"`
}

var (
	algorithmNames = []string{TokenBucket.String(), FixedWindow.String(), SlidingLog.String(), SlidingWindow.String(), Concurrency.String()}
	calendarNames  = []string{Day.String(), Week.String(), Month.String(), Year.String()}
)

// Parse reads the spec's words. The error is an *Error that names the field.
// Ranges and combinations are checked where the limit is used.
func (s Spec) Parse() (Limit, error) {
	l, f := s.parse()
	if f != nil {
		return Limit{}, f.error()
	}
	return l, nil
}

func (s Spec) parse() (Limit, *fault) {
	l := Limit{Name: strings.TrimSpace(s.Name), Timezone: strings.TrimSpace(s.Timezone), StartsOn: s.StartsOn, Unit: strings.TrimSpace(s.Unit)}
	if s.Algorithm != "" {
		i, f := keyword(s.Algorithm, algorithmNames)
		if f != nil {
			return l, f.in("algorithm")
		}
		l.Algorithm = algo.Algorithm(i)
	}
	if s.Calendar != "" {
		i, f := keyword(s.Calendar, calendarNames)
		if f != nil {
			return l, f.in("calendar")
		}
		if s.Algorithm != "" && l.Algorithm == TokenBucket {
			return l, faultf("a token_bucket cannot follow a calendar; use per, or a fixed_window").in("calendar")
		}
		l.Calendar = Day + algo.Calendar(i)
	}
	var f *fault
	if l.Per, f = optionalDuration(s.Per); f != nil {
		return l, f.in("per")
	}
	if l.Lease, f = optionalDuration(s.Lease); f != nil {
		return l, f.in("lease")
	}
	if s.Limit == nil {
		return l, faultf("is missing; give the cost that a period allows, such as limit: 100").in("limit")
	}
	return Numbers{Limit: s.Limit, Burst: s.Burst}.apply(l)
}

func optionalDuration(text string) (time.Duration, *fault) {
	if text == "" {
		return 0, nil
	}
	d, err := ParseDuration(text)
	if err != nil {
		return 0, faultf("%v", err)
	}
	return d, nil
}

// apply returns l with these numbers. A Limit cannot say that its burst is
// zero, so such a bucket, which holds nothing, becomes one that allows nothing.
func (n Numbers) apply(l Limit) (Limit, *fault) {
	if n.Limit != nil {
		l.Limit = *n.Limit
	}
	if n.Burst == nil {
		return l, nil
	}
	if l.Algorithm != TokenBucket || l.Calendar != 0 {
		return l, faultf("only a token_bucket has a burst; remove it").in("burst")
	}
	// A limit that is out of range stays so, to be reported.
	if l.Burst = *n.Burst; l.Burst == 0 && l.Limit <= algo.MaxAmount {
		l.Limit = min(l.Limit, 0)
	}
	return l, nil
}

// SpecOf returns the spec that parses to l.
func SpecOf(l Limit) Spec {
	s := Spec{Name: l.Name, Limit: &l.Limit, Calendar: l.Calendar.String(), Timezone: l.Timezone, StartsOn: l.StartsOn, Unit: l.Unit}
	if l.Calendar == 0 || l.Algorithm != TokenBucket {
		s.Algorithm = l.Algorithm.String()
	}
	if l.Burst != 0 {
		s.Burst = &l.Burst
	}
	if l.Per != 0 {
		s.Per = l.Per.String()
	}
	if l.Lease != 0 {
		s.Lease = l.Lease.String()
	}
	return s
}

// keyword returns the place of word among names, however it is spelled.
func keyword(word string, names []string) (int, *fault) {
	i := slices.Index(names, suggest.Fold(word))
	if i < 0 {
		return 0, faultf("%.64q is unknown; %s", word, suggest.Remedy(word, names))
	}
	return i, nil
}
