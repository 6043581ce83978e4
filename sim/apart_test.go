package sim

import (
	"fmt"

	"github.com/weir/weir/policy"
)

// apart checks the worst case of a split or of the local failure mode: one limit
// for each node. A refund or a reset makes only as much room as it can give back.
type apart struct {
	subject
	admitted map[*episode]int64
}

func (a apart) judge(e *event) string {
	ep := e.episode
	switch {
	case !ep.apart() || a.OnFailure == policy.Allow:
	case e.action == refund:
		a.admitted[ep] -= e.cost
	case e.action == reset:
		a.admitted[ep] -= a.limit
	case e.action == check && e.answered() && e.result.Allowed:
		if a.admitted[ep] += e.cost; a.admitted[ep] > int64(ep.processes)*a.limit {
			return fmt.Sprintf("too much: %d admitted by %d nodes", a.admitted[ep], ep.processes)
		}
	}
	return ""
}
