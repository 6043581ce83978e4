package account

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
)

var limits, _ = algo.NewLimits([]algo.Limit{
	{Name: "follows", Limit: 10, Per: time.Second}, {Name: "written", Limit: 10, Burst: 50, Per: time.Second},
	{Name: "monthly", Limit: 100, Calendar: algo.Month},
}, false)

func TestOwnNumbersAndThenGrantsGoOnTop(t *testing.T) {
	number := func(n int64) api.Numbers { return api.Numbers{Limit: &n} }
	given := api.Assignment{Policy: "p", Key: "k", Tier: "pro", Limits: map[string]api.Numbers{
		"follows": number(20), "written": number(20), "monthly": number(200), "gone": number(1),
	}}
	a := NewAssignment(&given)
	if got := a.Decode("p", "k"); !reflect.DeepEqual(got, given) {
		t.Errorf("it came back as %+v", got)
	}
	grants, _ := Grants("").With(Grant{ID: 1, Limit: "monthly", Amount: 5, Until: 10})
	grants, _ = grants.With(Grant{ID: 2, Limit: "monthly", Amount: 7, Until: 20})
	var v Variants
	for wall, monthly := range map[int64]int64{9: 212, 10: 207, 20: 200} {
		if got := AppendNumbers(nil, v.Apply(limits, nil, a, grants, wall)); !slices.Equal(got, []Numbers{{20, 20}, {20, 50}, {monthly, 0}}) {
			t.Errorf("at %d the numbers are %v", wall, got)
		}
	}
}

// What a disk or a peer holds may be anything.
func FuzzRecords(f *testing.F) {
	grants, _ := Grants("").With(Grant{ID: 1, Limit: "monthly", Amount: 5, Until: 10})
	events, _ := Events("").With(Event{Limit: "monthly", Percent: 80, End: 10}, 0)
	f.Add(string(NewAssignment(&api.Assignment{Limits: map[string]api.Numbers{"follows": {Burst: new(int64(0))}}})), string(grants))
	f.Add(string(events), string(events[1:]))
	f.Fuzz(func(t *testing.T, a, b string) {
		Assignment(a).Decode("p", "k")
		if got := new(Variants).Apply(limits, nil, Assignment(a), Grants(b), 0); got.Len() != limits.Len() {
			t.Errorf("there are %d limits", got.Len())
		}
		if both := Events(a).Union(Events(b)); both.Union(Events(a)).Expires() != both.Expires() {
			t.Error("merging again changed the events")
		}
	})
}
