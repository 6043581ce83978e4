package watch

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// folder is a temporary directory whose operations fail the test.
type folder struct {
	*testing.T
	root string
}

func newFolder(t *testing.T) folder {
	t.Parallel()
	return folder{t, t.TempDir()}
}

func (f folder) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f folder) path(name string) string { return filepath.Join(f.root, name) }
func (f folder) rename(from, to string)  { f.must(os.Rename(f.path(from), f.path(to))) }
func (f folder) link(target, at string)  { f.must(os.Symlink(target, f.path(at))) }

func (f folder) write(name, text string) {
	f.must(os.MkdirAll(filepath.Dir(f.path(name)), 0o700))
	f.must(os.WriteFile(f.path(name), []byte(text), 0o600))
}

// watch watches one path, and returns a function that waits until a call of
// changed finds that text in the named file.
func (f folder) watch(watched, name string) func(want string) {
	texts := make(chan string, 100)
	f.must(Files(f.Context(), []string{f.path(watched)}, func() {
		data, _ := os.ReadFile(f.path(name))
		texts <- string(data)
	}))
	return func(want string) {
		f.Helper()
		for timeout := time.After(time.Minute); ; {
			select {
			case got := <-texts:
				if got == want {
					return
				}
			case <-timeout:
				f.Fatalf("no change to %q was reported", want)
			}
		}
	}
}

func TestWritesRenamesAndRemovals(t *testing.T) {
	f := newFolder(t)
	f.write("p", "1")
	await := f.watch("p", "p")
	f.write("p", "2")
	await("2")
	for _, text := range []string{"3", "4"} { // twice, since a naive watch survives one
		f.write("p.tmp", text)
		f.rename("p", "p~")
		f.rename("p.tmp", "p")
		await(text)
	}
	f.must(os.Remove(f.path("p")))
	await("")
	f.write("p", "5")
	await("5")
}

func TestConfigMapSwap(t *testing.T) {
	for _, watched := range []string{"p", "."} {
		t.Run(watched, func(t *testing.T) {
			f := newFolder(t)
			f.write("..0/p", "0")
			f.link("..0", "..data")
			f.link("..data/p", "p")
			await := f.watch(watched, "p")
			for _, text := range []string{"1", "2"} {
				f.write(".."+text+"/p", text)
				f.link(".."+text, "..data_tmp")
				f.rename("..data_tmp", "..data")
				await(text)
			}
		})
	}
}

func TestNewFileInADirectory(t *testing.T) {
	f := newFolder(t)
	f.link(".", "loop")
	await := f.watch(".", "sub/p")
	f.write("sub/p", "1")
	await("1")
}

func TestChangeThatNoEventAnnounces(t *testing.T) {
	f := newFolder(t)
	f.write("elsewhere/p", "1")
	f.link("elsewhere/p", "p")
	await := f.watch("p", "p")
	f.write("elsewhere/p", "22")
	await("22")
}

func TestOnlyASettledChangeIsReported(t *testing.T) {
	f := newFolder(t)
	calls := 0
	w := &watcher{paths: []string{f.path("p")}, changed: func() { calls++ }}
	for i, step := range []struct {
		name, text string
		calls      int
	}{{"p", "ha", 0}, {"p", "half", 0}, {"p", "half and half", 0}, {"neighbour", "1", 1}, {"neighbour", "22", 1}} {
		f.write(step.name, step.text)
		if w.settle(); calls != step.calls {
			t.Fatalf("after step %d there were %d calls, want %d", i, calls, step.calls)
		}
	}
}

func TestWhatCannotBeSubscribedToIsPolled(t *testing.T) {
	f := newFolder(t)
	changed := make(chan struct{}, 10)
	if Files(t.Context(), []string{f.path("later/p")}, func() { changed <- struct{}{} }) == nil {
		t.Error("no reason for polling")
	}
	f.write("later/p", "1")
	select {
	case <-changed:
	case <-time.After(30 * time.Second):
		t.Error("the change was not seen")
	}
}
