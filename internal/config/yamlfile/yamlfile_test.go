package yamlfile

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRefusals(t *testing.T) {
	bomb, chain := "a0: &a0 [x, x]\n", "a0: &a0 {x: 1}\n"
	for i := 1; i < 100; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
		chain += fmt.Sprintf("a%d: &a%[1]d {<<: *a%d}\n", i, i-1)
	}
	for _, c := range [][2]string{
		{bomb, "use fewer aliases"},
		{chain, "nested more than"},
		{"a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 300) + "]", "use fewer aliases"},
		{"a: &a {b: *a}", "f:1: this alias is inside its own anchor"},
		{"a: *b", "unknown anchor"},
		{strings.Repeat("[", 100_000), "depth"},
		{"[" + strings.Repeat("a,", maxEntries) + "]", "more than 1000000 entries"},
		{"\xff\xfe" + strings.Repeat("-\x00\n\x00", maxEntries+1), "more than 1000000 entries"},
		{strings.Repeat("-\u0085", maxEntries+1), "more than 1000000 entries"},
		{strings.Repeat("#", MaxBytes+1), "larger than 16 MiB"},
		{"a: 1\n---\nb: 2", "f:2: a second document"},
		{"a: caf\xe9\n", "save the file as UTF-8"},
		{"a: [1\nb: 2", "from line 1"},
		{"a:\n\tb: 1", "f:2: not valid YAML: this line is indented with a tab"},
		{"a:\n  b: 1\n  c:\u00a02\n  d: 3", "f:3: not valid YAML: this line has a no-break space"},
		{"```yaml\na: 1\n```", "Markdown"},
		{" \n---\n", "empty"},
	} {
		if _, err := Parse("f", []byte(c[0])); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.30q: got %v, want %q", c[0], err, c[1])
		}
	}
}

func TestLoadReadsNoMoreThanTheLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sparse")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, 1<<30); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(path); err == nil || !strings.Contains(err.Error(), "larger than 16 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestOwnEntriesWinOverMergedOnes(t *testing.T) {
	root, err := Parse("f", []byte("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}"))
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]int64{}
	for name, v := range root.Find("c").Entries() {
		got[name] = v.Int()
	}
	if want := map[string]int64{"x": 3, "y": 1, "z": 2}; !maps.Equal(got, want) || root.Err() != nil {
		t.Errorf("got %v, %v", got, root.Err())
	}
}

func TestTheFirstFaultIsKept(t *testing.T) {
	root, err := Parse("f", []byte("a:\n  - 1\n  - x\n  - y"))
	if err != nil {
		t.Fatal(err)
	}
	for _, item := range root.Fields("a")["a"].List() {
		item.Int()
	}
	if err := root.Err(); err == nil || !strings.HasPrefix(err.Error(), `f:3: a[1]: "x" is not`) {
		t.Errorf("got %v", err)
	}
}

func TestJSONEscapes(t *testing.T) {
	root, err := Parse("f", []byte(`["\ud83d\ude00 \\ud83d\\ude00 \u00e9"]`))
	if err != nil {
		t.Fatal(err)
	}
	if got := root.List()[0].Text(); got != `😀 \ud83d\ude00 é` {
		t.Errorf("got %s", got)
	}
}
