package keeper

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/cluster"
	"github.com/weir/weir/internal/core/account"
	"github.com/weir/weir/internal/core/store"
)

// Reply is one member's answer to a question.
type Reply struct {
	From cluster.Member
	Body []byte
	Err  error
}

// Answerer replies to a question that some node put to AskAll. It may be called
// before Start returns.
type Answerer func(question []byte) ([]byte, error)

// AskAll puts a question to this node, whose reply comes first, and to every
// member that it hears.
func (k *Keeper) AskAll(ctx context.Context, question []byte) []Reply {
	heard := k.world.Load().members.Heard()
	replies := make([]Reply, 1+len(heard))
	var asking sync.WaitGroup
	for i, m := range heard {
		asking.Go(func() {
			body, err := m.Ask(ctx, question)
			replies[1+i] = Reply{m.Member(), body, err}
		})
	}
	body, err := k.answer(question)
	replies[0] = Reply{k.self, body, err}
	asking.Wait()
	return replies
}

func (h *handler) Answer(question []byte) ([]byte, error) { return h.answer(question) }

// Inspect visits the usage of the keys that match, under any policy, in the
// partitions that this node holds. It takes time in proportion to all keys.
func (k *Keeper) Inspect(match func(key string) bool, maxAdmissions int, visit func(policy, key string, usage []algo.Inspection)) {
	k.eachHeld(func(t *store.Table, now algo.Time) {
		t.Inspect(match, func(policy, key string, u *algo.Usage) { visit(policy, key, u.Inspect(now, maxAdmissions)) })
		t.Blocked(now.Wall, func(policy, key string) { // which may outlast all usage
			if match(key) {
				visit(policy, key, nil)
			}
		})
	})
}

// Assignments visits those of the partitions that this node holds.
func (k *Keeper) Assignments(visit func(policy, key string, a account.Assignment)) {
	k.eachHeld(func(t *store.Table, _ algo.Time) { t.Assignments(visit) })
}

// Overrides returns those in force in the partitions that this node holds.
func (k *Keeper) Overrides() (all []api.Override) {
	k.eachHeld(func(t *store.Table, now algo.Time) {
		t.Overrides(now.Wall, func(policy, key string, o store.Override) {
			all = append(all, api.Override{Policy: policy, Key: key, Allow: o.Allow, Until: time.Unix(0, o.Until)})
		})
	})
	return all
}

func (k *Keeper) eachHeld(visit func(*store.Table, algo.Time)) {
	k.eachPartition(func(p *partition) {
		if p.custody.Seen().Holder == k.id() {
			visit(&p.table, k.clock.now())
		}
	})
}
