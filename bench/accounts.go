package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir"
)

const exportedKeys = 2 * manyKeys

var (
	tiered  = policyFile(limit("token_bucket", wideLimit, widePeriod), fmt.Sprintf("tiers: {pro: {default: {limit: %d}}}", 2*wideLimit))
	monthly = policyFile(fmt.Sprintf("limits: [{calendar: month, limit: %d}]", wideLimit))
)

func accountRows() []row {
	million, three := plain.withKeys(manyKeys), servers{nodes: 3, policies: tiered}
	return []row{
		{
			name: "assign", title: "weir assign loads 1,000,000 rows into 3 nodes", slow: true,
			contestants: []contestant{{weirName, timeAssign(three)}},
			targets:     []target{{weirName, duration, "", 30}},
		},
		{
			name: "assigned", title: "Go client, 3 nodes, 1,000,000 keys", slow: true,
			contestants: []contestant{{"assigned", million.on(three.assignedChecks)}, {"plain", million.on(threeServers.checks)}},
			targets:     []target{{"assigned", rate, "plain", 0.8}},
		},
		{
			name: "ids", title: "Go client, 3 nodes",
			contestants: []contestant{{"with ids", plain.on(threeServers.checksWithIDs)}, {"plain", plain.on(threeServers.checks)}},
			targets:     []target{{"with ids", rate, "plain", 0.5}},
		},
		{
			name: "export", title: "weir usage exports 2,000,000 keys from 3 nodes, 5,000 checks a second", slow: true,
			contestants: []contestant{{weirName, timeExport}},
			targets:     []target{{weirName, p99, "", 0.020}, {weirName, duration, "", 0}},
		},
	}
}

// operate runs one of Weir's commands against the cluster.
func (c *cluster) operate(out io.Writer, args ...string) error {
	path, err := c.stage.weirBinary()
	if err != nil {
		return err
	}
	var problem strings.Builder
	cmd := exec.CommandContext(c.stage.ctx, path, append(args, "--policy", policyName, "--server", c.members[0].http)...)
	if cmd.Stdout, cmd.Stderr = out, &problem; cmd.Run() != nil {
		return fmt.Errorf("weir %s failed: %s", args[0], &problem)
	}
	return nil
}

// assignAll gives each of a million keys the tier pro, and returns how long that took.
func (c *cluster) assignAll() (time.Duration, error) {
	var rows strings.Builder
	rows.WriteString("key,tier\n")
	for i := range manyKeys {
		rows.WriteString(plain.keys.key(i) + ",pro\n")
	}
	path, err := c.stage.write("assignments.csv", rows.String())
	if err != nil {
		return 0, err
	}
	start := time.Now()
	err = c.operate(io.Discard, "assign", "--from", path)
	return time.Since(start), err
}

func timeAssign(v servers) measurement {
	return func(s *stage) (figures, error) {
		c, err := v.start(s)
		if err != nil {
			return nil, err
		}
		took, err := c.assignAll()
		return figures{duration: took.Seconds()}, err
	}
}

func (v servers) assignedChecks(s *stage) (dialer, error) {
	c, err := v.start(s)
	if err != nil {
		return nil, err
	}
	if _, err := c.assignAll(); err != nil {
		return nil, err
	}
	limiter, err := c.client()
	return everyCaller(func(keys *cursor) error {
		res, err := limiter.Check(background, weir.Request{Policy: policyName, Key: keys.next()})
		if err == nil && res.Limit != 2*wideLimit {
			return fmt.Errorf("wrong reply: a limit of %d", res.Limit)
		}
		return cmp.Or(err, expect(true, &res))
	}), err
}

func (v servers) checksWithIDs(s *stage) (dialer, error) {
	c, err := v.start(s)
	if err != nil {
		return nil, err
	}
	limiter, err := c.client()
	var last atomic.Int64
	return everyCaller(func(keys *cursor) error {
		res, err := limiter.Check(background, weir.Request{Policy: policyName, Key: keys.next(), ID: strconv.FormatInt(last.Add(1), 10)})
		return cmp.Or(err, expect(true, &res))
	}), err
}

func timeExport(s *stage) (figures, error) {
	c, err := servers{nodes: 3, policies: monthly}.start(s)
	if err != nil {
		return nil, err
	}
	limiter, err := c.client()
	if err != nil {
		return nil, err
	}
	w := steady.withKeys(exportedKeys)
	if err := fill(s.ctx, batchesOn(limiter, 25, false), w.keys, exportedKeys); err != nil {
		return nil, err
	}
	l := w.load(checksOn(true, limiter))
	if err := l.warmUp(s.ctx, s.span/5); err != nil {
		return nil, err
	}
	return l.during(s.ctx, func() error {
		var lines lineCount
		if err := c.operate(&lines, "usage", "--csv"); err != nil || lines == 1+exportedKeys {
			return err
		}
		return fmt.Errorf("the export has %d lines", lines)
	})
}

type lineCount int

func (n *lineCount) Write(data []byte) (int, error) {
	*n += lineCount(bytes.Count(data, []byte("\n")))
	return len(data), nil
}
