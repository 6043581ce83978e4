package keeper_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/keeper"
	"github.com/weir/weir/internal/test/simnet"
	"github.com/weir/weir/peer"
	pb "github.com/weir/weir/proto/weir/peer/v2"
)

// stranger is a broken peer beside a healthy pair of keepers.
type stranger struct {
	t       *testing.T
	host    *simnet.Host
	keepers []*keeper.Keeper
	limits  *algo.Limits
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// doesNoHarm checks that exact counts go on, old and new, after some nonsense.
func doesNoHarm(t *testing.T, nonsense func(*stranger)) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		s := &stranger{t: t, host: network.Host(ip(9)), limits: must(algo.NewLimits([]algo.Limit{{Limit: limit, Per: algo.MaxPer}}, false))}
		for i := range 2 {
			k := must(keeper.Start(keeper.Config{
				Node:        config.Node{Name: fmt.Sprint("n", i), Gossip: ip(i) + ":7072", Join: []string{ip(0) + ":7072"}, Memory: 1 << 20, Recovery: time.Second},
				Environment: keeper.Environment{Host: network.Host(ip(i)), Partitions: partitions},
			}, nil))
			t.Cleanup(func() { _ = k.Shutdown(t.Context()) }) // fails only to write to a disk
			s.keepers = append(s.keepers, k)
		}
		network.SetDelay(time.Millisecond, time.Millisecond)
		s.settled()
		s.check("old", 0, true)
		nonsense(s)
		s.settled()
		s.check("old", 1, false)
		s.check("new", 1, true)
		s.check("new", 0, false)
	})
}

func (s *stranger) settled() {
	s.t.Helper()
	time.Sleep(2 * time.Second)
	for _, k := range s.keepers {
		if status := k.Status(); !status.Settled || len(status.Members) != 2 || status.Incomplete > 0 {
			s.t.Fatalf("%+v", status)
		}
	}
}

// check asks one keeper for the whole limit of keys in every partition.
func (s *stranger) check(policy string, through int, want bool) {
	s.t.Helper()
	for i := range 4 * partitions {
		task := keeper.Task{Op: peer.Op{Policy: policy, Key: fmt.Sprint(i), Call: algo.Call{Limits: s.limits, Cost: limit}}}
		if !s.keepers[through].Begin(&task) {
			if err := task.Wait(s.t.Context()); err != nil {
				s.t.Fatal(err)
			}
		}
		answer := task.Answer
		if answer.Status != peer.Done || answer.Degraded || answer.Allowed != want {
			s.t.Fatalf("%s key %d got %+v; want allowed to be %v", policy, i, answer, want)
		}
	}
}

// send gives the first keeper one message on a stream of its own, which stays
// open, and returns the error that came in place of a reply.
func (s *stranger) send(method string, m proto.Message) error {
	return s.exchange(method, m, new(emptypb.Empty))
}

func (s *stranger) exchange(method string, m, reply proto.Message) error {
	to := s.keepers[0].Status().Self
	conn := must(grpc.NewClient("passthrough:///"+to.Peer, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithContextDialer(s.host.Dial), grpc.WithNoProxy()))
	s.t.Cleanup(func() { conn.Close() })
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	s.t.Cleanup(cancel)
	ctx = metadata.AppendToOutgoingContext(ctx, "weir-to", fmt.Sprint(to.ID), "weir-from", "7")
	stream := must(conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/weir.peer.v2.Peer/"+method))
	_ = stream.SendMsg(m) // RecvMsg says why a stream ended
	return stream.RecvMsg(reply)
}

func (s *stranger) refused(method string, m proto.Message) {
	s.t.Helper()
	if s.send(method, m) == nil {
		s.t.Errorf("%s accepted %v", method, m)
	}
}

func (s *stranger) hello(id uint64, name string) *pb.Ping {
	from, to := &pb.Member{Id: id, Name: name, Peer: ip(9) + ":7073"}, &pb.Member{Node: s.keepers[0].Self().Node}
	return &pb.Ping{Hello: &pb.Hello{From: from, To: to, Cluster: "weir"}}
}

func (s *stranger) ops(op *pb.Op) *pb.Ops {
	if op.Policy = []byte("other"); op.Key == nil {
		op.Key = []byte("k")
	}
	op.Relay = true // so that it is applied, whoever holds the key
	return &pb.Ops{Definitions: [][]byte{[]byte(s.limits.Encoded())}, Ops: []*pb.Op{op}}
}

// everyPartition sends each partition a transfer under an epoch that no node has.
func (s *stranger) everyPartition(kind custody.Kind, count uint64, records string) {
	for p := range uint32(partitions) {
		t := &pb.Transfer{Partition: p, Kind: uint32(kind), Count: count, Holder: 7, Head: math.MaxUint64, Give: true, Line: 1, Records: []byte(records)}
		_ = s.send("Replicate", &pb.Frame{Transfers: []*pb.Transfer{t}}) // refused or not, it must do no harm
	}
}

func noise(seed byte, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b) // never fails
	return b
}

