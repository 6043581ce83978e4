package request

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
)

// Digest returns a hash of the arguments that a repeat under the same id must
// share. Limits are the request's, compiled. Neighbouring releases must agree on
// it, so a new argument is added only where it is given.
func Digest(req *api.Request, limits *algo.Limits) uint64 {
	buf := make([]byte, 0, 256)
	for _, n := range [...]int64{max(req.Cost, 1), req.Amount, int64(req.StartsOn), req.At.UnixMicro(), int64(len(req.Tier)), int64(len(req.Name))} {
		buf = binary.AppendVarint(buf, n)
	}
	if buf = append(append(buf, req.Tier...), req.Name...); len(req.Limits) > 0 {
		buf = append(buf, limits.Encoded()...)
	}
	if req.Costs != nil {
		for _, unit := range slices.Sorted(maps.Keys(req.Costs)) {
			buf = binary.AppendVarint(append(append(buf, unit...), 0), req.Costs[unit])
		}
	}
	if req.Reserve {
		buf = append(buf, 1)
	}
	return xxhash.Sum64(buf)
}

// ShareID gives a batch's id to each of its checks that has none.
func ShareID(checks []api.Request, id string) {
	for i := range checks {
		checks[i].ID = cmp.Or(checks[i].ID, id)
	}
}

// Resendable reports whether an operation may be sent again when its outcome is unknown.
func Resendable(op algo.Op, id string) bool { return id != "" || op.Traits().Resendable }
