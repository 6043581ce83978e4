// Command bench measures Weir against its rivals, and says which targets it
// meets. It needs Linux, Go and redis-server 8.8. Run "go run . -h" in this folder.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"
)

const help = `Usage: go run . [flags]

Measures Weir and its rivals on loopback, and prints Markdown tables. Each round
starts one contestant at a time, warms it up, measures it and stops it. A figure
or a ratio is the median over the rounds. Unless a row says otherwise there are
64 callers and 10,000 keys, under limits that stay within their slack.

An error, a degraded answer or an unexpected verdict fails the row, and makes the
exit code 1. A missed target does not. HTTP load comes from a minimal client of
this command's own, which checks each reply's status and content.

Weir has replication, metrics and the disk on. An embedded node gets a budget of
4 GiB, so that nothing is evicted. Rows with many keys run five times as long as
-time, to take in compaction. The empty gRPC handler has Weir's codec and server
options. Needs redis-server 8.8 or later on the PATH, for INCREX.

Nothing is pinned to a core: callers and servers share them all. So each rate has
beside it the CPU time of a check, in all servers and in this command. That of an
embedded node is in the second.

`

type options struct {
	rounds  int
	span    time.Duration
	profile string
}

func main() {
	playRole()
	if err := command(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func command() error {
	var o options
	pattern := flag.String("run", "", "run the rows, wide or not, whose names match this `regexp`")
	wide := flag.Bool("wide", false, "run the unusual inputs, each against its plain counterpart, and not the targets")
	list := flag.Bool("list", false, "list the rows, and run nothing")
	svg := flag.String("svg", "", "write a bar chart of the ratios to this `file`")
	flag.IntVar(&o.rounds, "rounds", 3, "rounds of each row; the slowest rows have one round for every three")
	flag.DurationVar(&o.span, "time", time.Second, "how long a contestant is measured in a round")
	flag.StringVar(&o.profile, "profile", "", "write Weir's CPU profiles, of the driver and each server, to this `folder`;\nthe servers are then this program running Weir's command")
	flag.Usage = func() {
		fmt.Fprint(flag.CommandLine.Output(), help)
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() > 0 || o.rounds < 1 || o.span <= 0 {
		return errors.New("give only flags, with -rounds and -time above zero; -h lists them")
	}
	rows, err := pick(*pattern, *wide)
	if err != nil {
		return err
	}
	if *list {
		for _, r := range rows {
			fmt.Printf("%-14s %s\n", r.name, r.title)
		}
		return nil
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	outcomes, err := runRows(ctx, rows, o)
	if err != nil {
		return err
	}
	writeReport(os.Stdout, outcomes, o)
	if *svg != "" {
		if err := os.WriteFile(*svg, chart(outcomes), 0o644); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(outcomes, func(o outcome) bool { return o.err != nil }) {
		return errors.New("some rows failed")
	}
	return nil
}

func pick(pattern string, wide bool) ([]row, error) {
	match, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("-run: %w", err)
	}
	rows := targetRows()
	if wide {
		rows = wideRows()
	} else if pattern != "" {
		rows = append(rows, wideRows()...)
	}
	rows = slices.DeleteFunc(rows, func(r row) bool { return !match.MatchString(r.name) })
	if len(rows) == 0 {
		return nil, fmt.Errorf("no row matches %q; -list and -list -wide give their names", pattern)
	}
	return rows, nil
}
