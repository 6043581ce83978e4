package httpapi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/core/disk"
	"github.com/weir/weir/ring"
)

// wholeBackup joins the partitions of a node in one file.
func (f *fixture) wholeBackup() string {
	var file strings.Builder
	w := disk.NewBackupWriter(&file, ring.Partitions)
	for partition := range ring.Partitions {
		r := f.call(fmt.Sprint("GET /v1/backup?partition=", partition), "")
		if err := disk.ReadBackup(strings.NewReader(r.text), ring.Partitions, w.Write); err != nil {
			f.t.Fatalf("%v: %d %q", err, r.status, r.text)
		}
	}
	if err := w.Close(); err != nil {
		f.t.Fatal(err)
	}
	return file.String()
}

func TestRestoreAppliesOnlyAWholeFile(t *testing.T) {
	from, to := start(t), start(t)
	from.expect("check", with(`"cost":2`), 200, 1)
	file := from.wholeBackup()

	var nonsense strings.Builder
	w := disk.NewBackupWriter(&nonsense, ring.Partitions)
	_, _ = w.Write(0, []byte("\xffnonsense")), w.Close()
	for body, want := range map[string]string{
		file[:len(file)-1]:            "400 body: is not a whole backup (it ends too soon)",
		file[:len(file)-1] + "\x00":   "400 body: is not a whole backup (a checksum",
		alice:                         "400 body: is not a whole backup (it is another kind of file)",
		nonsense.String():             "400 partition 0: ",
		strings.Repeat("x", 16<<20+1): "413 body: is over 16 MiB",
	} {
		if r := to.call("POST /v1/restore", body); !strings.HasPrefix(fmt.Sprint(r.status, " ", r.Detail), want) {
			t.Errorf("got %d %s; want %s", r.status, r.text, want)
		}
		to.expect("peek", alice, 200, 3)
	}
	for range 2 {
		if r := to.call("POST /v1/restore", file); r.text != `{"partitions":1024}`+"\n" {
			t.Errorf("%d %s", r.status, r.text)
		}
		to.expect("peek", alice, 200, 1)
	}
}

func TestBackupNeedsAPartition(t *testing.T) {
	f := start(t)
	for _, query := range []string{"", "?partition=-1", "?partition=1024", "?partition=one"} {
		if r := f.call("GET /v1/backup"+query, ""); r.status != 400 || !strings.Contains(r.Detail, "0 to 1023") {
			t.Errorf("%q: %d %s", query, r.status, r.text)
		}
	}
}
