package request

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
)

// full sets every field.
var full = api.Request{
	Policy: "p", Key: "k", Cost: 2, Tier: "pro", Limits: []algo.Limit{{}}, StartsOn: 3,
	At: time.Unix(1_800_000_000, 0), Name: "rate", Detail: true, Peek: true, ID: "id", Amount: 4,
	Costs: map[string]int64{"tokens": 5}, Reserve: true, Ticket: "t", Wait: time.Second,
}

// A field that is added to api.Request and not here would escape validation.
func TestEveryOptionalFieldIsKnown(t *testing.T) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[api.Request]()) {
		if slices.Contains([]string{"Policy", "Key", "Detail"}, field.Name) {
			continue
		}
		var req api.Request
		reflect.ValueOf(&req).Elem().FieldByIndex(field.Index).Set(reflect.ValueOf(full).FieldByIndex(field.Index))
		if name := fieldNames[given(&req)]; strings.ReplaceAll(name, "_", "") != strings.ToLower(field.Name) {
			t.Errorf("%s is taken for %q; add it to full, given and fieldNames", field.Name, name)
		}
	}
}

func TestAFieldThatWouldBeIgnoredIsRefused(t *testing.T) {
	for op, want := range map[algo.Op]string{
		algo.Check:  "at: applies only to a refund",
		algo.Refund: "name: applies only to a reset",
	} {
		if err := Validate(op, &full); !errors.Is(err, api.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", op.Traits().Name, err, want)
		}
	}
}

func TestAGoProgramMayReuseARequest(t *testing.T) {
	for _, op := range []algo.Op{algo.Check, algo.Peek, algo.Charge, algo.Refund, algo.Reset} {
		req := full
		Trim(op, &req)
		if err := Validate(op, &req); err != nil || given(&req) != given(&full)&op.Traits().Takes {
			t.Errorf("%s: trimmed to %+v, with error %v", op.Traits().Name, req, err)
		}
	}
	reqs := []api.Request{full}
	if err := Validate(algo.Check, &TrimBatch(reqs)[0]); err != nil || !reflect.DeepEqual(reqs[0], full) {
		t.Errorf("a batch got %v, and the caller's check became %+v", err, reqs[0])
	}
}
