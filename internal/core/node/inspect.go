package node

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/app/admin"
	"github.com/weir/weir/internal/app/observe"
	"github.com/weir/weir/internal/core/account"
	"github.com/weir/weir/internal/core/address"
	"github.com/weir/weir/internal/core/request"
)

// finding is what is known of one stored key under one policy.
type finding struct {
	// These are bytes, since JSON strings hold only UTF-8.
	Policy, Key []byte
	Match       admin.Match
	Usage       []algo.Inspection
	Override    *admin.Override
	Assignment  []byte
	Denials     []observe.Denial
	holder      string
}

// findings gathers a bounded number of whole matches, and as many parts, so
// that a common part cannot crowd out the key itself.
type findings struct {
	List      []*finding
	Truncated bool

	byKey  map[[2]string]*finding
	counts [admin.Whole + 1]int
}

// at returns the finding for a key, or a spare one if it does not belong.
func (fs *findings) at(policy, key string, match admin.Match) *finding {
	id := [2]string{policy, key}
	switch {
	case fs.byKey[id] != nil:
		return fs.byKey[id]
	case match != admin.Part && match != admin.Whole:
		return new(finding)
	case fs.counts[match] == admin.MaxMatches:
		fs.Truncated = true
		return new(finding)
	}
	fs.counts[match]++
	fs.byKey[id] = &finding{Policy: []byte(policy), Key: []byte(key), Match: match}
	return fs.byKey[id]
}

// spreadRangeOverrides gives each address that has no override of its own that
// of the narrowest range which covers it.
func (fs *findings) spreadRangeOverrides() {
	ranges := map[string]*address.Table[*admin.Override]{}
	for _, f := range fs.byKey {
		if prefix, ok := address.Parse(string(f.Key)); ok && f.Override != nil {
			ranges[f.Override.Policy] = cmp.Or(ranges[f.Override.Policy], new(address.Table[*admin.Override]))
			ranges[f.Override.Policy].Insert(prefix, f.Override)
		}
	}
	for _, f := range fs.byKey {
		if prefix, ok := address.Parse(string(f.Key)); ok && ranges[string(f.Policy)] != nil {
			_, f.Override, _ = ranges[string(f.Policy)].Lookup(prefix)
		}
	}
}

func newFindings() *findings { return &findings{byKey: map[[2]string]*finding{}} }

// find looks through all that this node has.
func (n *Node) find(q *admin.Query) *findings {
	n.scanning.Lock()
	defer n.scanning.Unlock()
	fs, matcher := newFindings(), q.Matcher(n.Policies().Routes())
	at := func(policy, key string) *finding {
		if q.Policy != "" && q.Policy != policy {
			return new(finding)
		}
		return fs.at(policy, key, matcher.Match(key))
	}
	for _, o := range n.keeper.Overrides() {
		at(o.Policy, o.Key).Override = new(reportOverride(o))
	}
	n.keeper.Assignments(func(policy, key string, a account.Assignment) {
		if matcher.Match(key) != admin.None {
			at(policy, key).Assignment = []byte(a)
		}
	})
	for _, d := range n.observer.Denied() {
		f := at(d.Policy, d.Key)
		f.Denials = append(f.Denials, d)
	}
	matches := func(key string) bool { return matcher.Match(key) != admin.None }
	n.keeper.Inspect(matches, min(q.Admissions, admin.MaxAdmissions), func(policy, key string, usage []algo.Inspection) {
		f := at(policy, key)
		f.Usage = append(f.Usage, usage...) // one part at a time
	})
	fs.List = slices.Collect(maps.Values(fs.byKey))
	return fs
}

// Inspect asks every member about a key, and says where it stands under each
// policy. It takes time in proportion to all keys, and changes nothing.
func (n *Node) Inspect(ctx context.Context, q admin.Query) (in admin.Inspection, err error) {
	if err := n.validate(algo.Peek, &api.Request{Policy: cmp.Or(q.Policy, "any"), Key: q.Key, Cost: q.Cost}); err != nil {
		return in, err
	}
	if q.Admissions < 0 || q.Admissions > admin.MaxAdmissions {
		return in, request.Invalid("admissions", "%d is out of range; give 0 to %d", q.Admissions, admin.MaxAdmissions)
	}
	all := newFindings()
	in.Silent = askAll(ctx, n, question{Kind: askKey, Query: q}, scanTimeout, func(from string, reply *findings) {
		all.Truncated = all.Truncated || reply.Truncated
		for _, f := range reply.List {
			sum := all.at(string(f.Policy), string(f.Key), f.Match)
			sum.Override, sum.Denials = cmp.Or(sum.Override, f.Override), append(sum.Denials, f.Denials...)
			if f.Assignment != nil {
				sum.Assignment = f.Assignment
			}
			if len(f.Usage) > 0 {
				sum.Usage, sum.holder = f.Usage, from
			}
		}
	})
	all.spreadRangeOverrides()
	for _, f := range all.byKey {
		s, err := n.judge(ctx, f, &q)
		if err != nil {
			return in, err
		}
		in.Matches = append(in.Matches, s)
	}
	slices.SortFunc(in.Matches, admin.Compare)
	in.Key, in.Digest, in.Truncated = address.Canonical(q.Key), observe.Digest(q.Key), all.Truncated
	if err := address.CheckTypo(q.Key); err != nil {
		in.Typo = err.Error()
	}
	return in, nil
}

// judge peeks at a key under the limits that its last check used.
func (n *Node) judge(ctx context.Context, f *finding, q *admin.Query) (s admin.Standing, err error) {
	req := api.Request{Policy: string(f.Policy), Key: string(f.Key), Cost: q.Cost, Detail: true}
	s = admin.Standing{
		Policy: req.Policy, Key: req.Key, Digest: observe.Digest(req.Key), Part: f.Match == admin.Part,
		Holder: f.holder, Override: f.Override, Server: q.Server,
	}
	if sums := observe.SumDenials(f.Denials); len(sums) > 0 {
		s.Denials = &sums[0]
	}
	set := n.Policies()
	if s.Inline = !set.Has(req.Policy); s.Inline {
		req.Limits = lastLimits(f.Usage)
	} else {
		assigned, last := account.Assignment(f.Assignment).Tier(), lastLimits(f.Usage)
		s.Tier = ruleOf(set, req.Policy, req.Key, assigned, func(limits *algo.Limits) bool { return hasAll(limits, last) }).Tier
		req.Tier = s.Tier
	}
	if f.Assignment != nil {
		s.Assignment = new(account.Assignment(f.Assignment).Decode(req.Policy, req.Key))
	}
	var peek api.Result
	if !s.Inline || len(req.Limits) > 0 {
		if peek, err = n.Do(ctx, algo.Peek, &req); err != nil {
			return s, err
		}
	}
	s.Judge(&peek, f.Usage)
	return s, nil
}

// lastLimits returns the limits that were last applied to a key.
func lastLimits(usage []algo.Inspection) (limits []algo.Limit) {
	for _, u := range usage {
		if !u.Dropped {
			limits = append(limits, u.Limit)
		}
	}
	return limits
}
