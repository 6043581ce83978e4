package main

import (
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

var (
	tiered  = policyFile(limit("token_bucket", wideLimit, widePeriod), fmt.Sprintf("tiers: {pro: {default: {limit: %d}}}", 2*wideLimit))
	monthly = policyFile(fmt.Sprintf("limits: [{calendar: month, limit: %d}]", wideLimit))
)

// accountRows takes a number of keys only so that a test can run them briefly. The
// titles and the targets are for manyKeys.
func accountRows(keys int) []row {
	million, three := plain.withKeys(keys), servers{nodes: 3, policies: tiered}
	return []row{
		{
			name: "assign", title: "weir assign loads 1,000,000 rows into 3 nodes", slow: true,
			contestants: []contestant{{weirName, timeAssign(three, keys)}},
			targets:     []target{{weirName, duration, "", 30}},
		},
		{
			name: "assigned", title: "Go client, 3 nodes, 1,000,000 keys", slow: true,
			contestants: []contestant{{"assigned", million.on(three.assignedChecks(keys))}, {"plain", million.on(threeServers.checks)}},
			targets:     []target{{"assigned", rate, "plain", 0.8}},
		},
		{
			name: "ids", title: "Go client, 3 nodes",
			contestants: []contestant{{"with ids", plain.on(threeServers.checksWithIDs)}, {"plain", plain.on(threeServers.checks)}},
			targets:     []target{{"with ids", rate, "plain", 0.5}},
		},
		{
			name: "export", title: "weir usage exports 2,000,000 keys from 3 nodes, 5,000 checks a second", slow: true,
			contestants: []contestant{{weirName, timeExport(2 * keys)}},
			targets: []target{
				{weirName, p99, "", 0.020}, {weirName, duration, "", 0},
				{weirName, askedGrowth, "", 0}, {weirName, otherGrowth, "", 0}, {weirName, commandPeak, "", 0},
			},
		},
	}
}

// operate runs one of Weir's commands against the cluster. Started, if set, is told
// its process's id.
func (c *cluster) operate(out io.Writer, started func(pid int), args ...string) error {
	path, err := c.stage.weirBinary()
	if err != nil {
		return err
	}
	var problem strings.Builder
	cmd := exec.CommandContext(c.stage.ctx, path, append(args, "--policy", policyName, "--server", c.members[0].http)...)
	cmd.Stdout, cmd.Stderr = out, &problem
	if err := cmd.Start(); err != nil {
		return err
	}
	if started != nil {
		started(cmd.Process.Pid)
	}
	if cmd.Wait() != nil {
		return fmt.Errorf("weir %s failed: %s", args[0], &problem)
	}
	return nil
}

// assignAll gives each key the tier pro, and returns how long that took.
func (c *cluster) assignAll(keys int) (time.Duration, error) {
	var rows strings.Builder
	rows.WriteString("key,tier\n")
	for i := range keys {
		rows.WriteString(plain.keys.key(i) + ",pro\n")
	}
	path, err := c.stage.write("assignments.csv", rows.String())
	if err != nil {
		return 0, err
	}
	start := time.Now()
	err = c.operate(io.Discard, nil, "assign", "--from", path)
	return time.Since(start), err
}

func timeAssign(v servers, keys int) measurement {
	return func(s *stage) (figures, error) {
		c, err := v.start(s)
		if err != nil {
			return nil, err
		}
		took, err := c.assignAll(keys)
		return figures{duration: took.Seconds()}, err
	}
}

func (v servers) assignedChecks(count int) system {
	return func(s *stage) (dialer, error) {
		c, err := v.start(s)
		if err != nil {
			return nil, err
		}
		if _, err := c.assignAll(count); err != nil {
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
