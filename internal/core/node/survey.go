package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/app/admin"
	"github.com/weir/weir/internal/app/observe"
)

// maxReportedPolicies bounds the policies in a node's report.
const maxReportedPolicies = 200

// Cluster is the state of every node. It holds no key.
type Cluster struct {
	// Asked names the node that gathered it.
	Asked string `json:"asked"`
	// Nodes are those that answered, by name.
	Nodes []Report `json:"nodes"`
	// Holders gives each partition's holder as an index into Nodes, or -1.
	Holders []int `json:"holders"`
	// Problems says what needs attention, for people.
	Problems []string `json:"problems"`
	admin.Coverage
}

// Report is a node's status, and what it has decided.
type Report struct {
	Status
	// Decisions has the busiest policies.
	Decisions []observe.Counts `json:"decisions"`
	Truncated bool             `json:"truncated"`
}

func (n *Node) report() Report {
	r, counts := Report{Status: n.Status()}, n.observer.Counts()
	slices.SortStableFunc(counts, func(a, b observe.Counts) int { return cmp.Compare(b.Checks(), a.Checks()) })
	r.Decisions = clip(counts, maxReportedPolicies, &r.Truncated)
	return r
}

// Cluster asks every member for its report.
func (n *Node) Cluster(ctx context.Context) Cluster {
	c := Cluster{Asked: n.Self().Name}
	c.Silent = askAll(ctx, n, question{Kind: askStatus}, askTimeout, func(_ string, r *Report) {
		c.Nodes, c.Truncated = append(c.Nodes, *r), c.Truncated || r.Truncated
	})
	slices.SortFunc(c.Nodes, func(a, b Report) int { return strings.Compare(a.Name, b.Name) })
	members, holders := n.keeper.Holders()
	for _, h := range holders {
		c.Holders = append(c.Holders, slices.IndexFunc(c.Nodes, func(r Report) bool { return r.Name == members[h].Name }))
	}
	c.Problems = c.problems()
	return c
}

// problems lists each node's. Those that all nodes see alike are given once.
func (c *Cluster) problems() (all []string) {
	for _, name := range c.Silent {
		all = append(all, name+" did not answer; check that it runs, and that its peer port is in reach")
	}
	told := make(map[Problem]bool)
	for _, n := range c.Nodes {
		for _, p := range n.Problems {
			if !told[p] {
				all = append(all, n.Name+" "+p.Text)
			}
			told[p] = p.Kind == MemberMissing
		}
	}
	return all
}

// Forget tells the cluster to stop waiting for a missing member.
func (n *Node) Forget(ctx context.Context, name string) error {
	found := false
	askAll(ctx, n, question{Kind: askForget, Query: admin.Query{Key: name}}, askTimeout, func(_ string, missed *bool) { found = found || *missed })
	if !found {
		return fmt.Errorf("%w: name: no member called %.80q is missing; \"weir status\" names those that are", api.ErrInvalid, name)
	}
	n.log.Info("member forgotten", "member", name)
	n.actions.add(Event{Kind: eventAction, Node: n.Self().Name, Text: "member forgotten: " + name})
	return nil
}

// Top returns the keys that the cluster has denied most, under one policy or,
// if that is empty, under any.
func (n *Node) Top(ctx context.Context, policy string, span observe.Span, most int) (top admin.Top) {
	top.Silent = askAll(ctx, n, question{Kind: askTop, Span: span.Name, Query: admin.Query{Policy: policy}}, askTimeout, func(_ string, r *admin.Top) {
		top.Keys, top.Truncated = append(top.Keys, r.Keys...), top.Truncated || r.Truncated
	})
	top.Keys = clip(observe.SumDenials(top.Keys), most, &top.Truncated)
	return top
}

func (n *Node) ownTop(policy string, span observe.Span) (top admin.Top) {
	denied := slices.DeleteFunc(n.observer.DeniedIn(span, time.Now()), func(d observe.Denial) bool { return policy != "" && d.Policy != policy })
	top.Keys = clip(observe.SumDenials(denied), admin.MaxTop, &top.Truncated)
	return top
}

// Overrides returns the cluster's overrides, under one policy or, if that is
// empty, under any.
func (n *Node) Overrides(ctx context.Context, policy string) admin.Overrides {
	var all []admin.Override
	truncated := false
	silent := askAll(ctx, n, question{Kind: askOverrides, Query: admin.Query{Policy: policy}}, scanTimeout, func(_ string, r *admin.Overrides) {
		all, truncated = append(all, r.Overrides...), truncated || r.Truncated
	})
	list := soonest(all)
	list.Silent, list.Truncated = silent, list.Truncated || truncated
	return list
}

func (n *Node) ownOverrides(policy string) admin.Overrides {
	n.scanning.Lock()
	defer n.scanning.Unlock()
	var all []admin.Override
	for _, o := range n.keeper.Overrides() {
		if policy == "" || o.Policy == policy {
			all = append(all, reportOverride(o))
		}
	}
	return soonest(all)
}

func soonest(all []admin.Override) (list admin.Overrides) {
	slices.SortFunc(all, func(a, b admin.Override) int {
		return cmp.Or(a.Until.Compare(b.Until), cmp.Compare(a.Policy, b.Policy), cmp.Compare(a.Key, b.Key))
	})
	list.Overrides = clip(all, admin.MaxOverrides, &list.Truncated)
	return list
}

func reportOverride(o api.Override) admin.Override {
	action := admin.Deny
	if o.Allow {
		action = admin.Allow
	}
	return admin.Override{Policy: o.Policy, Key: o.Key, Action: action, Until: o.Until}
}
