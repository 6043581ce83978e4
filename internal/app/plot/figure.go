// Package plot draws line and bar charts as SVG that stands alone: no script,
// no outside font, and a background of its own, so it reads on a dark page too.
package plot

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"unicode/utf8"
)

// Color is one of a palette that stays distinct under color blindness.
type Color uint8

// The colors. Gray is for what the others are seen against.
const (
	Blue Color = iota
	Orange
	Green
	Purple
	Red
	Gray
)

func (c Color) hex() string {
	return [...]string{"#0072b2", "#e08e00", "#009e73", "#a8509a", "#d1421a", "#b4bcc6"}[c]
}

// Figure is a grid of panels under a title.
type Figure struct {
	Title, Subtitle string
	Legend          []Entry
	// Columns is the number of panels in a row. Zero means 1.
	Columns int
	Panels  []Panel
}

// Entry is one item of a legend.
type Entry struct {
	Label string
	Color Color
}

// Panel is a Lines or a Bars.
type Panel interface {
	height() float64
	draw(c *canvas, b box)
}

// The layout, in pixels.
const (
	figureWidth = 960
	margin      = 24
	gutter      = 18
	// glyphWidth is a generous mean width of a character, as a share of the font's size.
	glyphWidth = 0.62
)

type box struct{ left, top, width, height float64 }

// SVG draws the figure. All of its strings are shown as text, whatever they hold.
func (f Figure) SVG() []byte {
	var body canvas
	top := f.drawHeading(&body)
	columns := max(f.Columns, 1)
	width := float64(figureWidth-2*margin-gutter*(columns-1)) / float64(columns)
	for first := 0; first < len(f.Panels); first += columns {
		tallest := 0.0
		for i, p := range f.Panels[first:min(first+columns, len(f.Panels))] {
			p.draw(&body, box{margin + share(width+gutter, float64(i), 1), top, width, p.height()})
			tallest = max(tallest, p.height())
		}
		top += tallest + gutter
	}
	var c canvas
	fmt.Fprintf(&c, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%.0f" viewBox="0 0 %[1]d %.0[2]f" role="img" `+
		`font-family="system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif">`+"\n<title>", figureWidth, top)
	c.escape(f.Title)
	fmt.Fprintf(&c, "</title>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n%s</svg>\n", body.Bytes())
	return c.Bytes()
}

// drawHeading returns where the panels start.
func (f Figure) drawHeading(c *canvas) (bottom float64) {
	bottom = margin + 14
	c.text(margin, bottom, titleFont, "start", titleFont.fit(f.Title, figureWidth-2*margin))
	if f.Subtitle != "" {
		bottom += 22
		c.text(margin, bottom, plainFont, "start", plainFont.fit(f.Subtitle, figureWidth-2*margin))
	}
	if len(f.Legend) > 0 {
		bottom += 24
	}
	left := float64(margin)
	for _, e := range f.Legend {
		c.rect(box{left, bottom - 10, 11, 11}, e.Color)
		c.text(left+16, bottom, plainFont, "start", e.Label)
		left += 16 + plainFont.width(e.Label) + 8
	}
	return bottom + 20
}

// share returns length * part / whole. Ending on a division keeps a compiler
// from fusing it with a sum, so that every machine writes the same file.
func share(length, part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return float64(length * part / whole)
}

type font struct {
	size   float64
	weight int
	fill   string
}

var (
	titleFont   = font{19, 600, "#1c2430"}
	headingFont = font{13, 600, "#1c2430"}
	plainFont   = font{13, 400, "#48525f"}
	smallFont   = font{11, 400, "#5d6875"}
)

func (f font) width(s string) float64 {
	return share(f.size*glyphWidth, float64(utf8.RuneCountInString(s)), 1)
}

// fit shortens s to about that width.
func (f font) fit(s string, width float64) string {
	if f.width(s) <= width {
		return s
	}
	return string([]rune(s)[:max(int(width/(f.size*glyphWidth))-1, 0)]) + "…"
}

type canvas struct{ bytes.Buffer }

func (c *canvas) escape(s string) {
	_ = xml.EscapeText(c, []byte(s)) // a buffer takes all
}

func (c *canvas) text(x, y float64, f font, anchor, s string) {
	if s == "" {
		return
	}
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" font-size="%g" font-weight="%d" fill="%s" text-anchor="%s">`, x, y, f.size, f.weight, f.fill, anchor)
	c.escape(s)
	c.WriteString("</text>\n")
}

func (c *canvas) rect(b box, color Color) {
	fmt.Fprintf(c, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" rx="2" fill="%s"/>`+"\n", b.left, b.top, b.width, b.height, color.hex())
}

// heading writes a panel's title and note, and returns the room below them.
func (c *canvas) heading(b box, title, note string) box {
	c.text(b.left, b.top+12, headingFont, "start", headingFont.fit(title, b.width))
	c.text(b.left, b.top+28, smallFont, "start", smallFont.fit(note, b.width))
	return box{b.left, b.top + headingHeight, b.width, b.height - headingHeight}
}

const headingHeight = 42
