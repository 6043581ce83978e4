package node

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/account"
	"github.com/weir/weir/internal/core/export"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/internal/core/version"
	"github.com/weir/weir/peer"
	"github.com/weir/weir/policy"
)

// A page ends with the key that takes it past about this size.
const (
	pageBytes = 1 << 20
	rowBytes  = 64 + 2*api.MaxPolicyBytes // but for the policy and the key
)

// Exporter returns the reader of the cluster's usage and assignments.
func (n *Node) Exporter() export.Reader { return n.page }

// A page has keys of one partition, in order. Its name is the partition in two
// bytes, and then the name after which it starts.
func pageName(partition int, after string) string {
	return string(binary.BigEndian.AppendUint16(nil, uint16(partition))) + after
}

func (n *Node) page(ctx context.Context, req export.Request) (*export.Page, error) {
	set, partition, after := n.Policies(), 0, ""
	if len(req.Page) >= 2 {
		partition, after = int(binary.BigEndian.Uint16([]byte(req.Page))), req.Page[2:]
	}
	if err := n.checkExport(set, req, partition); err != nil {
		return nil, err
	}
	if req.Page == "" && req.Subject != export.Assignments {
		n.logAction("usage exported", &peer.Op{Policy: req.Policy}, nil)
	}
	page := new(export.Page)
	table, then, status, err := n.keeper.Accounts(ctx, partition, req.Policy)
	switch {
	case err != nil:
		n.logAction("export", &peer.Op{Policy: req.Policy}, err)
		return nil, err
	case status != peer.Done:
		page.Incomplete = fmt.Sprintf("partition %d is out of reach, or may lack usage; try again once \"weir status\" says healthy", partition)
	default:
		s := statement{set, n.keeper.Variants(), req.Policy, table, then}
		if last := s.fill(page, req.Subject, after); last != "" {
			page.Next = pageName(partition, last)
		}
	}
	if page.Next == "" && partition+1 < n.Partitions() {
		page.Next = pageName(partition+1, "")
	}
	if req.Page == "" || page.Next == "" {
		page.Incomplete = cmp.Or(n.apart(ctx), page.Incomplete)
	}
	return page, nil
}

func (n *Node) checkExport(set *policy.Set, req export.Request, partition int) error {
	switch {
	case n.closed.Load():
		return api.ErrClosed
	case req.Subject > export.Assignments:
		return request.Invalid("subject", "%d is not one that this node knows", req.Subject)
	case partition >= n.Partitions() || len(req.Page) == 1:
		return request.Invalid("page", "is not the next of any page; pass that unchanged")
	case req.Policy == "" && req.Subject == export.Assignments:
		return nil
	case req.Policy == "":
		return request.Invalid("policy", "is missing; name the one whose usage to export")
	}
	rule, err := set.Resolve(req.Policy, "", "")
	if err == nil && req.Subject == export.PreviousUsage && !rule.Limits.HasCalendar() {
		return request.Invalid("window", "the policy has no calendar limit, and only those keep a previous window")
	}
	return err
}

// apart says why some member may have usage that its holder lacks, or is empty.
func (n *Node) apart(ctx context.Context) (why string) {
	silent := askAll(ctx, n, question{Kind: askApart}, askTimeout, func(_ string, reply *string) { why = cmp.Or(why, *reply) })
	if why == "" && len(silent) > 0 {
		return strings.Join(silent, ", ") + " did not answer"
	}
	return why
}

// statement is what a partition's holder had of a policy at one time.
type statement struct {
	set      *policy.Set
	variants *account.Variants
	policy   string
	table    *store.Table
	then     algo.Time
}

// fill adds the rows whose names come after one. If that fills the page, it returns
// the last name on it.
func (s *statement) fill(page *export.Page, subject export.Subject, after string) (last string) {
	if subject != export.Assignments && s.table.Lacks(s.policy, subject == export.PreviousUsage, s.then.Wall) {
		page.Incomplete = "usage of the policy was evicted, or there was no room for its totals; raise --memory, or add nodes"
	}
	switch subject {
	case export.CurrentUsage:
		byKey := make(map[string][]algo.Limit)
		s.table.Inspect(func(key string) bool { return key > after }, func(policy, key string, u *algo.Usage) {
			if policy == s.policy {
				byKey[key] = append(byKey[key], lastLimits(u.Inspect(s.then, 0))...)
			}
		})
		return inOrder(byKey, func(key string, applied []algo.Limit) int {
			page.Usage = s.appendCurrent(page.Usage, key, applied)
			return len(applied) * (len(key) + rowBytes)
		})
	case export.PreviousUsage:
		byKey := make(map[string][]store.Total)
		s.table.Totals(s.then.Wall, func(policy, key string, total store.Total) {
			if policy == s.policy && key > after {
				byKey[key] = append(byKey[key], total)
			}
		})
		return inOrder(byKey, func(key string, totals []store.Total) int {
			page.Usage = s.appendPrevious(page.Usage, key, totals)
			return len(totals) * (len(key) + rowBytes)
		})
	}
	byName := make(map[string]api.Assignment)
	s.table.Assignments(func(policy, key string, a account.Assignment) {
		if name := policy + "\x00" + key; name > after && (s.policy == "" || policy == s.policy) {
			byName[name] = a.Decode(policy, key)
		}
	})
	return inOrder(byName, func(name string, a api.Assignment) int {
		page.Assignments = append(page.Assignments, a)
		return len(name) + (1+len(a.Limits))*rowBytes
	})
}

