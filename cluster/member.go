package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"

	"github.com/hashicorp/memberlist"
)

const (
	// protocol grows only when nodes can no longer work with those before them.
	// A field can be added to meta without that: unknown fields are ignored.
	protocol = 2

	maxName = 255 // news of a member must fit a packet
)

// A Member is one boot of a node.
type Member struct {
	ID   uint64 // boot id: not 0, and new at each start
	Node uint64 // node id, which lasts as long as the node's data folder

	Name     string // 1 to 255 bytes
	Zone     string
	Memory   int64  // its budget, in bytes
	Features uint64 // a bit for each thing that it supports; gossip only carries them

	// Where it is reached, as ip:port. API may be "". A stateless member has
	// no Gossip or Peer.
	Gossip, Peer, API string
}

// meta is what a member gossips besides its name and address. It never changes.
// Names are bytes because JSON would alter a string that is not UTF-8, and could
// make one six times as long.
type meta struct {
	Protocol    int            `json:"v"`
	Cluster     []byte         `json:"c,omitempty"`
	Fingerprint uint64         `json:"f"`
	Stateless   bool           `json:"s,omitzero"`
	Node        uint64         `json:"n,omitzero"`
	Zone        []byte         `json:"z,omitempty"`
	Memory      int64          `json:"m,omitzero"`
	Features    uint64         `json:"x,omitzero"`
	PeerPort    uint16         `json:"p"`
	API         netip.AddrPort `json:"a,omitzero"`
}

// The reasons to keep a node out.
var (
	errForeign     = errors.New("it is not a Weir node; check the addresses to join")
	errOlder       = errors.New("it runs an older release of Weir, which cannot share a cluster with this one; to upgrade, stop all nodes, then start all on the same data")
	errNewer       = errors.New("it runs a newer release of Weir, which cannot share a cluster with this one; see that release's changelog for how to upgrade")
	errFingerprint = errors.New("its ring settings have another fingerprint, so it would place keys elsewhere; run the same release and settings on every node")
	errStateless   = errors.New("it is stateless") // the one reason that is no mistake
)

// An otherClusterError is the name of a node's cluster, which is not this one.
type otherClusterError string

func (otherClusterError) Error() string {
	return "it has another cluster name; check the addresses to join, or give every node the same name"
}

// identity is this node as a member, and as the metadata that tells others so.
type identity struct {
	Member
	meta    meta
	encoded []byte
}

func describe(cfg *Config, advertised netip.AddrPort) (identity, error) {
	self := cfg.Self
	switch {
	case self.ID == 0:
		return identity{}, errors.New("the boot id is 0: pick a random one at each start")
	case self.Name == "" || len(self.Name) > maxName:
		return identity{}, fmt.Errorf("the node's name has %d bytes: give it 1 to %d", len(self.Name), maxName)
	case cfg.PeerPort < 0 || cfg.PeerPort > math.MaxUint16:
		return identity{}, fmt.Errorf("peer port %d is out of range: pick one up to 65535", cfg.PeerPort)
	}
	api, err := reachableAPI(self.API, advertised.Addr())
	if err != nil {
		return identity{}, err
	}
	m := meta{
		Protocol: protocol, Cluster: []byte(cfg.Cluster), Fingerprint: cfg.Fingerprint, Stateless: cfg.Stateless,
		Node: self.Node, Zone: []byte(self.Zone), Memory: self.Memory, Features: self.Features,
		PeerPort: uint16(cfg.PeerPort), API: api,
	}
	encoded, err := json.Marshal(m)
	if len(encoded) > memberlist.MetaMaxSize { // memberlist would panic
		return identity{}, errors.New("the cluster and zone names are too long: give each at most 63 bytes")
	}
	if !cfg.Stateless {
		self = m.member(self.ID, self.Name, advertised)
	}
	return identity{Member: self, meta: m, encoded: encoded}, err
}

// reachableAPI returns the zero address if others cannot reach the API.
func reachableAPI(bound string, advertised netip.Addr) (netip.AddrPort, error) {
	if bound == "" {
		return netip.AddrPort{}, nil
	}
	if strings.HasPrefix(bound, ":") {
		bound = "0.0.0.0" + bound
	}
	api, err := netip.ParseAddrPort(bound)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("the API address %q must be the ip:port that is bound: %w", bound, err)
	}
	// An IPv6 zone means nothing on another machine, and could make the metadata too long.
	ip := api.Addr().Unmap().WithZone("")
	if ip.IsUnspecified() {
		ip = advertised
	}
	if ip.IsLoopback() && !advertised.IsLoopback() {
		return netip.AddrPort{}, nil
	}
	return netip.AddrPortFrom(ip, api.Port()), nil
}

func (m meta) member(id uint64, name string, gossip netip.AddrPort) Member {
	member := Member{
		ID: id, Node: m.Node, Name: name, Zone: string(m.Zone), Memory: m.Memory, Features: m.Features,
		Gossip: gossip.String(), Peer: netip.AddrPortFrom(gossip.Addr(), m.PeerPort).String(),
	}
	if m.API.IsValid() {
		member.API = m.API.String()
	}
	return member
}

// bootLabel is a boot id as gossip writes it.
func bootLabel(id uint64) string { return strconv.FormatUint(id, 16) }

// gossipName differs at each boot. Under the plain name, memberlist would not
// report a quick restart, and would ignore one on a new address for a minute.
func gossipName(m Member) string { return bootLabel(m.ID) + "/" + m.Name }

func splitGossipName(gossipName string) (label, name string) {
	label, name, _ = strings.Cut(gossipName, "/")
	return label, name
}

// decodeMember copies a member out of n, which memberlist will modify, or says
// why a node with the metadata ours cannot list it.
func decodeMember(n *memberlist.Node, ours meta) (Member, error) {
	var m meta
	err := json.Unmarshal(n.Meta, &m)
	label, name := splitGossipName(n.Name)
	id, idErr := strconv.ParseUint(label, 16, 64)
	ip, ok := netip.AddrFromSlice(n.Addr)
	switch {
	case m.Protocol <= 0:
		return Member{}, errForeign
	case m.Protocol < protocol: // before the rest, which may have another form
		return Member{}, errOlder
	case m.Protocol > protocol:
		return Member{}, errNewer
	case err != nil || idErr != nil || id == 0 || name == "" || !ok:
		return Member{}, errForeign
	case string(m.Cluster) != string(ours.Cluster):
		return Member{}, otherClusterError(m.Cluster)
	case m.Fingerprint != ours.Fingerprint:
		return Member{}, errFingerprint
	case m.Stateless:
		return Member{}, errStateless
	}
	return m.member(id, name, netip.AddrPortFrom(ip.Unmap(), n.Port)), nil
}
