package node

import (
	"strings"

	"github.com/weir/weir/cluster"
)

// Status is a node's state at one moment.
type Status struct {
	Name  string `json:"name"`
	Ready bool   `json:"ready"`
	// Settled says that the node holds just the partitions that its ring gives
	// it, each with a current backup where there is a second node.
	Settled bool `json:"settled"`
	// Degraded says that some of the node's answers are: it has never met the
	// cluster that it was to join, or it holds partitions that lost their usage.
	Degraded bool `json:"degraded"`
	// Stateless says that it holds no keys by design.
	Stateless bool `json:"stateless,omitempty"`
	// Missing names the members that went without leaving.
	Missing []string `json:"missing,omitempty"`
	// Members are the live ones, this node included, by name.
	Members    []Member        `json:"members"`
	Partitions PartitionStatus `json:"partitions"`
	Memory     MemoryStatus    `json:"memory"`
	Policies   PolicyStatus    `json:"policies"`
	Events     EventStatus     `json:"events"`
	// SnapshotError says why the last write to the disk failed, or what could not
	// be read at the start.
	SnapshotError string `json:"snapshot_error,omitempty"`
	// Problems are those raised on this node, at most one of each kind.
	Problems []Problem `json:"problems"`
}

// Member is a node of the cluster, and where to reach it.
type Member struct {
	Name   string `json:"name"`
	Zone   string `json:"zone,omitempty"`
	Gossip string `json:"gossip,omitempty"`
	Peer   string `json:"peer,omitempty"`
	API    string `json:"api,omitempty"`
}

// PartitionStatus counts a node's partitions.
type PartitionStatus struct {
	Held    int `json:"held"`
	Backups int `json:"backups"`
	// Lost counts the held ones that may lack usage.
	Lost int `json:"lost"`
	// HandOvers counts those given to another node since the start, and
	// Takeovers those taken from a silent holder.
	HandOvers uint64 `json:"hand_overs"`
	Takeovers uint64 `json:"takeovers"`
	// ReplicatedBytes counts the state sent to other nodes since the start.
	ReplicatedBytes uint64 `json:"replicated_bytes"`
	// ReplicationLag is how many seconds the last changes took to be acknowledged.
	ReplicationLag float64 `json:"replication_lag_seconds"`
}

// MemoryStatus describes a node's store, backups included.
type MemoryStatus struct {
	Keys        int   `json:"keys"`
	UsedBytes   int64 `json:"used_bytes"`
	BudgetBytes int64 `json:"budget_bytes"`
	// Evicted counts the keys evicted with usage left.
	Evicted uint64 `json:"evicted"`
	// EvictedProtected counts those of them that were protected.
	EvictedProtected uint64 `json:"evicted_protected"`
	// IDBytes is what ids take, which is not a part of UsedBytes. IDsForgotten counts
	// those that went before their 10 minutes were over.
	IDBytes      int64  `json:"id_bytes"`
	IDsForgotten uint64 `json:"ids_forgotten"`
}

// EventStatus counts a node's threshold events.
type EventStatus struct {
	// Waiting includes those of backups.
	Waiting   int64  `json:"waiting"`
	Delivered uint64 `json:"delivered"`
	// Failed counts the tries that did.
	Failed uint64 `json:"failed"`
}

// PolicyStatus describes the policies in force.
type PolicyStatus struct {
	// Fingerprint is the same on nodes whose policies mean the same.
	Fingerprint string `json:"fingerprint"`
	// Error says why the last reload failed, until one succeeds.
	Error          string `json:"error,omitempty"`
	ReloadFailures uint64 `json:"reload_failures"`
}

// Status returns the node's state.
func (n *Node) Status() Status {
	k := n.keeper.Status()
	s := Status{
		Name: k.Self.Name, Ready: k.Ready && !n.closed.Load(), Settled: k.Settled, Degraded: k.Isolated || k.Incomplete > 0, Stateless: k.Stateless,
		Partitions: PartitionStatus{k.Held, k.Replicas, k.Incomplete, k.HandOvers, k.Takeovers, k.ReplicatedBytes, k.ReplicationTime.Seconds()},
		Memory:     MemoryStatus{k.Keys, k.MemoryUsed, k.MemoryBudget, k.Evicted, k.EvictedProtected, k.IDBytes, k.IDsForgotten},
		Events:     EventStatus{k.EventsWaiting, k.Webhook.Delivered, k.Webhook.Failed},
		Policies:   PolicyStatus{Fingerprint: n.Policies().Fingerprint(), ReloadFailures: n.policyFailures.Load()},
		Problems:   n.diagnose(&k), Missing: k.Missing,
	}
	for _, m := range k.Members {
		s.Members = append(s.Members, member(m))
	}
	for _, p := range s.Problems {
		if p.Kind == BadPolicyFile {
			s.Policies.Error = strings.TrimPrefix(p.Text, policyProblem)
		}
	}
	if k.DiskProblem != nil {
		s.SnapshotError = k.DiskProblem.Error()
	}
	return s
}

// Self returns this node as the others see it.
func (n *Node) Self() Member { return member(n.keeper.Self()) }

func member(m cluster.Member) Member { return Member{m.Name, m.Zone, m.Gossip, m.Peer, m.API} }

// Routing tells a client where each partition's checks are decided.
type Routing struct {
	// APIs are gRPC addresses. One is empty where the holder is out of reach,
	// or serves no API.
	APIs []string
	// Holders gives each partition's holder, as an index into APIs.
	Holders []uint32
}

// Routing returns the holders as this node knows them.
func (n *Node) Routing() Routing {
	members, holders := n.keeper.Holders()
	r := Routing{APIs: make([]string, len(members)), Holders: holders}
	for i, m := range members {
		r.APIs[i] = m.API
	}
	return r
}
