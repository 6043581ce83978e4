package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
)

// A metric is a kind of figure. Times are in seconds.
type metric string

const (
	rate        metric = "checks a second"
	mean        metric = "mean latency"
	p50         metric = "p50"
	p99         metric = "p99"
	p999        metric = "p99.9"
	allocations metric = "allocations a check"
	heap        metric = "heap bytes a key"
	resident    metric = "resident bytes a key"
	duration    metric = "time"
	serverCPU   metric = "server CPU a check"
	callerCPU   metric = "caller CPU a check"
	askedGrowth metric = "resident growth of the node asked"
	otherGrowth metric = "resident growth of another node"
	commandPeak metric = "resident peak of the command"
)

func (m metric) format(v float64) string {
	switch m {
	case rate, heap, resident:
		return humanize.Comma(int64(math.Round(threeDigits(v))))
	case askedGrowth, otherGrowth, commandPeak:
		return humanize.IBytes(uint64(v))
	case allocations:
		return fmt.Sprintf("%.3f", v)
	}
	return humanize.SIWithDigits(threeDigits(v)*(1+1e-9), 2, "s") // it cuts digits off, and does not round
}

func threeDigits(v float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64) // what it wrote, it reads
	return rounded
}

// A target bounds a contestant's figure, or its ratio to a rival's. A rate must
// reach the bound, and any other figure must stay within it.
type target struct {
	of     string
	metric metric
	// rival is empty for a bound on the figure itself.
	rival string
	// bound is zero for a comparison that only informs.
	bound float64
}

func (t target) met(value float64) bool {
	if t.metric == rate {
		return value >= t.bound
	}
	return value <= t.bound
}

func (t target) subject() string {
	if t.rival == "" {
		return t.of
	}
	return t.of + " / " + t.rival
}

func (t target) format(value float64) string {
	if t.rival == "" {
		return t.metric.format(value)
	}
	return fmt.Sprintf("%gx", threeDigits(value))
}

func (t target) goal() string {
	if t.metric == rate {
		return "≥ " + t.format(t.bound)
	}
	return "≤ " + t.format(t.bound)
}

// values returns what the target bounds, for each round, in rising order. A ratio
// is taken within a round, where the machine was most alike for both.
func (o outcome) values(t target) []float64 {
	values := make([]float64, len(o.rounds))
	for i, round := range o.rounds {
		if values[i] = round[t.of][t.metric]; t.rival != "" {
			values[i] /= round[t.rival][t.metric]
		}
	}
	slices.Sort(values)
	return values
}

func (o outcome) median(t target) float64 {
	values := o.values(t)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// figure returns a contestant's median as text, or nothing if it has no such figure.
func (o outcome) figure(name string, m metric) string {
	if _, ok := o.rounds[0][name][m]; !ok {
		return ""
	}
	return m.format(o.median(target{of: name, metric: m}))
}
