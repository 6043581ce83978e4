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
				Name: fmt.Sprint("n", i), Gossip: ip(i) + ":7072", Join: []string{ip(0) + ":7072"}, Memory: 1 << 20,
				Answer:      func(*keeper.Keeper, []byte) ([]byte, error) { return nil, nil },
				Environment: keeper.Environment{Host: network.Host(ip(i)), Partitions: partitions},
			}))
			t.Cleanup(func() { _ = k.Shutdown(t.Context()) }) // fails only to write a snapshot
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
		if status := k.Status(); !status.Settled || len(status.Members) != 2 || status.Lost > 0 {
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
	to := s.keepers[0].Status().Self
	conn := must(grpc.NewClient("passthrough:///"+to.Peer, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithContextDialer(s.host.Dial), grpc.WithNoProxy()))
	s.t.Cleanup(func() { conn.Close() })
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	s.t.Cleanup(cancel)
	ctx = metadata.AppendToOutgoingContext(ctx, "weir-to", fmt.Sprint(to.ID), "weir-from", "7")
	stream := must(conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/weir.peer.v1.Peer/"+method))
	_ = stream.SendMsg(m) // RecvMsg says why a stream ended
	return stream.RecvMsg(new(emptypb.Empty))
}

func (s *stranger) refused(method string, m proto.Message) {
	s.t.Helper()
	if s.send(method, m) == nil {
		s.t.Errorf("%s accepted %v", method, m)
	}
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
		t := &pb.Transfer{Partition: p, Kind: uint32(kind), Stamp: []uint64{count, 7, count, 7, math.MaxUint64}, Give: true, Records: []byte(records)}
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
			for _, op := range []*pb.Op{{Op: 99, Cost: 1}, {Limits: 1, Cost: 1}, {}, {Cost: -1}, {Cost: math.MaxInt64}, {Cost: 1, StartsOn: 32}} {
				s.refused("Forward", s.ops(op))
			}
			s.refused("Forward", &pb.Ops{Definitions: [][]byte{noise(2, 50)}})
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
			stamp := make([]uint64, 5)
			for _, t := range []*pb.Transfer{{}, {Stamp: stamp, Partition: partitions}, {Stamp: stamp, Kind: 9}, {Stamp: stamp, Sources: stamp[:3]}} {
				s.refused("Replicate", &pb.Frame{Transfers: []*pb.Transfer{t}})
			}
			s.refused("Replicate", &pb.Frame{Definitions: [][]byte{noise(3, 50)}})
		},
		"changes from a false holder": func(s *stranger) { s.everyPartition(custody.Changes, 1<<40, "") },
		"a copy from a false holder":  func(s *stranger) { s.everyPartition(custody.Fill, 1<<40, "") },
		"a copy that cannot be read":  func(s *stranger) { s.everyPartition(custody.Fill, 1<<40, "\x01\x02\x01p\x01\x7f") },
		"a merge that cannot be read": func(s *stranger) { s.everyPartition(custody.Merge, 1, "\x07") },
		"a greeting from a dead process": func(s *stranger) {
			_ = s.send("Watch", &pb.Ping{From: &pb.Member{Id: 7, Name: "n1", Peer: ip(9) + ":7073"}, ToName: "n0"})
		},
	} {
		t.Run(name, func(t *testing.T) { doesNoHarm(t, nonsense) })
	}
}
