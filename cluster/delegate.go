package cluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"

	"github.com/hashicorp/memberlist"
)

// A delegate answers memberlist's callbacks, and keeps the roster. Most of them
// run under memberlist's lock, so none may block or call memberlist.
type delegate struct {
	self   identity
	roster *roster
	log    *logger

	// outOfStep is the member with which a full exchange is due. One is enough.
	outOfStep chan Member
}

// admit returns n as a member, or logs why it cannot be one.
func (d *delegate) admit(n *memberlist.Node) (Member, error) {
	m, err := decodeMember(n, d.self.meta)
	if err == nil || errors.Is(err, errStateless) {
		return m, err
	}
	args := []any{"node", n.Name}
	if !n.Addr.IsUnspecified() { // as a stateless node's is
		args = append(args, "address", n.Address())
	}
	if theirs, ok := errors.AsType[otherClusterError](err); ok {
		args = append(args, "its_cluster", string(theirs), "this_cluster", string(d.self.meta.Cluster))
	}
	d.log.warn("a node is kept out of the cluster: "+err.Error(), args...)
	return m, err
}

// NotifyAlive keeps out those who cannot be members. Each side of a join asks it.
func (d *delegate) NotifyAlive(n *memberlist.Node) error {
	switch {
	case n.Name == gossipName(d.self.Member):
		return nil
	case d.self.meta.Stateless:
		return errStateless // see stateless.go
	}
	_, err := d.admit(n)
	return err
}

func (d *delegate) NotifyJoin(n *memberlist.Node) {
	if m, err := decodeMember(n, d.self.meta); err == nil && m.ID != d.self.ID {
		d.roster.add(m)
	}
}

func (d *delegate) NotifyUpdate(n *memberlist.Node) { d.NotifyJoin(n) }

// NotifyLeave is called for a leave, a crash and a split alike.
func (d *delegate) NotifyLeave(n *memberlist.Node) {
	if m, err := decodeMember(n, d.self.meta); err == nil {
		d.roster.remove(m.ID)
	}
}

// AckPayload answers each probe with a digest of the members.
func (d *delegate) AckPayload() []byte {
	return binary.BigEndian.AppendUint64(nil, d.roster.digest(d.self.ID))
}

// NotifyPingComplete asks for a full exchange with a member whose digest differs.
// Gossip can miss a node, which would otherwise not learn the news until
// memberlist's own exchange, minutes later.
func (d *delegate) NotifyPingComplete(n *memberlist.Node, _ time.Duration, digest []byte) {
	if bytes.Equal(digest, d.AckPayload()) {
		return
	}
	if m, err := decodeMember(n, d.self.meta); err == nil {
		select {
		case d.outOfStep <- m:
		default:
		}
	}
}

func (d *delegate) NodeMeta(int) []byte { return d.self.encoded }

// Gossip carries nothing but membership.

func (*delegate) NotifyMsg([]byte)                {}
func (*delegate) GetBroadcasts(_, _ int) [][]byte { return nil }
func (*delegate) LocalState(bool) []byte          { return nil }
func (*delegate) MergeRemoteState([]byte, bool)   {}
