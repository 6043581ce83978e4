package node

import (
	"context"
	"errors"
	"fmt"
)

// ClusterSettled returns nil once this node has met its cluster and no member has
// a partition on the move, so that a rollout may stop the next node. Otherwise it
// says what to wait for.
//
// A missing member does not count against it. That may last until an operator
// acts, and the nodes that remain must be able to start meanwhile.
func (n *Node) ClusterSettled(ctx context.Context) error {
	// This node comes first: once it has settled, the others have it on their
	// rings, so their answers cannot date from before it joined.
	switch own := n.keeper.Status(); {
	case own.Isolated:
		return errors.New("no node that this one was to join has answered; check --join, --secret and --cluster")
	case !own.Ready || !own.Settled:
		return errors.New("this node has not settled")
	}
	cluster := n.Cluster(ctx)
	if len(cluster.Silent) > 0 {
		return fmt.Errorf("%s did not answer", cluster.Silent[0])
	}
	for _, member := range cluster.Nodes {
		if !member.Stateless && (!member.Ready || !member.Settled) {
			return fmt.Errorf("%s has not settled", member.Name)
		}
	}
	return nil
}
