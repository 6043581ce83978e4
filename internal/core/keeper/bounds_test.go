package keeper_test

import (
	"math"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/test/simnet"
	pb "github.com/weir/weir/proto/weir/peer/v2"
)

func TestEpochThatWouldWrapIsRefused(t *testing.T) {
	doesNoHarm(t, func(s *stranger) { s.everyPartition(custody.Whole, math.MaxUint64, ""); time.Sleep(5 * time.Second) })
}

func TestHugeForwardedKeyIsRefused(t *testing.T) {
	doesNoHarm(t, func(s *stranger) {
		_ = s.send("Forward", s.ops(&pb.Op{Key: make([]byte, 2<<20), Cost: limit}))
	})
}

type reporter struct {
	pb.UnimplementedPeerServer
	report *pb.Report
}

func (r reporter) Forward(s pb.Peer_ForwardServer) error     { <-s.Context().Done(); return nil }
func (r reporter) Replicate(s pb.Peer_ReplicateServer) error { <-s.Context().Done(); return nil }
func (r reporter) Watch(s pb.Peer_WatchServer) error {
	for {
		if _, err := s.Recv(); err != nil {
			return err
		}
		time.Sleep(100 * time.Millisecond)
		_ = s.Send(&pb.Pong{Report: r.report})
	}
}

func TestUnknownPhaseIsRefused(t *testing.T) {
	doesNoHarm(t, func(s *stranger) {
		server := grpc.NewServer()
		pb.RegisterPeerServer(server, reporter{report: &pb.Report{Version: 1, Phase: 7}})
		go func() { _ = server.Serve(must(s.host.Listen(ip(9) + ":7073"))) }()
		time.Sleep(time.Millisecond)
		_ = s.send("Watch", s.hello(math.MaxInt64, "n0"))
		time.Sleep(time.Second)
		server.Stop()
	})
}

// A key is counted by on_failure, merged, and reset. A later failure on another
// key of the partition must not bring its usage back.
func TestLocalUsageIsMergedOnlyOnce(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		n, others := trio(t, network)
		stuck := placed("n1", "n2")
		key := stuck["local"]
		overloaded := func(req api.Request) {
			others[0].Pause()
			fillQueue(n, stuck["allow"])
			req.Cost = limit
			if got := verdict(n.Check(t.Context(), req)); got != "allowed?" {
				t.Fatal(got)
			}
			others[0].Resume()
			time.Sleep(3 * time.Second)
		}
		overloaded(key)
		must(n.Do(t.Context(), algo.Reset, &key))
		time.Sleep(10 * time.Second)
		overloaded(neighbour(key))
		if got := verdict(n.Check(t.Context(), key)); got != "allowed" {
			t.Errorf("after its reset the key is %s", got)
		}
	})
}
