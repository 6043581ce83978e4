package store

import (
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/version"
)

const futureKind kind = 200

func TestRecordsOfAnUnknownKindAreCarried(t *testing.T) {
	id, a := recordID{futureKind, name{"p", "k"}}, newReplica(t)
	b := a.fork()
	a.tables[0].setRecord(id, record{a.stamp, a.in(time.Second), a.in(time.Hour), "later"})
	b.tables[0].setRecord(id, record{b.stamp, b.in(0), b.in(2 * time.Hour), "earlier"})
	b.merge(a)
	c := b.fork()
	if r, _ := c.tables[0].record(id); r.value != "later" || c.Protected() == 0 {
		t.Errorf("got %+v, and %d bytes are protected", r, c.Protected())
	}
	c.advance(time.Hour)
	if c.sweep(); c.Used() != 0 {
		t.Errorf("%d bytes are left after it has expired", c.Used())
	}
}

// The file has a table's records as the first release wrote them, and then a
// line for each definition.
func TestVersion1IsReadWhole(t *testing.T) {
	text, err := os.ReadFile("testdata/version1.hex")
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, line := range strings.Fields(string(text)) {
		data, err := hex.DecodeString(line)
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, string(data))
	}
	old := newReplica(t)
	old.advance(12 * time.Second)
	records := old.records(t, frame{[]byte(lines[0]), lines[1:], old.now})
	records.Stamp = old.stamp
	if err := old.tables[0].Load(records, old.now); err != nil {
		t.Fatal(err)
	}
	r := old.fork()
	r.merge(old)
	used := make(map[string]string)
	for key, limits := range r.usage() {
		for _, in := range limits {
			used[key] += fmt.Sprint(in.Used, ";")
		}
	}
	want := map[string]string{"token_bucket": "6;", "fixed_window": "9;", "sliding_log": "12;", "sliding_window": "15;", "changed": "7;4;"}
	overrides := map[string]Override{"blocked": {Until: r.in(time.Hour)}, "allowed": {Allow: true, Until: r.in(time.Hour)}}
	if !maps.Equal(used, want) || !maps.Equal(r.inForce(), overrides) {
		t.Errorf("got %v and %v", used, r.inForce())
	}
	if lift, _ := r.tables[0].record(recordID{overrideKind, name{"p", "lifted"}}); lift.expires != r.in(time.Hour) || lift.stamp != (version.Stamp{Line: 1, Seq: 1}) {
		t.Errorf("the lift is %+v", lift)
	}
	if r.do(algo.Check, single(algo.SlidingLog, 100, time.Hour), "sliding_log", 1).Remaining != 87 {
		t.Error("the log does not go on from where it was")
	}
}
