package cluster

import (
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"
)

// A meter counts the bytes of the packets that a node sends, and of the streams that it dials.
type meter struct {
	memberlist.Transport
	bytes *atomic.Int64
}

func (m meter) WriteTo(b []byte, addr string) (time.Time, error) {
	m.bytes.Add(int64(len(b)))
	return m.Transport.WriteTo(b, addr)
}

func (m meter) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	conn, err := m.Transport.DialTimeout(addr, timeout)
	if err != nil {
		return nil, err
	}
	return meteredConn{conn, m.bytes}, nil
}

type meteredConn struct {
	net.Conn
	bytes *atomic.Int64
}

func (c meteredConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	c.bytes.Add(int64(n))
	return n, err
}

func (c meteredConn) Write(b []byte) (int, error) {
	c.bytes.Add(int64(len(b)))
	return c.Conn.Write(b)
}

// idleRate returns the bytes a second that each group's nodes cause, on average.
func idleRate(groups ...[]*node) []float64 {
	const seconds = 240
	rates := make([]float64, len(groups))
	for _, wait := range []time.Duration{2 * time.Minute, seconds * time.Second} { // the first is for news to die down
		time.Sleep(wait)
		for i, nodes := range groups {
			rates[i] = 0
			for _, n := range nodes {
				rates[i] += float64(n.traffic.Swap(0)) / seconds / float64(len(nodes))
			}
		}
	}
	return rates
}

func TestIdleHoldersSendLittle(t *testing.T) {
	simulate(t, func(w world) {
		rate := idleRate(w.form(20))[0]
		w.Logf("%.0f bytes a second", rate)
		if rate > 200 {
			w.Error("want at most 200")
		}
	})
}

func TestStatelessCostDoesNotGrowWithTheirNumber(t *testing.T) {
	var rates [][]float64
	for _, count := range []int{3, 100} {
		simulate(t, func(w world) {
			holders, stateless := w.form(3), make([]*node, count)
			for i := range stateless {
				stateless[i] = w.start(10+i, Config{Stateless: true, Join: []string{ip(0)}})
			}
			rates = append(rates, idleRate(holders, stateless))
		})
	}
	for i, who := range []string{"a holder", "a stateless member"} {
		few, many := rates[0][i], rates[1][i]
		t.Logf("%s causes %.0f bytes a second among 3, and %.0f among 100", who, few, many)
		if many > 1.25*few {
			t.Errorf("%s costs more among 100", who)
		}
	}
}
