package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/weir/weir/internal/core/disk"
	"github.com/weir/weir/ring"
)

type restoreCommand struct {
	File string `arg:"" help:"A file that weir backup wrote."`
	format
	remote
}

func (restoreCommand) Help() string {
	return "The cluster may have any size and names. The file's usage is added to what the cluster has counted itself, " +
		"and restoring twice is the same as once.\n\n  weir restore usage.weir"
}

func (cmd *restoreCommand) Run(c *console) error {
	file, err := os.Open(cmd.File)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := disk.ReadBackup(file, ring.Partitions, func(int, []byte) error { return nil }); err != nil {
		return fmt.Errorf("%s is not a whole backup, and nothing was changed: %w", cmd.File, err)
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return fmt.Errorf("a backup is read twice, so it must be a file and not a pipe: %w", err)
	}
	sent := 0
	err = disk.ReadBackup(io.NewSectionReader(file, 0, size), ring.Partitions, func(partition int, data []byte) error {
		sent++
		return cmd.upload(partition, data)
	})
	if err != nil && sent > 1 {
		return fmt.Errorf("only a part was restored, and it is safe to run this again: %w", err)
	} else if err != nil {
		return err
	}
	return cmd.print(c, backupFile{cmd.File, size}, func(p *page) { p.linef("Restored the usage in %s.", cmd.File) })
}

func (cmd *restoreCommand) upload(partition int, data []byte) error {
	var part bytes.Buffer
	file := disk.NewBackupWriter(&part, ring.Partitions)
	if err := errors.Join(file.Write(partition, data), file.Close()); err != nil {
		return err
	}
	reply, err := cmd.send(context.Background(), http.MethodPost, "/v1/restore", part.Bytes(), jsonType)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, reply) // so that the connection is used again
	return errors.Join(err, reply.Close())
}
