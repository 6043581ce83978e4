package simnet

import (
	"context"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/memberlist"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

func TestMemberlist(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer time.Sleep(time.Minute) // for the last probes
		n := New(1)
		n.SetDelay(time.Millisecond, trip)
		var hosts []*Host
		var lists []*memberlist.Memberlist
		for i := range 4 {
			conf := memberlist.DefaultLANConfig()
			conf.Name, conf.LogOutput = fmt.Sprintf("10.0.0.%d", i+1), io.Discard
			host := n.Host(conf.Name)
			conf.Transport = must(host.Transport(":7946"))
			list := must(memberlist.Create(conf))
			defer func() { _ = list.Shutdown() }()
			must(list.Join([]string{ipA + ":7946"}))
			hosts, lists = append(hosts, host), append(lists, list)
		}
		for i, fault := range []func(){func() {}, hosts[3].Crash, hosts[2].Vanish, hosts[1].Pause} {
			fault()
			time.Sleep(time.Minute)
			if got := lists[0].NumMembers(); got != 4-i {
				t.Fatalf("%d members after %d faults", got, i)
			}
		}
	})
}

func TestGRPC(t *testing.T) {
	withPair(t, func(p pair) {
		serve := func(h *Host) {
			s, listener := grpc.NewServer(), must(h.Listen(":7073"))
			grpc_health_v1.RegisterHealthServer(s, health.NewServer())
			go func() { _ = s.Serve(listener) }()
			p.Cleanup(s.Stop)
		}
		conn := must(grpc.NewClient("passthrough:///"+ipB+":7073",
			grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithContextDialer(p.a.Dial)))
		defer conn.Close()
		for _, step := range []struct {
			name string
			do   func()
			want codes.Code
		}{
			{"healthy", func() { serve(p.b) }, codes.OK},
			{"cut", func() { p.net.Cut(ipB, ipA) }, codes.DeadlineExceeded},
			{"healed", p.net.Heal, codes.OK},
			{"paused", p.b.Pause, codes.DeadlineExceeded},
			{"resumed", p.b.Resume, codes.OK},
			{"crashed", p.b.Crash, codes.Unavailable},
			{"restarted", func() { serve(p.net.Host(ipB)) }, codes.OK},
		} {
			step.do()
			time.Sleep(10 * time.Second)
			ctx, cancel := context.WithTimeout(p.Context(), time.Second)
			_, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, new(grpc_health_v1.HealthCheckRequest))
			cancel()
			if status.Code(err) != step.want {
				p.Errorf("%s: %v, want %v", step.name, err, step.want)
			}
		}
	})
}

func BenchmarkRoundTrip(b *testing.B) {
	n := New(1)
	listener := must(n.Host(ipB).Listen(addrB))
	near, far := must(n.Host(ipA).Dial(b.Context(), addrB)), must(listener.Accept())
	defer near.Close()
	go func() { _, _ = io.Copy(far, far) }()
	buf := make([]byte, 64)
	for b.Loop() {
		must(near.Write(buf))
		must(io.ReadFull(near, buf))
	}
}
