// Package faults tests Weir's guarantees on real processes. Its tests hold
// answers to a time limit, so they need the machine to themselves, and run only
// when asked:
//
//	go test ./faults -faults
//	go test ./faults -faults -full -run 'TestUsage|TestDisk' -v
//	go test ./faults -soak 30m -timeout 45m -run TestSoak -v
//
// TestSplit needs Linux, root, iproute2 and nftables.
package faults
