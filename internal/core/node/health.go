package node

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/core/keeper"
)

// The problems that a node finds in its own state.
const (
	MemberMissing  ProblemKind = "member_missing"
	NotSettled     ProblemKind = "not_settled"
	Degraded       ProblemKind = "degraded"
	KeysEvicted    ProblemKind = "keys_evicted"
	ShortOfBackups ProblemKind = "short_of_backups"
	NoHeadroom     ProblemKind = "no_headroom"
	PoliciesDiffer ProblemKind = "policies_differ"
	DiskError      ProblemKind = "disk_error"
	UsageUnclaimed ProblemKind = "usage_unclaimed"
	UnknownTier    ProblemKind = "unknown_tier"
	EventsStuck    ProblemKind = "events_stuck"
)

// ProblemKinds lists them all. docs/operations.md gives each one's remedy.
var ProblemKinds = []ProblemKind{
	MemberMissing, NotSettled, Degraded, KeysEvicted, ShortOfBackups, NoHeadroom, PoliciesDiffer, DiskError, UsageUnclaimed, UnknownTier, EventsStuck,
	BadPolicyFile, BadEnvoyFile, BadSecretFile, BadAPITokenFile, BadAdminTokenFile, BadTLSFile, EnvoyRefused, EnvoyUnknownDomain,
}

const (
	// evictionMemory is how long an eviction of protected keys stays a problem.
	evictionMemory = 15 * time.Minute
	// mergePatience is how long a merge may take before it is taken to be stuck.
	mergePatience = 10 * time.Second
	// eventPatience is how long an event may wait for its receiver.
	eventPatience = 5 * time.Minute
)

// diagnose is the one definition of healthy: a cluster is healthy when none of
// its nodes has a problem. The status, the dashboard and the metrics all read it.
func (n *Node) diagnose(k *keeper.Status) []Problem {
	all := n.problems.current()
	note := func(wrong bool, kind ProblemKind, format string, args ...any) {
		if wrong {
			all = append(all, newProblem(kind, fmt.Sprintf(format, args...)))
		}
	}
	note(len(k.Missing) > 0 && !k.Stateless, MemberMissing,
		`misses %s, which went without leaving; start it or another node, or run "weir forget NAME"`, strings.Join(k.Missing, ", "))
	note(!k.Ready, NotSettled, "is not ready: it is starting or stopping; wait a few seconds")
	note(k.Ready && !k.Settled, NotSettled, "is not settled: partitions are moving, or the members do not all hear each other; if that lasts, check the peer ports")
	note(k.Isolated, Degraded, "gives degraded answers, since no node that it was to join has answered; check --join, --secret and --cluster")
	note(!k.Isolated && k.Incomplete > 0, Degraded, "gives degraded answers for %d partitions that may lack usage; bring the missing members back, or forget them", k.Incomplete)
	note(!k.EvictedAt.IsZero() && time.Since(k.EvictedAt) < evictionMemory, KeysEvicted,
		"evicted protected keys in the last 15 minutes, %s since it started; raise --memory, or add nodes", humanize.Comma(int64(k.EvictedProtected)))
	note(k.Settled && k.Unbacked > 0, ShortOfBackups, "has no backup for %d partitions, for lack of memory; raise --memory, or add nodes", k.Unbacked)
	note(k.Settled && k.NeededAfterLoss > k.RoomAfterLoss, NoHeadroom,
		"finds that the cluster's state would not fit after the loss of one node, about %s in %s; raise --memory, or add nodes",
		humanize.IBytes(uint64(k.NeededAfterLoss)), humanize.IBytes(uint64(k.RoomAfterLoss)))
	usual := usualPolicies(k.Policies)
	note(k.Policies[usual] != n.Policies().Fingerprint(), PoliciesDiffer, "has other policies than %s; give every node the same file", k.Members[usual].Name)
	note(k.DiskProblem != nil, DiskError, "has a problem with its data folder: %v; free space or mend the disk, and after damage restart the node", k.DiskProblem)
	unknown := n.unknownTiers(k)
	note(len(unknown) > 0, UnknownTier, "has keys that get their base limits, since they are assigned to tiers that its policies lack: %s; "+
		"define those again, or assign the keys others", strings.Join(unknown, ", "))
	switch waiting := k.Webhook.Oldest != 0; {
	case waiting && !k.HasWebhook:
		note(true, EventsStuck, "has events that it cannot deliver; give every node --webhook and --webhook-secret")
	case waiting && time.Duration(n.keeper.Now()-k.Webhook.Oldest) > eventPatience:
		note(true, EventsStuck, "has events that its webhook has not accepted for over 5 minutes: %v", k.Webhook.Err)
	case !k.EventRefusedAt.IsZero() && time.Since(k.EventRefusedAt) < evictionMemory:
		note(true, EventsStuck, "had no room for an event in the last 15 minutes; mend the webhook, or raise --memory")
	}
	switch {
	case len(k.Unclaimed) > 0:
		note(true, UsageUnclaimed, "finds usage that no running node has claimed in %s; start a node on that data directory, or delete the folder", strings.Join(k.Unclaimed, ", "))
	case k.UnmergedFor > mergePatience:
		note(true, UsageUnclaimed, "cannot merge the usage that another node has of %d partitions; raise --memory, or add nodes", k.Unmerged)
	}
	return all
}

// unknownTiers leaves out the policies that the node lacks altogether: it may hold
// keys for members that have other files.
func (n *Node) unknownTiers(k *keeper.Status) (names []string) {
	set := n.Policies()
	for tier := range k.AssignedTiers {
		if set.Has(tier.Policy) && !slices.Contains(set.Tiers(tier.Policy), tier.Name) {
			names = append(names, fmt.Sprintf("%q of %q", tier.Name, tier.Policy))
		}
	}
	slices.Sort(names)
	return names
}

// usualPolicies returns the index of a fingerprint that most nodes have.
func usualPolicies(fingerprints []string) (usual int) {
	votes := make(map[string]int)
	for i, f := range fingerprints {
		if votes[f]++; votes[f] > votes[fingerprints[usual]] {
			usual = i
		}
	}
	return usual
}
