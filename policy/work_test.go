package policy

import (
	"strings"
	"testing"
)

func TestFaultsInUnitsLeasesAndPenalties(t *testing.T) {
	const limit = "limits: [{limit: 1, per: 1s}], "
	for fields, want := range map[string]string{
		"limits: [{algorithm: concurrency, limit: 5}]":                  "limits[0].lease: is missing",
		"limits: [{algorithm: concurrency, limit: 5, per: 1s}]":         "limits[0].per: concurrency has no period",
		"limits: [{algorithm: concurrency, limit: 5, lease: 30}]":       "limits[0].lease: \"30\" has no unit",
		"limits: [{algorithm: concurrency, limit: 1000000, lease: 1s}]": "limits[0].limit: 1000000 is too large",
		"limits: [{algorithm: concurrency, limit: 1, calendar: day}]":   "follows no calendar",
		"limits: [{limit: 5, per: 1s, lease: 1s}]":                      "limits[0].lease: a token_bucket has no lease",
		"limits: [{limit: 5, per: 1s, unit: cost}]":                     "limits[0].unit: \"cost\" is what",
		"limits: [{limit: 5, per: 1s, unit: input tokens}]":             "limits[0].unit: \"input tokens\" will not do",
		limit + "penalty: {forget_after: 1h}":                           "penalty.block: has 0 durations",
		limit + "penalty: {block: [1m, 0s]}":                            "penalty.block: 0s is out of range",
		limit + "penalty: {block: [1m, soon]}":                          "penalty.block: \"soon\" is not a duration",
		limit + "penalty: {block: 1m, forget_after: 0s}":                "penalty.forget_after: is zero",
	} {
		if _, err := Parse([]byte("policies: {p: {" + fields + "}}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", fields, err, want)
		}
	}
}

func TestATierKeepsThePenalty(t *testing.T) {
	s, err := Parse([]byte("policies: {p: {limits: [{limit: 1, per: 1s}], penalty: {block: 1m}, tiers: {pro: {default: {limit: 2}}}}}"))
	if err != nil {
		t.Fatal(err)
	}
	if rule, _ := s.Resolve("p", "pro", "k"); rule.Limits.Penalty().String() != "blocks for 1m" {
		t.Errorf("got %v", rule.Limits.Penalty())
	}
}
