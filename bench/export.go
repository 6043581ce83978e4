package main

import (
	"bytes"
	"fmt"
	"time"

	"github.com/prometheus/procfs"
)

// timeExport fills three servers, and exports their keys under a steady load.
func timeExport(keys int) measurement {
	return func(s *stage) (figures, error) {
		c, err := servers{nodes: 3, policies: monthly}.start(s)
		if err != nil {
			return nil, err
		}
		limiter, err := c.client()
		if err != nil {
			return nil, err
		}
		w := steady.withKeys(keys)
		if err := fill(s.ctx, batchesOn(limiter, 25, false), w.keys, keys); err != nil {
			return nil, err
		}
		l := w.load(checksOn(true, limiter))
		if err := l.warmUp(s.ctx, s.span/5); err != nil {
			return nil, err
		}

		// The first member makes the rows. The others only send it their partitions.
		asked, other := watchResident(c.members[0].cmd.Process.Pid), watchResident(c.members[1].cmd.Process.Pid)
		command := func() (_, _ float64) { return 0, 0 } // in case it does not start
		var lines lineCount
		f, err := l.during(s.ctx, func() error {
			return c.operate(&lines, func(pid int) { command = watchResident(pid) }, "usage", "--csv")
		})
		askedFirst, askedMost := asked()
		otherFirst, otherMost := other()
		_, commandMost := command()
		if err != nil {
			return nil, err
		}
		if int(lines) != 1+keys {
			return nil, fmt.Errorf("the export has %d lines", lines)
		}
		f[askedGrowth], f[otherGrowth], f[commandPeak] = askedMost-askedFirst, otherMost-otherFirst, commandMost
		return f, nil
	}
}

// watchResident samples a process's resident memory until stop is called. The kernel's
// own peak will not do: a server's is that of its filling, and a child's starts at its parent's.
func watchResident(pid int) (stop func() (first, most float64)) {
	sample := func() float64 {
		p, err := procfs.NewProc(pid)
		if err != nil {
			return 0 // it has ended
		}
		stat, _ := p.Stat() // likewise
		return float64(stat.ResidentMemory())
	}
	first, peak := sample(), make(chan float64)
	go func() {
		for most := first; ; {
			select {
			case <-time.After(20 * time.Millisecond):
				most = max(most, sample())
			case peak <- most:
				return
			}
		}
	}()
	return func() (_, _ float64) { return first, <-peak }
}

type lineCount int

func (n *lineCount) Write(data []byte) (int, error) {
	*n += lineCount(bytes.Count(data, []byte("\n")))
	return len(data), nil
}
