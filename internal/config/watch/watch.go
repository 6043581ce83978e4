// Package watch tells when configuration files have changed.
package watch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// quiet is how long files must stay as they are before a change is
	// reported, so that a file is not read while it is being written.
	quiet = 100 * time.Millisecond
	// recheck finds the changes that no event announces: on network file
	// systems, in a file that is mounted alone, behind a link in another
	// directory, or in a directory that was itself replaced.
	recheck = 2 * time.Second
)

// Files starts to watch paths, and returns. Until ctx ends it calls changed,
// from one goroutine, whenever a file is written, replaced, removed or created,
// or a link on the way to it is swapped. A directory stands for the files in it
// and below it, except hidden ones.
//
// Call it before reading the files, so that no change falls in between. A path
// need not exist.
//
// It always watches. Where the system cannot announce changes, as when inotify
// has no instance left, it only polls, and returns the reason.
func Files(ctx context.Context, paths []string, changed func()) (whyPolling error) {
	events, err := subscribe(paths)
	w := &watcher{paths: slices.Clone(paths), changed: changed}
	w.reported = w.look()
	w.seen = w.reported
	go w.run(ctx, events)
	return err
}

func subscribe(paths []string) (*fsnotify.Watcher, error) {
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("cannot watch files: %w", err)
	}
	// A watch on a file is lost when another takes its name, so directories are watched.
	for _, path := range paths {
		dir := path
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			dir = filepath.Dir(path)
		}
		if err := events.Add(dir); err != nil {
			events.Close()
			return nil, fmt.Errorf("cannot watch %s: %w", path, err)
		}
	}
	return events, nil
}

type watcher struct {
	paths   []string
	changed func()
	// reported is how the files stood at the last call, seen at the last look.
	reported, seen []file
	// written says that a file was written since the last call. Its size and
	// time may not show it, since a file system's clock is coarse.
	written bool
}

func (w *watcher) note(event fsnotify.Event) {
	named := func(f file) bool { return filepath.Clean(f.path) == filepath.Clean(event.Name) }
	if event.Has(fsnotify.Write) && slices.ContainsFunc(w.reported, named) {
		w.written = true
	}
}

// run takes an event as a reason to look. Whatever an editor or the
// kubelet did, what counts is whether a path now leads to other contents.
func (w *watcher) run(ctx context.Context, subscription *fsnotify.Watcher) {
	var events <-chan fsnotify.Event // nil, and so silent, without a subscription
	var lost <-chan error
	if subscription != nil {
		defer subscription.Close()
		events, lost = subscription.Events, subscription.Errors
	}
	timer, soon := time.NewTimer(recheck), false
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-events:
			w.note(event)
		case <-lost:
		case <-timer.C:
			if soon = false; w.settle() {
				timer.Reset(recheck)
				continue
			}
		}
		// A busy neighbour, such as a log, must not put the look off for ever.
		if !soon {
			soon = true
			timer.Reset(quiet)
		}
	}
}

// settle looks at the files, and returns whether they are as at the last look.
// If they are, and that is news, it reports it.
func (w *watcher) settle() bool {
	before := w.seen
	if w.seen = w.look(); !slices.EqualFunc(before, w.seen, same) {
		return false
	}
	if w.written || !slices.EqualFunc(w.reported, w.seen, same) {
		w.reported, w.written = w.seen, false
		w.changed()
	}
	return true
}

type file struct {
	path string
	info os.FileInfo
}

func same(a, b file) bool {
	return a.path == b.path && os.SameFile(a.info, b.info) && a.info.Size() == b.info.Size() &&
		a.info.ModTime().Equal(b.info.ModTime()) && a.info.Mode() == b.info.Mode()
}

func (w *watcher) look() []file {
	var files []file
	for _, path := range w.paths {
		files = appendFiles(files, path, nil)
	}
	return files
}

// appendFiles follows links, but not back into a directory that it is within.
// What cannot be reached is left out, and so shows as a change.
func appendFiles(files []file, path string, within []os.FileInfo) []file {
	info, err := os.Stat(path)
	if err != nil || slices.ContainsFunc(within, func(dir os.FileInfo) bool { return os.SameFile(dir, info) }) {
		return files
	}
	if !info.IsDir() {
		return append(files, file{path, info})
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			files = appendFiles(files, filepath.Join(path, entry.Name()), append(within, info))
		}
	}
	return files
}
