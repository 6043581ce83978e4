package compare

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/app/plot"
)

// Text returns the report as tables for people.
func (r *Report) Text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "One key, limited to %s, for %d periods.\n", r.bucket, periods)
	const row = "  %-14s  %8v  %12v  %7v  %11v\n"
	for _, t := range r.Traffic {
		fmt.Fprintf(&b, "\n%s: %s (%d requests)\n", t.Name, t.Description, t.Offered)
		fmt.Fprintf(&b, row, "ALGORITHM", "ADMITTED", "WORST WINDOW", "ERROR", "BYTES A KEY")
		for _, o := range t.Algorithms {
			fmt.Fprintf(&b, row, o.Algorithm, o.Admitted, o.WorstWindow, o.percent(), o.BytesPerKey)
		}
	}
	b.WriteString("\nWorst window: the most admitted in any rolling period.\nError: admitted, against the exact sliding log.\n")
	return b.String()
}

func (o Outcome) percent() string {
	if o.Error == 0 {
		return "0%"
	}
	return fmt.Sprintf("%+.1f%%", 100*o.Error)
}

// SVG plots the report: a row for each traffic, and a column for each algorithm.
func (r *Report) SVG() []byte {
	f := plot.Figure{
		Title:    fmt.Sprintf("Four algorithms at %s, on the same traffic", r.bucket),
		Subtitle: fmt.Sprintf("Requests offered and admitted in the last rolling period, over %d periods. The dashed line is the limit.", periods),
		Legend:   []plot.Entry{{Label: "offered", Color: plot.Gray}},
		Columns:  len(algorithms),
	}
	for i, a := range algorithms {
		f.Legend = append(f.Legend, plot.Entry{Label: a.String(), Color: plot.Color(i)})
	}
	var ticks []plot.Tick
	for period := 0; period <= periods; period += 2 {
		ticks = append(ticks, plot.Tick{At: float64(period) / periods, Label: strconv.Itoa(period)})
	}
	for _, t := range r.Traffic {
		for i, o := range t.Algorithms {
			f.Panels = append(f.Panels, plot.Lines{
				Title:  t.Name + " · " + o.Algorithm,
				Note:   fmt.Sprintf("%d of %d, worst %d", o.Admitted, t.Offered, o.WorstWindow),
				Height: 170, Ticks: ticks, Rule: float64(r.Limit), Top: 1.05 * slices.Max(t.rolling),
				Series: []plot.Series{{Color: plot.Gray, Values: t.rolling}, {Color: plot.Color(i), Values: o.rolling}},
			})
		}
	}
	return f.SVG()
}
