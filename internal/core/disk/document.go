package disk

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"time"
)

// The files of a folder, besides the segments of its log.
const (
	lockName     = "lock"
	manifestName = "manifest"
	noteName     = "note"
	reserveName  = "reserve"
	snapshotName = "snapshot" // format version 1
)

// manifest says whose a folder is, and which segments make up its log.
type manifest struct {
	Cluster    string    `json:"cluster"`
	NodeID     uint64    `json:"node_id"`
	Partitions int       `json:"partitions"`
	Segments   []segment `json:"segments"`
	// Usage says that the log may have keys.
	Usage bool `json:"usage"`
	// Converting says that the log is an unfinished copy of the snapshot, for as
	// long as that is there.
	Converting bool `json:"converting"`
	// Live is what the last compaction found.
	Live measure `json:"live"`
}

func readManifest(disk FS, folder string) (m manifest, err error) {
	data, err := readDocument(disk, filepath.Join(folder, manifestName))
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	return m, err
}

// readDocument reads a file of one block.
func readDocument(disk FS, path string) ([]byte, error) {
	file, err := disk.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := readStart(file, documentMagic, format); err != nil {
		return nil, err
	}
	_, data, err := (&blockReader{r: file}).next()
	if err != nil {
		return nil, err
	}
	return data, nil
}

// writeDocument replaces a file of one block durably, or leaves the old one whole.
func writeDocument(disk FS, path string, data []byte) error {
	// One fixed name, so that crashes cannot fill the disk with partial files.
	partial := path + ".partial"
	file, err := disk.Edit(partial)
	if err != nil {
		return err
	}
	encoded, _ := appendBlock(appendStart(nil, documentMagic), place{offset: startSize}, header{flags: flagWhole}, data)
	if _, err = file.WriteAt(encoded, 0); err == nil {
		err = truncate(file, int64(len(encoded)))
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := disk.Rename(partial, path); err != nil {
		return err
	}
	return disk.SyncDir(filepath.Dir(path))
}

// truncate sets a file's size, and makes the file durable.
func truncate(file File, size int64) error {
	if err := file.Truncate(size); err != nil {
		return err
	}
	return file.Sync()
}

// asideName is a name under which a file is kept, and never read again.
func asideName(name, why string) string {
	return name + "." + why + "-" + time.Now().UTC().Format("20060102T150405.000000000")
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
