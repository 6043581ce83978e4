package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/app/admin"
	"github.com/weir/weir/internal/app/plot"
	"github.com/weir/weir/internal/front/route"
)

// The most that a plot shows.
const plottedPolicies, plottedKeys = 8, 6

// SVG plots the policies that deny most: each one's requests and denials over
// time, beside its most limited keys.
func (r *Report) SVG() []byte {
	policies := slices.DeleteFunc(slices.Clone(r.Policies), func(p PolicyReport) bool { return p.Requests == 0 })
	slices.SortStableFunc(policies, func(a, b PolicyReport) int { return cmp.Compare(b.Denied, a.Denied) })
	f := plot.Figure{
		Title: r.headline(), Subtitle: "Replayed " + r.span(), Columns: 2,
		Legend: []plot.Entry{{Label: "requests per " + r.interval(), Color: plot.Gray}, {Label: "denied", Color: plot.Red}},
	}
	if len(policies) > plottedPolicies {
		f.Subtitle += fmt.Sprintf(" These are the %d of %d policies that deny most.", plottedPolicies, len(policies))
		policies = policies[:plottedPolicies]
	}
	for _, p := range policies {
		f.Panels = append(f.Panels, r.overTime(p.title(), p.Series), p.mostLimited())
	}
	if len(policies) == 0 {
		f.Columns, f.Panels = 1, []plot.Panel{r.overTime("No check applied to any request", r.Series)}
	}
	return f.SVG()
}

func (r *Report) interval() string {
	for _, unit := range []struct {
		seconds int64
		name    string
	}{{86400, "d"}, {3600, "h"}, {60, "min"}} {
		if r.IntervalSeconds%unit.seconds == 0 {
			return fmt.Sprintf("%d %s", r.IntervalSeconds/unit.seconds, unit.name)
		}
	}
	return fmt.Sprintf("%d s", r.IntervalSeconds)
}

func (r *Report) overTime(title string, s Series) plot.Lines {
	requests, denied := plot.Series{Color: plot.Gray, Steps: true}, plot.Series{Color: plot.Red, Steps: true}
	for _, i := range s.OverTime {
		requests.Values, denied.Values = append(requests.Values, float64(i.Requests)), append(denied.Values, float64(i.Denied))
	}
	return plot.Lines{
		Title: title, Note: fmt.Sprintf("%s of %s denied (%s)", humanize.Comma(s.Denied), humanize.Comma(s.Requests), s.share()),
		Series: []plot.Series{requests, denied}, Ticks: r.ticks(),
	}
}

// ticks marks up to six round times.
func (r *Report) ticks() (ticks []plot.Tick) {
	start, length := r.OverTime[0].Start.UnixNano(), int64(len(r.OverTime))*r.IntervalSeconds*int64(time.Second)
	round := newTimeline(start)
	for length > 6*round.step {
		round.widen()
	}
	layout := "15:04"
	switch step := time.Duration(round.step); {
	case step < time.Minute:
		layout = time.TimeOnly
	case step >= 24*time.Hour:
		layout = time.DateOnly
	case step >= 12*time.Hour:
		layout = "Jan 2 15h"
	}
	for at := round.start; at < start+length; at += round.step {
		if at >= start {
			ticks = append(ticks, plot.Tick{At: float64(at-start) / float64(length), Label: time.Unix(0, at).UTC().Format(layout)})
		}
	}
	return ticks
}

func (p *PolicyReport) mostLimited() plot.Bars {
	if p.Denied == 0 {
		return plot.Bars{Title: "No key is limited"}
	}
	bars := plot.Bars{Title: "Most limited keys", Note: "Denials of each. Keys limited: " + p.keys()}
	for _, k := range p.Top[:min(len(p.Top), plottedKeys)] {
		label := admin.Visible(k.Key)
		if strings.HasPrefix(label, route.DigestPrefix) {
			label = label[:len(route.DigestPrefix)+12] + "…"
		}
		bars.Bars = append(bars.Bars, plot.Bar{Label: label, Value: float64(k.Denied), Text: humanize.Comma(k.Denied), Color: plot.Red})
	}
	return bars
}
