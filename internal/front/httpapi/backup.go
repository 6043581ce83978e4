package httpapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"

	"github.com/weir/weir/internal/core/disk"
	"github.com/weir/weir/ring"
)

// routeBackup mounts backup and restore. Both move a backup file with a part of
// the state, so that each request is short, small, and fails with a reason.
func (s *Server) routeBackup() {
	s.Handle("GET /v1/backup", Admin, handler(s.backup))
	turn := make(chan struct{}, 1) // one body in memory at a time
	s.Handle("POST /v1/restore", Admin, handler(func(w http.ResponseWriter, r *http.Request) error {
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
			return s.restore(w, r)
		case <-r.Context().Done():
			return r.Context().Err()
		}
	}))
}

func (s *Server) backup(w http.ResponseWriter, r *http.Request) error {
	text := r.URL.Query().Get("partition")
	partition, err := strconv.Atoi(text)
	if err != nil || partition < 0 || partition >= ring.Partitions {
		return invalidf("partition: %.32q will not do; give 0 to %d, or run weir backup to save them all", text, ring.Partitions-1)
	}
	data, err := s.node.Export(r.Context(), partition)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Cache-Control", "no-store")
	file := disk.NewBackupWriter(w, ring.Partitions)
	if file.Write(partition, data) == nil {
		_ = file.Close() // A client that has gone cannot be told.
	}
	return nil
}

// restored is the answer to a restore.
type restored struct {
	Partitions int `json:"partitions"`
}

func (s *Server) restore(w http.ResponseWriter, r *http.Request) error {
	most := max(16<<20, s.config.Memory/2)
	file, err := io.ReadAll(http.MaxBytesReader(w, r.Body, most))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return problemf(http.StatusRequestEntityTooLarge, "body: is over %d MiB, and nothing was changed; weir restore sends a file in parts", most>>20)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return errTooSlow
	}
	if err == nil {
		err = disk.ReadBackup(bytes.NewReader(file), ring.Partitions, func(int, []byte) error { return nil })
	}
	if err != nil {
		return invalidf("body: is not a whole backup (%v), and nothing was changed", err)
	}
	var done restored
	err = disk.ReadBackup(bytes.NewReader(file), ring.Partitions, func(partition int, data []byte) error {
		if err := s.node.Import(r.Context(), partition, data); err != nil {
			return fmt.Errorf("partition %d: %w", partition, err)
		}
		done.Partitions++
		return nil
	})
	if err != nil {
		return err
	}
	return report(w, done)
}
