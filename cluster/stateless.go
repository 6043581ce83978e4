package cluster

// A stateless member takes no part in gossip. It asks a holder for its list of
// members, by a join that neither side's memberlist acts on: the holder's keeps
// out stateless members, and the stateless member's keeps out everyone. So it
// has no one to probe, and no stale or foreign members to pass on.

import (
	"errors"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/memberlist"
)

const (
	// The wait before a stateless member asks again doubles while the list
	// stays the same. It starts short, because holders often start together.
	minRefresh = 500 * time.Millisecond
	maxRefresh = 30 * time.Second

	// unlistedFor is how long it keeps a holder that no list has named. One
	// list is not enough to go by: its sender may have just started, or be cut off.
	unlistedFor = 2 * maxRefresh
)

// NotifyMerge reads a holder's list. It is called only on a stateless member.
func (d *delegate) NotifyMerge(nodes []*memberlist.Node) error {
	for _, n := range nodes {
		switch m, err := d.admit(n); {
		case err != nil:
		case n.State == memberlist.StateDead || n.State == memberlist.StateLeft:
			d.roster.remove(m.ID)
		default:
			d.roster.add(m)
		}
	}
	d.roster.removeFunc(func(e entry) bool { return time.Since(e.listed) > unlistedFor })
	return nil
}

// refresh asks one holder for its list, again and again. A holder that does not
// answer is dropped, and another is asked. With none left, the seeds take over.
func (j *joiner) refresh() {
	var last []Member
	for wait := minRefresh; j.sleep(jitter(wait), nil); {
		for _, m := range sample(j.roster.members(), perRound) {
			if j.exchange(onlyBoot(m)) == nil || j.ctx.Err() != nil {
				break
			}
			j.roster.remove(m.ID)
		}
		members := j.roster.members()
		if wait = min(2*wait, maxRefresh); len(members) == 0 || !slices.Equal(members, last) {
			wait = minRefresh
		}
		last = members
	}
}

// noSockets is the transport of a stateless member, which binds no port.
type noSockets struct {
	dial func(addr string, timeout time.Duration) (net.Conn, error)
}

func (s noSockets) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	return s.dial(addr, timeout)
}

func (noSockets) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return nil, 0, errors.ErrUnsupported
}
func (noSockets) WriteTo([]byte, string) (time.Time, error) {
	return time.Time{}, errors.ErrUnsupported
}
func (noSockets) PacketCh() <-chan *memberlist.Packet { return nil }
func (noSockets) StreamCh() <-chan net.Conn           { return nil }
func (noSockets) Shutdown() error                     { return nil }
