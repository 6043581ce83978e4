package cli

import (
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/core/node"
)

type statusCommand struct {
	format
	remote
}

func (statusCommand) Help() string {
	return "Exits with 3 if anything needs an operator, and says what to do about it."
}

func (cmd *statusCommand) Run(c *console) error {
	var cluster node.Cluster
	if err := cmd.ask("/v1/cluster", nil, &cluster); err != nil {
		return err
	}
	if err := cmd.print(c, cluster, func(p *page) { writeCluster(p, &cluster) }); err != nil || len(cluster.Problems) == 0 {
		return err
	}
	return verdict{exitNo, "the cluster needs attention"}
}

func writeCluster(p *page, cluster *node.Cluster) {
	p.row("NODE", "GOSSIP", "STATE", "HOLDS", "BACKS UP", "KEYS", "MEMORY", "EVICTED", "POLICIES")
	for _, n := range cluster.Nodes {
		gossip := "-"
		for _, m := range n.Members {
			if m.Name == n.Name && m.Gossip != "" {
				gossip = m.Gossip
			}
		}
		p.row(n.Name, gossip, stateOf(&n.Status), strconv.Itoa(n.Partitions.Held), strconv.Itoa(n.Partitions.Backups),
			humanize.Comma(int64(n.Memory.Keys)),
			humanize.IBytes(uint64(n.Memory.UsedBytes))+" of "+humanize.IBytes(uint64(n.Memory.BudgetBytes)),
			humanize.Comma(int64(n.Memory.Evicted)), fmt.Sprintf("%.8s", n.Policies.Fingerprint))
	}
	p.row()
	if len(cluster.Problems) == 0 {
		p.row("Healthy: nothing needs an operator.")
	}
	for _, problem := range cluster.Problems {
		p.row(problem)
	}
}

func stateOf(s *node.Status) string {
	switch {
	case !s.Ready:
		return "not ready"
	case s.Degraded:
		return "degraded"
	case s.Stateless:
		return "stateless"
	case !s.Settled:
		return "settling"
	}
	return "settled"
}
