package sim

// These match an objection to any subject's key, and not to the customers, whose
// usage a script spells out.
const (
	anyKey  = `(small|large|strict)-\w+: `
	tooLow  = anyKey + `(too much|lost)`
	tooHigh = anyKey + `(too little|invented)`
)

const (
	inCustody = "internal/core/custody/"
	inKeeper  = "internal/core/keeper/"
	inStore   = "internal/core/store/"
)

// before puts a statement ahead of some text, for when the mutant runs.
func before(file, text, statement string) []edit {
	return []edit{{file, text, "if BROKEN { " + statement + " }\n" + text}}
}

// never makes a condition false when the mutant runs.
func never(file, condition string) []edit {
	return []edit{{file, condition, "(!BROKEN && (" + condition + "))"}}
}

var mutants = []mutant{
	// One holder at a time.
	{"a hand-over without the state", "joins-and-leaves", tooLow,
		before(inKeeper+"receive.go", "k.memory.taken.Add(", "p.table.Clear()")},
	{"answers thrown away at a hand-over", "slow-hand-overs", tooHigh,
		before(inCustody+"send.go", "fx.Move = HandedOver", "defer func() { fx.Sent = Void }()")},
	{"no slack rule", "crash", tooLow,
		never(inStore+"table.go", "e.overSlack(call.Limits)")},
	{"a woken holder that does not step down", "pause", tooLow, append(
		before(inCustody+"partition.go", "if e.Holder != p.seen.Holder {", "if p.holds() { return }"),
		before(inCustody+"receive.go", "return Stale", "return Accepted")...)},

	// Requests.
	{"a check is not counted while another waits", "slow-hand-overs", tooLow,
		before(inStore+"table.go", "reset := call.Op == algo.Reset", `if e := t.index.find(key); e != nil && int64(e.unacked) > call.Limits.Slack() && call.Op == algo.Check {
			peek := *call; peek.Op = algo.Peek; call = &peek
			defer func() { if d.Allowed { d.Remaining -= peek.Cost } }()
		}`)},
	{"a denied batch stays charged", "joins-and-leaves", tooHigh,
		before("internal/core/request/atomic.go", "l.Undo(ctx, sums)", "return err")},
	{"only the first of several limits is charged", "joins-and-leaves", `several: (too much|lost)`,
		before("algo/apply.go", "cs[i].add(c, c.Cost, now)", "if i > 0 { break }")},
	{"rival definitions each admit their limit", "disagreement", `disputed-\w+: too much`,
		append(before("algo/apply.go", "fits := loosest == nil ||", "loosest = nil"),
			before("algo/apply.go", "cs.addToDisplaced(c, now)", "return")...)},

	// Failure modes.
	{"on_failure: allow denies", "overload", `allow: denied`,
		never("internal/core/node/check.go", "rule.OnFailure == policy.Allow")},
	{"on_failure: deny allows after a loss", "deny-while-recovering", `deny: allowed`,
		never(inKeeper+"decide.go", "op.FailClosed")},
	{"a full queue admits a blocked key", "overload", `gate: the override is not in force`,
		before(inKeeper+"decide.go", "peek.Call.Op, peek.Strikes,", "return false")},
	{"a full queue makes its callers wait", "overload", anyKey + `a wait at a full queue`,
		before(inKeeper+"task.go", "t.Answer.Status = peer.Unreachable\n\t} else", "time.Sleep(time.Millisecond)")},
	{"what is counted locally stays there", "overload", tooLow,
		never(inCustody+"plan.go", "p.replicas[Fallback].version.Head != p.delivered")},

	// The network.
	{"everything is admitted during a split", "split", anyKey + `too much`,
		before(inKeeper+"decide.go", "p.table.Unlock()\n\tk.store.Trim(now)\n\treturn backed", "answer.Allowed = answer.Allowed || k.world.Load().members.Missing")},
	{"sides keep the larger usage", "split", tooLow,
		before(inStore+"merge.go", "e, _ := t.update(key, now, func(u *algo.Usage) error { u.Merge(", "mine, theirs = 0, 0")},
	{"sides add what they had in common", "split-adds-up", tooHigh,
		before(inStore+"merge.go", "e, _ := t.update(key, now, func(u *algo.Usage) error { u.Merge(", "mine, theirs = algo.Everything, algo.Everything")},
	{"no relay around a cut", "one-way-cut", anyKey + `a degraded answer`,
		before(inCustody+"view.go", "unheard := func(", "return 0, false")},
	{"one lost segment is taken for silence", "sparse-loss", anyKey + `(a degraded|an error|invented|lost|too )`,
		before("peer/link.go", "l.state.Missed++", "l.state.Missed = max(l.state.Missed, min(4*l.state.Missed, SilentTicks-1))")},

	// Disks.
	{"total loss from disk", "roll-then-power-cut", tooLow,
		before(inKeeper+"restore.go", "p.custody.Restore(b.Header, what)", "p.table.Clear()")},
	{"saving only every 5 s", "late-power-cut", tooLow,
		before(inKeeper+"save.go", "defer ticker.Stop()", "ticker.Reset(5 * time.Second)")},
	{"no save at a graceful stop", "whole-restart", tooLow,
		before(inKeeper+"shutdown.go", "defer k.saver.close()", "k.saver.close(); return nil")},
	{"what a late node brings is dropped", "forgotten-nodes-return", tooLow,
		before(inCustody+"receive.go", "return Wanted", "return Covered")},
	{"an old disk undoes a reset", "late-network", `customers: invented`,
		before(inStore+"merge.go", "if s.trustsVector(other) &&", "return false")},
	{"an old disk undoes a lift", "lift-while-down", `customers: the override is in force`,
		before(inStore+"override.go", "return t.admitRecord(id, record{stamp, max(wall, old.set+1), max(wall+", "return true")},
	{"loss is not degraded", "forgotten-nodes-return", tooLow,
		never(inKeeper+"decide.go", "access != custody.Exact")},

	// Memory, zones and stateless members.
	{"eviction is not degraded", "too-many-customers", `customers: lost in silence`,
		before(inStore+"doubt.go", "return records != nil &&", "return false")},
	{"all policies share one pool", "floods", tooLow,
		[]edit{{inStore + "ledger.go", "groupOf(policy string) uint8 {", `groupOf(policy string) uint8 { if BROKEN { policy = "all" }`}}},
	{"backups are kept in place of keys", "kill-when-nearly-full", `customers: lost`, append(
		before(inKeeper+"memory.go", "switch used := k.store.Protected() + growth; {", "return custody.RoomForBackups"),
		never(inKeeper+"memory.go", "w.Replicas > 0")...)},
	{"backups ignore zones", "zone-lost", anyKey + `a degraded answer`,
		before(inKeeper+"plan.go", "nodes, byName[m.Name] =", `m.Zone = ""`)},
	{"a stateless member waits for a dead holder", "stateless-outlive-holders", `cluster: the cluster has not settled`,
		never(inCustody+"plan.go", "v.stateless")},
}
