//go:build unix

package doctest

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
)

const root = "../../.."

func TestMain(m *testing.M) { proctest.Main(m) }

type page struct {
	path   string
	prose  string // all but the blocks
	blocks []block
}

type block struct{ language, text string }

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func read(t *testing.T, path string) page {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	p := page{path: path, prose: fenced.ReplaceAllString(string(data), "")}
	for _, m := range fenced.FindAllStringSubmatch(string(data), -1) {
		p.blocks = append(p.blocks, block{m[1], m[2]})
	}
	return p
}

// eachPage calls check, which returns how many things it checked. None on any
// page means that its pattern no longer fits the docs.
func eachPage(t *testing.T, check func(page) int) {
	t.Parallel()
	paths, _ := filepath.Glob(root + "/docs/*.md") // the pattern is valid
	checked := 0
	for _, path := range append(paths, root+"/README.md", root+"/CHANGELOG.md") {
		checked += check(read(t, path))
	}
	if checked == 0 {
		t.Error("found nothing to check")
	}
	t.Logf("checked %d", checked)
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

var (
	relativeLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation  = regexp.MustCompile(`[^\w -]`)
)

// anchors are those that GitHub gives the headings.
func (p page) anchors() (all []string) {
	for _, m := range heading.FindAllStringSubmatch(p.prose, -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return all
}

func TestLinks(t *testing.T) {
	eachPage(t, func(p page) int {
		links := relativeLink.FindAllStringSubmatch(p.prose, -1)
		for _, m := range links {
			target, anchor := p.path, m[2]
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(p.path), m[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", p.path, err)
			} else if anchor != "" && !slices.Contains(read(t, target).anchors(), anchor) {
				t.Errorf("%s: %s has no heading #%s", p.path, target, anchor)
			}
		}
		return len(links)
	})
}
