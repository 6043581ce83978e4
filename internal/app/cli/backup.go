package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/core/disk"
	"github.com/weir/weir/ring"
)

const backupType = "application/octet-stream"

type backupCommand struct {
	File string `arg:"" help:"The file to write. An old one is replaced only by a whole backup."`
	format
	remote
}

func (backupCommand) Help() string {
	return "The cluster keeps serving meanwhile. The file has keys in it, so only you can read it. " +
		"It fails if any usage is out of reach or known to be lost.\n\n  weir backup usage.weir"
}

// backupFile is what backup and restore report.
type backupFile struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
}

func (cmd *backupCommand) Run(c *console) error {
	// An interrupt must not leave the partial file behind.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	size, err := replaceFile(cmd.File, func(w io.Writer) error { return cmd.download(ctx, w) })
	if err != nil {
		return fmt.Errorf("no backup was written: %w", err)
	}
	return cmd.print(c, backupFile{cmd.File, size}, func(p *page) {
		p.linef("Saved the cluster's usage to %s (%s).", cmd.File, humanize.IBytes(uint64(size)))
	})
}

func (cmd *backupCommand) download(ctx context.Context, w io.Writer) error {
	file := disk.NewBackupWriter(w, ring.Partitions)
	for partition := range ring.Partitions {
		body, err := cmd.send(ctx, http.MethodGet, fmt.Sprint("/v1/backup?partition=", partition), nil, backupType)
		if err != nil {
			return err
		}
		if err := errors.Join(disk.ReadBackup(body, ring.Partitions, file.Write), body.Close()); err != nil {
			return fmt.Errorf("partition %d: %w", partition, err)
		}
	}
	return file.Close()
}

// replaceFile writes a file whole and durably, or leaves the old one as it was.
func replaceFile(path string, write func(io.Writer) error) (size int64, err error) {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is a folder, a link or a device; name a file", path)
	}
	partial, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(partial.Name())
	if err = write(partial); err == nil {
		size, err = partial.Seek(0, io.SeekCurrent)
	}
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return 0, err
	}
	if err := os.Rename(partial.Name(), path); err != nil {
		return 0, err
	}
	return size, disk.SyncDir(filepath.Dir(path))
}
