package wire

import (
	"fmt"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

// Assignments reads those of a call.
func Assignments(list []*weirv1.Assignment) []api.Assignment {
	assignments := make([]api.Assignment, len(list))
	for i, m := range list {
		a := &assignments[i]
		if a.Policy, a.Key, a.Tier = m.Policy, m.Key, m.Tier; len(m.Limits) > 0 {
			a.Limits = make(map[string]api.Numbers, len(m.Limits))
		}
		for name, n := range m.Limits {
			if a.Limits[name] = (api.Numbers{}); n != nil {
				a.Limits[name] = api.Numbers{Limit: n.Limit, Burst: n.Burst}
			}
		}
	}
	return assignments
}

func assignmentMessages(assignments []api.Assignment) []*weirv1.Assignment {
	list := make([]*weirv1.Assignment, len(assignments))
	for i, a := range assignments {
		if list[i] = (&weirv1.Assignment{Policy: a.Policy, Key: a.Key, Tier: a.Tier}); len(a.Limits) > 0 {
			list[i].Limits = make(map[string]*weirv1.Numbers, len(a.Limits))
		}
		for name, n := range a.Limits {
			list[i].Limits[name] = &weirv1.Numbers{Limit: n.Limit, Burst: n.Burst}
		}
	}
	return list
}

func assignMessage(assignments []api.Assignment, dryRun bool) *weirv1.AssignRequest {
	return &weirv1.AssignRequest{Assignments: assignmentMessages(assignments), DryRun: dryRun}
}

// readAssign counts before it reads, since empty entries grow fifty times when read.
func readAssign(data []byte) (_ []api.Assignment, dryRun bool, _ error) {
	const assignment, numbers = 1<<3 | delimited, 4<<3 | delimited
	count := 0
	for f := (fields{rest: data}); f.next(); {
		if f.tag == assignment {
			if count++; count > api.MaxBatch || countFields(f.bytes, numbers) > algo.MaxLimits {
				return nil, false, fmt.Errorf("%w: assignments: send at most %d at a time, with at most %d limits each", api.ErrInvalid, api.MaxBatch, algo.MaxLimits)
			}
		}
	}
	var m weirv1.AssignRequest
	if m.UnmarshalVT(data) != nil {
		return nil, false, fmt.Errorf("%w: %w", api.ErrInvalid, errMalformed)
	}
	return Assignments(m.Assignments), m.DryRun, nil
}

func countFields(data []byte, t tag) (count int) {
	for f := (fields{rest: data}); f.next(); {
		if f.tag == t {
			count++
		}
	}
	return count
}
