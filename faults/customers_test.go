//go:build linux

package faults

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/client"
)

const customerPolicy = `
  billed:
    limits: [{name: total, algorithm: fixed_window, limit: 1, per: 3650d, notify: [50%, 100%]}]
    tiers: {pro: {total: {limit: 8}}}
`

const (
	topUp     = 4
	allowance = 8 + topUp
)

// customers are the soak's paying keys. One after another, each is assigned a
// plan, granted a top-up, and spends all of both.
type customers struct {
	*soak
	served atomic.Int64 // the keys below this number have spent all

	mu     sync.Mutex
	posted map[threshold]string // the id of each event
}

type threshold struct {
	Key     string
	Percent int
}

// serve sends each request that has an id twice, as if its answer were lost.
func (c *customers) serve() {
	ctx, key := c.t.Context(), strconv.FormatInt(c.served.Load(), 10)
	c.insist("assigning "+key, func() error {
		return c.client.Assign(ctx, client.Assignment{Policy: "billed", Key: key, Tier: "pro"})
	})
	for range 2 {
		c.answered("granting to "+key, func() (client.Result, error) {
			return c.client.Grant(ctx, client.Request{Policy: "billed", Key: key, Amount: topUp, ID: "top-up"})
		})
	}
	for try := range 2 * (allowance + 1) {
		n := try / 2
		res := c.answered("checking "+key, func() (client.Result, error) { return c.checkAnyhow(key, strconv.Itoa(n)) })
		if res.Allowed != (n < allowance) || res.Used != int64(min(n+1, allowance)) {
			c.t.Errorf("customer %s, check %d of %d: %+v", key, n+1, allowance, res)
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	c.served.Add(1)
}

// checkAnyhow uses any protocol, and any process whether or not it is up.
func (c *customers) checkAnyhow(key, id string) (res client.Result, err error) {
	p := c.stateless
	if i := rand.IntN(len(c.all) + 1); i < len(c.all) {
		p = c.all[i]
	}
	switch rand.IntN(3) {
	case 0:
		return c.client.Check(c.t.Context(), client.Request{Policy: "billed", Key: key, ID: id})
	case 1:
		return c.redis(p.RESP, fmt.Sprintf("WEIR.CHECK billed %s ID %s", key, id))
	}
	status, body, err := p.Post("/v1/check", fmt.Sprintf(`{"policy":"billed","key":%q,"id":%q}`, key, id))
	if err != nil || status != http.StatusOK && status != http.StatusTooManyRequests {
		return res, fmt.Errorf("status %d, %s, error %w", status, body, err)
	}
	var a struct {
		answer
		Used int64
	}
	err = json.Unmarshal(body, &a)
	return client.Result{Allowed: a.Allowed, Degraded: a.Degraded, Used: a.Used}, err
}

// redis has a connection for each command, so that one that is not freed shows.
func (c *customers) redis(address, command string) (res client.Result, err error) {
	deadline := time.Now().Add(10 * time.Second)
	conn, err := tls.DialWithDialer(&net.Dialer{Deadline: deadline}, "tcp", address, c.tls)
	if err != nil {
		return res, err
	}
	defer conn.Close()
	if _, err := fmt.Fprintf(conn, "%s\r\nQUIT\r\n", command); err != nil {
		return res, err
	}
	_ = conn.SetDeadline(deadline) // a connection that refuses it fails the read too
	reply, err := io.ReadAll(conn)
	if err != nil {
		return res, err
	}
	var allowed, other int
	if _, err := fmt.Sscanf(string(reply), "*%d\n:%d\n:%d\n:%d\n:%d\n:%d\n:%d\n", &other, &allowed, &other, &other, &other, &other, &res.Used); err != nil {
		return res, fmt.Errorf("the reply %q: %w", reply, err)
	}
	res.Allowed, res.Degraded = allowed == 1, strings.Contains(string(reply), "degraded")
	return res, nil
}

// export requires of an export that ends without an error that it has each
// served customer once, with its plan, its grant and what it was told.
func (c *customers) export() error {
	served, rows := c.served.Load(), make(map[string][]client.Usage)
	for row, err := range c.client.Usage(c.t.Context(), "billed", client.Current) {
		if err != nil {
			return err
		}
		rows[row.Key] = append(rows[row.Key], row)
	}
	for n := range served {
		if r := rows[strconv.FormatInt(n, 10)]; len(r) != 1 || r[0].Tier != "pro" || r[0].Limit != allowance || r[0].Used != allowance {
			c.t.Errorf("the export has customer %d as %+v; want %d used of as many", n, r, allowance)
		}
	}
	c.count("complete exports")
	return nil
}

// ServeHTTP is the webhook. It refuses some events, which must then come again.
func (c *customers) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var event struct{ Data threshold }
	if json.NewDecoder(r.Body).Decode(&event) != nil || rand.IntN(20) == 0 {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	id := r.Header.Get("Webhook-Id")
	if earlier, ok := c.posted[event.Data]; ok && earlier != id {
		c.t.Errorf("%+v came as %s and as %s", event.Data, earlier, id)
	}
	c.posted[event.Data] = id
}

func (c *customers) audit() {
	c.insist("the last export", c.export)
	c.insist("waiting for events", func() (missing error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		for n := range c.served.Load() {
			for _, percent := range []int{50, 100} {
				if c.posted[threshold{strconv.FormatInt(n, 10), percent}] == "" {
					missing = errors.Join(missing, fmt.Errorf("none of customer %d at %d%%", n, percent))
				}
			}
		}
		return missing
	})
	if c.t.Logf("%d customers, each with a plan, a grant, %d ids and two events", c.served.Load(), allowance); c.served.Load() == 0 {
		c.t.Error("no customer was served")
	}
}
