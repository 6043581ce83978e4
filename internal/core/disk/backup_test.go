package disk_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/weir/weir/internal/core/disk"
)

// backup is format version 2, byte for byte. Backups outlive releases.
const backup = "WEIRBACK\x02O\u0707\x0f\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00 \x00\x00\x02d\xbf\xd0\x1b\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01\xd0\u04da\xe0\x05\x00\x00\x00\xe5\xe8\x9e\xe4\x00\x00\x00\x00\x1f\x00\x00\x01usage\xf3\" \xf8\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\b"

func readBackup(file []byte) (got []string, err error) {
	err = disk.ReadBackup(bytes.NewReader(file), partitions, func(partition int, data []byte) error {
		got = append(got, fmt.Sprint(partition, "=", string(data)))
		return nil
	})
	return got, err
}

func TestBackupFormat(t *testing.T) {
	var file bytes.Buffer
	w := disk.NewBackupWriter(&file, partitions)
	must(t, w.Write(0, nil))
	must(t, w.Write(31, []byte("usage")))
	if must(t, w.Close()); file.String() != backup {
		t.Errorf("wrote %+q", file.String())
	}
	got, err := readBackup([]byte(backup))
	if must(t, err); !slices.Equal(got, []string{"0=", "31=usage"}) {
		t.Errorf("read %q", got)
	}
}

func TestBadBackupsAreRefused(t *testing.T) {
	for at := range len(backup) {
		_, err := readBackup([]byte(backup[:at]))
		wantError(t, err, "ends too soon")
		flipped, cause := []byte(backup), "checksum"
		if flipped[at] ^= 1; at < 8 {
			cause = "another kind of file"
		} else if at == 8 {
			cause = "newer release"
		}
		_, err = readBackup(flipped)
		wantError(t, err, cause)
	}
	_, err := readBackup([]byte(backup + backup))
	wantError(t, err, "after its end")
	_, err = readBackup([]byte(backup[:29] + backup[49:])) // without a block
	wantError(t, err, "checksum")
	wantError(t, disk.ReadBackup(bytes.NewReader([]byte(backup)), 8, nil), "32 partitions, not 8")
}

func FuzzBackup(f *testing.F) {
	f.Add([]byte(backup))
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, err := readBackup(file); err == nil {
			_, err = readBackup(file[:len(file)-1])
			wantError(t, err, "ends too soon")
		}
	})
}
