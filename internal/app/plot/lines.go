package plot

import (
	"cmp"
	"fmt"
	"strconv"
)

// Lines is a panel of series over one axis. Its values start at zero.
type Lines struct {
	Title, Note string
	// Height is in pixels. Zero means 200.
	Height int
	// Series are drawn in order, so the last is on top.
	Series []Series
	Ticks  []Tick
	// Top makes the axis reach at least this value, so that panels can share a scale.
	Top float64
	// Rule, unless zero, is a value to mark with a dashed line.
	Rule float64
}

// Series is a line, shaded below, through values that are evenly spaced across the panel.
type Series struct {
	Color  Color
	Values []float64
	// Steps holds each value level over its share of the width, as for counts per interval.
	Steps bool
}

// Tick labels a place across the panel, from 0 at the left to 1 at the right.
type Tick struct {
	At    float64
	Label string
}

func (l Lines) height() float64 { return float64(cmp.Or(l.Height, 200)) }

func (l Lines) draw(c *canvas, b box) {
	const axisWidth, axisHeight = 32, 18
	b = c.heading(b, l.Title, l.Note)
	b = box{b.left + axisWidth, b.top, b.width - axisWidth, b.height - axisHeight}
	step, top := l.scale()
	y := func(value float64) float64 { return b.top + b.height - share(b.height, value, top) }
	level := func(value float64, style string) {
		fmt.Fprintf(c, `<path d="M%.1f %.1fh%.1f" %s/>`+"\n", b.left, y(value), b.width, style)
	}
	for value := 0.0; value <= top; value += step {
		level(value, `stroke="#e6e9ed"`)
		c.text(b.left-6, y(value)+4, smallFont, "end", short(value))
	}
	for _, s := range l.Series {
		s.draw(c, b, y)
	}
	if l.Rule != 0 {
		level(l.Rule, `stroke="#1c2430" stroke-dasharray="4 3"`)
	}
	level(0, `stroke="#8a94a0"`)
	for _, t := range l.Ticks {
		x, anchor := b.left+share(b.width, t.At, 1), "middle"
		if x+smallFont.width(t.Label)/2 > b.left+b.width+gutter/2 {
			anchor = "end"
		}
		fmt.Fprintf(c, `<path d="M%.1f %.1fv4" stroke="#8a94a0"/>`+"\n", x, y(0))
		c.text(x, y(0)+16, smallFont, anchor, t.Label)
	}
}

// scale returns a round step between grid lines, and the top of the axis.
func (l Lines) scale() (step, top float64) {
	top = max(l.Top, l.Rule, 1)
	for _, s := range l.Series {
		for _, value := range s.Values {
			top = max(top, value)
		}
	}
	for power := 1.0; ; power *= 10 {
		for _, digit := range []float64{1, 2, 5} {
			if step = digit * power; top <= 4*step {
				return step, top
			}
		}
	}
}

func (s Series) draw(c *canvas, b box, y func(float64) float64) {
	if len(s.Values) == 0 {
		return
	}
	n := float64(len(s.Values))
	path := fmt.Appendf(nil, "M%.1f %.1f", b.left, y(s.Values[0]))
	for i, value := range s.Values {
		switch {
		case i > 0 && i+1 < len(s.Values) && s.Values[i-1] == value && s.Values[i+1] == value:
		case s.Steps:
			path = fmt.Appendf(path, "V%.1fH%.1f", y(value), b.left+share(b.width, float64(i+1), n))
		default:
			path = fmt.Appendf(path, "L%.1f %.1f", b.left+share(b.width, float64(i), n-1), y(value))
		}
	}
	fmt.Fprintf(c, `<path d="%sV%.1fH%.1fZ" fill="%s" fill-opacity="0.25"/>`+"\n", path, y(0), b.left, s.Color.hex())
	fmt.Fprintf(c, `<path d="%s" fill="none" stroke="%s" stroke-width="1.5" stroke-linejoin="round"/>`+"\n", path, s.Color.hex())
}

// short writes 2500 as 2.5k.
func short(value float64) string {
	units := []string{"", "k", "M", "G", "T"}
	for value >= 1000 && len(units) > 1 {
		value, units = value/1000, units[1:]
	}
	return strconv.FormatFloat(value, 'g', 3, 64) + units[0]
}