func TestNonsenseDoesNoHarm(t *testing.T) {
	for name, nonsense := range map[string]func(*stranger){
		"random bytes": func(s *stranger) {
			for _, preface := range []string{"", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"} {
				for seed := range byte(10) {
					conn := must(s.host.Dial(s.t.Context(), s.keepers[0].Status().Self.Peer))
					s.t.Cleanup(func() { conn.Close() })
					_, _ = conn.Write(append([]byte(preface), noise(seed, 300*int(seed))...)) // it may hang up
				}
			}
		},
		"messages that do not parse": func(s *stranger) {
			for _, method := range []string{"Watch", "Forward", "Replicate", "Other"} {
				m := new(emptypb.Empty)
				m.ProtoReflect().SetUnknown(append([]byte{0x12, 0xff, 0xff, 0x03}, noise(1, 100)...))
				s.refused(method, m)
			}
		},
		"malformed operations": func(s *stranger) {
			frame := s.ops(&pb.Op{Op: uint32(algo.Peek), Cost: 1})
			frame.Definitions = append(frame.Definitions, noise(2, 50))
			frame.Ops = append(frame.Ops, []*pb.Op{{Op: 99, Cost: 1}, {Limits: 1, Cost: 1}, {Limits: 2, Cost: 1}, {}, {Cost: -1}, {Cost: math.MaxInt64}, {Cost: 1, StartsOn: 32}}...)
			// They may be a newer release's, so the stream goes on.
			var reply pb.Answers
			if err := s.exchange("Forward", frame, &reply); err != nil || len(reply.Answers) < len(frame.Ops)-1 {
				s.t.Errorf("got %v, %v", &reply, err)
			}
			for _, a := range reply.Answers {
				if (peer.Status(a.Status) == peer.Unsupported) != (a.Id > 0) {
					s.t.Errorf("%v got %v", frame.Ops[a.Id], a)
				}
			}
		},
		"absurd operations": func(s *stranger) {
			for _, op := range []*pb.Op{
				{Op: uint32(algo.Charge), Cost: algo.MaxAmount}, {Op: uint32(algo.Refund), Cost: 1, At: math.MinInt64},
				{Op: uint32(algo.Reset), Name: "none"}, {Override: &pb.Override{Until: math.MaxInt64}}, {Cost: 1, Detail: true},
				{Key: make([]byte, 2<<20), Override: &pb.Override{Until: math.MaxInt64}},
			} {
				_ = s.send("Forward", s.ops(op)) // refused or not, it must do no harm
			}
		},
		"malformed frames": func(s *stranger) {
			for _, t := range []*pb.Transfer{{Partition: partitions}, {Kind: 9}, {Slot: 2}, {Give: true}, {Past: make([]uint64, 1000)}} {
				s.refused("Replicate", &pb.Frame{Transfers: []*pb.Transfer{t}})
			}
			s.refused("Replicate", &pb.Frame{Definitions: [][]byte{noise(3, 50)}})
		},
		"changes from a false holder": func(s *stranger) { s.everyPartition(custody.Changes, 1<<40, "") },
		"a copy from a false holder":  func(s *stranger) { s.everyPartition(custody.Whole, 1<<40, "") },
		"a copy that cannot be read":  func(s *stranger) { s.everyPartition(custody.Whole, 1<<40, "\x01\x02\x01p\x01\x7f") },
		"a merge that cannot be read": func(s *stranger) { s.everyPartition(custody.Merge, 1, "\x07") },
		"a greeting from a dead process": func(s *stranger) {
			_ = s.send("Watch", s.hello(7, "n1"))
		},
	} {
		t.Run(name, func(t *testing.T) { doesNoHarm(t, nonsense) })
	}
}
