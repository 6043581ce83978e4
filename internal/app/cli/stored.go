package cli

import (
	"errors"
	"slices"

	"github.com/weir/weir/internal/app/admin"
	"github.com/weir/weir/internal/app/observe"
)

// stored returns the keys that a command which changes something is to act on:
// those that are the given key, and not those that have it as a part.
func (r *remote) stored(c *console, key keyArgument, policy string) ([]admin.Standing, error) {
	var found admin.Inspection
	if err := r.ask("/v1/inspect", admin.Query{Key: string(key), Policy: policy}, &found); err != nil {
		return nil, err
	}
	whole := slices.DeleteFunc(slices.Clone(found.Matches), func(s admin.Standing) bool { return s.Part })
	switch {
	case len(found.Silent) > 0:
		warnOfGaps(c, admin.Coverage{Silent: found.Silent})
	case len(whole) == 0 && len(found.Matches) > 0:
		return nil, errOnlyPart
	}
	if len(whole) == admin.MaxMatches && found.Truncated {
		return nil, errors.New("this key is under too many policies, and nothing was changed; give --policy")
	}
	if slices.ContainsFunc(whole, func(s admin.Standing) bool { return observe.Digest(s.Key) != s.Digest }) {
		return nil, errors.New("this key is not UTF-8, which HTTP cannot carry, and nothing was changed; use the Go client")
	}
	return whole, nil
}

var errOnlyPart = verdict{exitNotFound, "this is only a part of other keys or ranges, and nothing was changed; \"weir inspect\" lists them"}
