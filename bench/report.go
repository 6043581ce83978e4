package main

import (
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/prometheus/procfs"

	"github.com/weir/weir/internal/app/plot"
)

func writeReport(w io.Writer, outcomes []outcome, o options) {
	fmt.Fprintf(w, "%s. Rounds: %d of %v. Figures are medians.\n\n", hardware(), o.rounds, o.span)
	writeHeader(w, "Row", "Of", "Figure", "Values", "Ratio (range)", "Target", "Result")
	for _, o := range outcomes {
		if o.err != nil {
			writeCells(w, o.name, "", "", "", "", "", "**failed**")
			continue
		}
		for _, t := range o.targets {
			writeCells(w, o.targetCells(t)...)
		}
	}
	fmt.Fprintln(w)
	writeHeader(w, "Row", "Workload", "Contestant", "Checks a second", "Server CPU a check", "Caller CPU a check", "p50", "p99")
	for _, o := range outcomes {
		title := o.title
		for _, c := range o.contestants {
			if o.err == nil && o.figure(c.name, rate) != "" {
				writeCells(w, o.name, title, c.name, o.figure(c.name, rate),
					o.figure(c.name, serverCPU), o.figure(c.name, callerCPU), o.figure(c.name, p50), o.figure(c.name, p99))
				title = ""
			}
		}
	}
}

func (o outcome) targetCells(t target) []string {
	values, ratio, goal, result := o.figure(t.of, t.metric), "", "", ""
	if t.rival != "" {
		values, ratio = values+" / "+o.figure(t.rival, t.metric), t.format(o.median(t))
		if all := o.values(t); len(all) > 1 {
			ratio += fmt.Sprintf(" (%g to %g)", threeDigits(all[0]), threeDigits(all[len(all)-1]))
		}
	}
	if t.bound > 0 {
		if goal, result = t.goal(), "**missed**"; t.met(o.median(t)) {
			result = "met"
		}
	}
	return []string{o.name, t.subject(), string(t.metric), values, ratio, goal, result}
}

func writeHeader(w io.Writer, names ...string) {
	writeCells(w, names...)
	fmt.Fprintln(w, strings.Repeat("|---", len(names))+"|")
}

func writeCells(w io.Writer, cells ...string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }

// hardware leaves out what the system does not tell.
func hardware() string {
	text := english.Plural(runtime.NumCPU(), "core", "")
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := fs.CPUInfo(); err == nil && len(cpus) > 0 && cpus[0].ModelName != "" {
			text += " of " + cpus[0].ModelName
		}
		if memory, err := fs.Meminfo(); err == nil && memory.MemTotalBytes != nil {
			text += ", " + humanize.IBytes(*memory.MemTotalBytes)
		}
	}
	return fmt.Sprintf("%s, %s/%s, %s", text, runtime.GOOS, runtime.GOARCH, runtime.Version())
}

// chart has a panel for each rival that a rate is compared with, since their
// ratios differ too much for one scale, and one for all else.
func chart(outcomes []outcome) []byte {
	panels := []plot.Bars{
		{Title: "Checks a second, as a multiple of " + redisName + "'s"},
		{Title: "Checks a second, as a multiple of " + gubernatorName + "'s"},
		{Title: "Checks a second, against other counterparts"},
		{Title: "Latency and memory", Note: "Shorter is better."},
	}
	for _, o := range outcomes {
		for _, t := range o.targets {
			if o.err == nil && t.rival != "" {
				p := &panels[panelOf(t)]
				p.Bars = append(p.Bars, o.bar(t))
			}
		}
	}
	figure := plot.Figure{Title: "Weir's ratios, each from one run", Subtitle: hardware(), Legend: []plot.Entry{
		{Label: "target met", Color: plot.Green}, {Label: "target missed", Color: plot.Red}, {Label: "no target", Color: plot.Blue},
	}}
	for _, p := range panels {
		if len(p.Bars) > 0 {
			figure.Panels = append(figure.Panels, p)
		}
	}
	return figure.SVG()
}

func panelOf(t target) int {
	switch {
	case t.metric != rate:
		return 3
	case strings.HasPrefix(t.rival, redisName):
		return 0
	case t.rival == gubernatorName:
		return 1
	}
	return 2
}

func (o outcome) bar(t target) plot.Bar {
	ratio := o.median(t)
	bar := plot.Bar{Label: o.name + ": " + t.subject(), Value: ratio, Text: t.format(ratio), Color: plot.Blue}
	if t.metric != rate {
		bar.Label += ", " + string(t.metric)
	}
	if t.bound > 0 {
		if bar.Text, bar.Color = bar.Text+" (target "+t.goal()+")", plot.Red; t.met(ratio) {
			bar.Color = plot.Green
		}
	}
	return bar
}
