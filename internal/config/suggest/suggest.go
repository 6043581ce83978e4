// Package suggest helps someone who has misspelled a name.
package suggest

import (
	"fmt"
	"strings"
)

const (
	// maxListed bounds a message, and maxCompared the work that one bad
	// request can cause.
	maxListed   = 10
	maxCompared = 256
	maxBytes    = 64
)

// Remedy says what to write in place of given: the known name that is near it,
// or else the first few known names. There must be at least one.
func Remedy(given string, known []string) string {
	if name := nearest(given, known); name != "" {
		return fmt.Sprintf("did you mean %q?", name)
	}
	if len(known) > maxListed {
		return fmt.Sprintf("use %s or one of the %d others", strings.Join(known[:maxListed], ", "), len(known)-maxListed)
	}
	last := len(known) - 1
	if last == 0 {
		return "use " + known[0]
	}
	return "use " + strings.Join(known[:last], ", ") + " or " + known[last]
}

// Fold gives a keyword one spelling: Token-Bucket becomes token_bucket.
func Fold(word string) string {
	return separators.Replace(strings.ToLower(strings.TrimSpace(word)))
}

var separators = strings.NewReplacer("-", "_", " ", "_")

func nearest(given string, known []string) string {
	if len(given) > maxBytes {
		return ""
	}
	given = Fold(given)
	best, least := "", max(1, len(given)/3)+1
	for _, name := range known[:min(len(known), maxCompared)] {
		if gap := len(name) - len(given); gap >= least || -gap >= least {
			continue
		}
		if d := distance(given, Fold(name)); d < least {
			best, least = name, d
		}
	}
	return best
}

// distance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			replace := old[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
