package replay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/app/admin"
)

// Text returns the report as tables for people.
func (r *Report) Text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n%s\n", r.headline(), r.span())
	table(&b, "", r.policyRows())
	for _, p := range r.Policies {
		if len(p.Top) > 0 {
			table(&b, "Most limited by "+admin.Visible(p.Name)+"\n", keyRows(p.Top))
		}
	}
	table(&b, "Over time\n", r.timeRows())
	if r.Unreadable.Count > 0 {
		fmt.Fprintf(&b, "\nUnreadable lines: %s\n", humanize.Comma(r.Unreadable.Count))
		for _, line := range r.Unreadable.First {
			fmt.Fprintf(&b, "  %s\n", line)
		}
		if more := r.Unreadable.Count - int64(len(r.Unreadable.First)); more > 0 {
			fmt.Fprintf(&b, "  and %s more\n", humanize.Comma(more))
		}
	}
	if r.Skipped > 0 {
		fmt.Fprintf(&b, "\nLines that are not requests: %s\n", humanize.Comma(r.Skipped))
	}
	if len(r.Notes) > 0 {
		fmt.Fprintf(&b, "\nNotes\n  - %s\n", strings.Join(r.Notes, "\n  - "))
	}
	return b.String()
}

func (r *Report) headline() string {
	return fmt.Sprintf("%s of %s requests (%s) would have been denied", humanize.Comma(r.Denied), humanize.Comma(r.Requests), r.share())
}

func (r *Report) span() string {
	return fmt.Sprintf("from %s to %s UTC.", r.From.Format(time.DateTime), r.To.Format(time.DateTime))
}

func (c Counts) share() string {
	switch {
	case c.Denied == 0:
		return "0%"
	case 1000*c.Denied < c.Requests:
		return "<0.1%"
	}
	return fmt.Sprintf("%.1f%%", 100*float64(c.Denied)/float64(c.Requests))
}

func (c Counts) cells() string {
	return humanize.Comma(c.Requests) + "\t" + humanize.Comma(c.Denied) + "\t" + c.share()
}

func table(b *strings.Builder, title string, rows []string) {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(w, row)
	}
	w.Flush()
	b.WriteString("\n" + title)
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintf(b, "  %s\n", strings.TrimRight(line, " \n"))
	}
}

func (p *PolicyReport) title() string {
	if p.Shadow {
		return admin.Visible(p.Name) + " (shadow)"
	}
	return admin.Visible(p.Name)
}

func (p *PolicyReport) keys() string {
	if p.Approximate {
		return "over " + humanize.Comma(int64(p.LimitedKeys))
	}
	return humanize.Comma(int64(p.LimitedKeys))
}

func (r *Report) policyRows() []string {
	rows := []string{"POLICY\tREQUESTS\tDENIED\tSHARE\tKEYS LIMITED\tBY LIMIT"}
	for _, p := range r.Policies {
		var limits []string
		for _, name := range slices.Sorted(maps.Keys(p.ByLimit)) {
			limits = append(limits, admin.Visible(name)+" "+humanize.Comma(p.ByLimit[name]))
		}
		rows = append(rows, p.title()+"\t"+p.cells()+"\t"+p.keys()+"\t"+strings.Join(limits, "; "))
	}
	return rows
}

func keyRows(keys []LimitedKey) []string {
	rows := []string{"DENIED\tFIRST\tLAST\tLIMIT\tKEY"}
	for _, k := range keys {
		limit := admin.Visible(k.Limit)
		if k.Tier != "" {
			limit += " (" + admin.Visible(k.Tier) + ")"
		}
		rows = append(rows, strings.Join([]string{humanize.Comma(k.Denied), k.First.Format(time.DateTime), k.Last.Format(time.DateTime), limit, admin.Visible(k.Key)}, "\t"))
	}
	return rows
}

func (r *Report) timeRows() []string {
	const maxRows, barWidth = 24, 30
	coarse := newTimeline(r.From.UnixNano())
	for coarse.step < r.IntervalSeconds*int64(time.Second) || r.To.UnixNano()-coarse.start >= maxRows*coarse.step {
		coarse.widen()
	}
	for _, i := range r.OverTime {
		coarse.at(i.Start.UnixNano()).add(i.Counts)
	}
	intervals := coarse.series(r.To.UnixNano()).OverTime
	most := max(slices.MaxFunc(intervals, func(a, b Interval) int { return cmp.Compare(a.Denied, b.Denied) }).Denied, 1)
	rows := []string{"FROM\tREQUESTS\tDENIED\tSHARE\t"}
	for _, i := range intervals {
		rows = append(rows, i.Start.Format(time.DateTime)+"\t"+i.cells()+"\t"+strings.Repeat("#", int((barWidth*i.Denied+most-1)/most)))
	}
	return rows
}
