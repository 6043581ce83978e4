//go:build unix

package connlimit

import (
	"math"
	"syscall"
)

// descriptorLimit returns the soft limit, which Go has raised as far as it can.
func descriptorLimit() uint64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxUint64
	}
	return uint64(limit.Cur) //nolint:unconvert // It is signed on FreeBSD.
}