// inOrder adds values until they fill a page, and then returns the last one's name.
func inOrder[V any](byName map[string]V, add func(name string, v V) (bytes int)) (last string) {
	size := 0
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if size += add(name, byName[name]); size >= pageBytes {
			return name
		}
	}
	return ""
}

// appendCurrent appends a key's rows, under the limits that its next check would have.
func (s *statement) appendCurrent(rows []api.Usage, key string, applied []algo.Limit) []api.Usage {
	stored := store.NewKey(s.policy, key)
	assignment, grants := s.table.Account(stored)
	adjust := func(limits *algo.Limits) *algo.Limits {
		return s.variants.Apply(limits, nil, assignment, grants, s.then.Wall)
	}
	rule := ruleOf(s.set, s.policy, key, assignment.Tier(), func(limits *algo.Limits) bool { return hasAll(adjust(limits), applied) })

	call := algo.Call{Op: algo.Peek, Limits: adjust(rule.Limits)}
	each := make([]algo.Standing, call.Limits.Len())
	s.table.Apply(new(algo.Decision), stored, &call, s.then, each, version.Stamp{})
	for i, standing := range each {
		l := call.Limits.At(i)
		row := api.Usage{Policy: s.policy, Key: key, LimitName: l.Name, Tier: rule.Tier, Used: standing.Used, Limit: l.Capacity()}
		if l.Algorithm == algo.FixedWindow {
			end := s.then.Wall + int64(standing.ResetAfter)
			if standing.Used == 0 {
				end = call.Limits.WindowEnd(i, s.then.Wall, 0)
			}
			row.WindowStart, row.WindowEnd = utc(call.Limits.WindowStart(i, end)), utc(end)
		}
		rows = append(rows, row)
	}
	return rows
}

func (s *statement) appendPrevious(rows []api.Usage, key string, totals []store.Total) []api.Usage {
	slices.SortFunc(totals, func(a, b store.Total) int { return cmp.Or(cmp.Compare(a.Limit, b.Limit), cmp.Compare(a.End, b.End)) })
	for _, t := range totals {
		if t.Tier == "" {
			t.Tier = ruleOf(s.set, s.policy, key, "", func(limits *algo.Limits) bool {
				return has(limits, func(l *algo.Limit) bool { return l.Name == t.Limit && l.Limit == t.Capacity })
			}).Tier
		}
		rows = append(rows, api.Usage{
			Policy: s.policy, Key: key, LimitName: t.Limit, Tier: t.Tier, Used: t.Used, Limit: t.Capacity, WindowStart: utc(t.Start), WindowEnd: utc(t.End),
		})
	}
	return rows
}

func utc(wall int64) time.Time { return time.Unix(0, wall).UTC() }

// ruleOf returns a key's rule under a policy that the set has: that of its assigned
// tier, or else of the one whose limits were last applied to it, since a request may
// name one. If a reload has changed those, it is the one that the set gives it.
func ruleOf(set *policy.Set, name, key, assigned string, applied func(*algo.Limits) bool) *policy.Rule {
	if assigned != "" {
		rule, err := set.Resolve(name, assigned, key)
		if err != nil {
			rule, _ = set.Resolve(name, "", "") // the tier has left the file, and no key is empty
		}
		return rule
	}
	own, _ := set.Resolve(name, "", key)
	if applied(own.Limits) {
		return own
	}
	for _, tier := range set.Tiers(name) {
		if rule, _ := set.Resolve(name, tier, key); applied(rule.Limits) {
			return rule
		}
	}
	return own
}

func has(limits *algo.Limits, wanted func(*algo.Limit) bool) bool {
	for i := range limits.Len() {
		if wanted(limits.At(i)) {
			return true
		}
	}
	return false
}

func hasAll(limits *algo.Limits, list []algo.Limit) bool {
	return !slices.ContainsFunc(list, func(wanted algo.Limit) bool { return !has(limits, func(l *algo.Limit) bool { return *l == wanted }) })
}
