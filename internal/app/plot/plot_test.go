package plot

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
)

// drawing is an SVG file as a parser sees it.
type drawing struct {
	Title string   `xml:"title"`
	Texts []string `xml:"text"`
	Rects []struct {
		Width string `xml:"width,attr"`
	} `xml:"rect"`
	Scripts []string `xml:"script"`
}

func parse(t *testing.T, f Figure) (d drawing) {
	t.Helper()
	svg := f.SVG()
	if err := xml.Unmarshal(svg, &d); err != nil || strings.Contains(string(svg), "NaN") || strings.Contains(string(svg), "%!") {
		t.Fatalf("%v in\n%s", err, svg)
	}
	return d
}

func TestTextStaysText(t *testing.T) {
	const given, shown = "</text><script>&\"\x1b\xff", "</text><script>&\"\uFFFD\uFFFD"
	d := parse(t, Figure{Title: given, Subtitle: given, Legend: []Entry{{Label: given}}, Panels: []Panel{
		Lines{Title: given, Note: given, Ticks: []Tick{{Label: given}}},
		Bars{Title: given, Note: given, Bars: []Bar{{Label: given, Text: given}}},
	}})
	texts := slices.DeleteFunc(d.Texts, func(s string) bool { return s != shown })
	if d.Title != shown || len(texts) != 10 || len(d.Scripts) > 0 {
		t.Errorf("got %+v", d)
	}
}

func TestAxisHasRoundSteps(t *testing.T) {
	for top, want := range map[float64]string{0: "0 1", 3: "0 1 2 3", 310: "0 100 200 300", 1700: "0 500 1k 1.5k", 9e6: "0 5M"} {
		d := parse(t, Figure{Panels: []Panel{Lines{Series: []Series{{Values: []float64{top}}}}}})
		if got := strings.Join(d.Texts, " "); got != want {
			t.Errorf("up to %v: got %q, want %q", top, got, want)
		}
	}
}

func TestBarsAreToScaleAndLongLabelsAreCut(t *testing.T) {
	d := parse(t, Figure{Panels: []Panel{Bars{Bars: []Bar{{Label: strings.Repeat("é", 500), Value: 4000}, {Label: "b", Value: 1000}}}}})
	if !strings.HasSuffix(d.Texts[0], "é…") || !slices.Equal(d.Texts[1:], []string{"4k", "b", "1k"}) {
		t.Errorf("got %q", d.Texts)
	}
	if d.Rects[1].Width != "423.9" || d.Rects[2].Width != "106.0" {
		t.Errorf("got %+v", d.Rects)
	}
}
