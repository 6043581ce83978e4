package plot

// Bars is a panel of horizontal bars that start at zero.
type Bars struct {
	Title, Note string
	Bars        []Bar
}

// Bar has its Label at its left, and at its end its Text, or else its Value.
type Bar struct {
	Label, Text string
	Value       float64
	Color       Color
}

const barPitch = 24

func (p Bars) height() float64 { return float64(headingHeight + barPitch*len(p.Bars)) }

func (p Bars) draw(c *canvas, b box) {
	b = c.heading(b, p.Title, p.Note)
	var labels, texts, longest float64
	for _, bar := range p.Bars {
		labels, texts = max(labels, plainFont.width(bar.Label)), max(texts, plainFont.width(bar.text()))
		longest = max(longest, bar.Value)
	}
	const gap = 8
	labels, texts = min(labels, b.width/2), min(texts, b.width/3)
	left, room := b.left+labels+gap, b.width-labels-texts-2*gap
	for i, bar := range p.Bars {
		top, length := b.top+float64(i*barPitch), max(share(room, bar.Value, longest), 1)
		c.text(left-gap, top+13, plainFont, "end", plainFont.fit(bar.Label, labels))
		c.rect(box{left, top, length, barPitch - 7}, bar.Color)
		c.text(left+length+gap, top+13, plainFont, "start", plainFont.fit(bar.text(), texts))
	}
}

func (b Bar) text() string {
	if b.Text == "" {
		return short(b.Value)
	}
	return b.Text
}
