package policy

import (
	"fmt"
	"strings"
	"testing"
)

func TestNotify(t *testing.T) {
	for fields, want := range map[string]string{
		`calendar: day, notify: [100%, "80 %", 80%]`: "[{0 80} {0 100}]",
		"calendar: day, notify: 150%":                "[{0 150}]",
		"calendar: day, notify: [80]":                `"80" is not a whole percentage`,
		"calendar: day, notify: [0%]":                "limits[0].notify: a percentage is out of range",
		"per: 1m, notify: [80%]":                     "a token_bucket has no window",
	} {
		set, err := Parse([]byte("policies: {p: {limits: [{limit: 5, " + fields + "}]}}"))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(set.policies["p"].base.Terms.Thresholds)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gave %s; want %s", fields, got, want)
		}
	}
}
