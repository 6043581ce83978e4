//go:build !linux || race

package socket

import "net"

// wrap changes nothing. Only Linux lets a program make system calls directly, and
// the race detector learns from package syscall that a write precedes its read.
func wrap(conn net.Conn, err error) (net.Conn, error) { return conn, err }
