package policy

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/config/yamlfile"
)

// fault is a problem and the way to the value that has it. Policies are checked
// as Go values; where those came from a file, the way leads to the line.
type fault struct {
	way     []string
	problem string
	// private keeps the last step out of the message: it is a key, and may be
	// a credential.
	private bool
}

func faultf(format string, args ...any) *fault {
	return &fault{problem: fmt.Sprintf(format, args...)}
}

// in places the fault inside the value at the end of way.
func (f *fault) in(way ...string) *fault {
	f.way = slices.Concat(way, f.way)
	return f
}

func (f *fault) error() *Error {
	way := f.way
	if f.private {
		way = way[:len(way)-1]
	}
	err := &Error{Problem: f.problem}
	for _, name := range way {
		err.Field = yamlfile.Join(err.Field, name)
	}
	return err
}
