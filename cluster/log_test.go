package cluster

import (
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"
)

// noUDP sends packets as a firewall that drops them would let it.
type noUDP struct{ memberlist.Transport }

func (noUDP) WriteTo([]byte, string) (time.Time, error) { return time.Now(), nil }

func TestBlockedUDPIsExplained(t *testing.T) {
	simulate(t, func(w world) {
		a := w.start(1, Config{})
		sockets, err := w.Host(ip(2)).Transport(":7072")
		if err != nil {
			w.Fatal(err)
		}
		b := start(w.T, Config{Transport: noUDP{sockets}, Join: []string{ip(1)}})
		time.Sleep(30 * time.Second)
		w.meet(0, a, b)
		if log := a.logged(); strings.Count(log, "over TCP but not UDP") != 1 {
			w.Errorf("want one warning about UDP:\n%s", log)
		}
	})
}
