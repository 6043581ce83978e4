package policy

import (
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/config/yamlfile"
	"github.com/weir/weir/internal/core/account"
)

// maxThresholds bounds those of one limit.
const maxThresholds = 8

// readPercentages insists on the sign, since a bare 80 could be an amount.
func readPercentages(v yamlfile.Value) (list []int) {
	for _, text := range readTexts(v) {
		digits, signed := strings.CutSuffix(strings.TrimSpace(text), "%")
		percent, err := strconv.Atoi(strings.TrimSpace(digits))
		if err != nil || !signed {
			v.Failf("%.32q is not a whole percentage; write notify: [80%%, 100%%]", text)
		}
		list = append(list, percent)
	}
	return list
}

func compileThresholds(limits *algo.Limits, notify map[string][]int) (thresholds []account.Threshold, _ *fault) {
	names := make([]string, limits.Len())
	for i := range names {
		names[i] = limits.At(i).Name
	}
	for _, name := range sortedNames(notify) {
		i, percentages := slices.Index(names, name), slices.Compact(slices.Sorted(slices.Values(notify[name])))
		if i < 0 {
			return nil, faultf("the policy has no limit of this name; give one of %q", names).in("notify", name)
		}
		if f := checkThresholds(limits.At(i), percentages); f != nil {
			return nil, f.in("limits", yamlfile.Index(i), "notify")
		}
		for _, percent := range percentages {
			thresholds = append(thresholds, account.Threshold{Limit: i, Percent: int64(percent)})
		}
	}
	return thresholds, nil
}

func checkThresholds(l *Limit, percentages []int) *fault {
	switch {
	case l.Algorithm != FixedWindow:
		return faultf("a %s has no window in which to reach a share once; use a fixed_window or a calendar", l.Algorithm)
	case len(percentages) > maxThresholds:
		return faultf("there are %d; give at most %d", len(percentages), maxThresholds)
	case slices.ContainsFunc(percentages, func(percent int) bool { return percent < 1 || percent > account.MaxPercent }):
		return faultf("a percentage is out of range; use 1%% to %d%%", account.MaxPercent)
	}
	return nil
}
