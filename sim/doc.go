// Package sim tests Weir's guarantees. Its tests run real nodes, with gossip and
// gRPC, on a simulated network, disk and clock; subject them to faults from the
// scripts in testdata or from a seed; and check every answer against the promised
// bounds, in both directions.
//
// The checker knows the guarantees, and nothing of how the nodes keep them. To
// read it, begin with script_test.go, which lists a script's steps. Then:
//
//	episode_test.go    which promise holds under which faults
//	effect_test.go     which operations an answer may see, and which it must
//	quota_test.go      no usage is lost or invented, and no loss is silent
//	apart_test.go      at worst one limit for each node
//	pace_test.go       no time is minted
//	gate_test.go       overrides hold, and stay lifted
//	service_test.go    errors, waits, failure modes, and where degraded is forbidden
//	customers_test.go  eviction, and exact sums over many keys
//	mutation_test.go   broken nodes, to which the checker must object
//
// The long run is
//
//	go test ./sim -run TestSchedules -schedules 5000 -timeout 2h
//
// A seed repeats a schedule, which is the script of faults, and not a run. The
// order of goroutines is the Go scheduler's, and nodes draw their own ids, so each
// run of a schedule meets other races. To see a failure again, run its seed many
// times; -events shows more of the key's history:
//
//	go test ./sim -run TestSchedules -seed 123 -schedules 1 -count 100 -failfast -events 50
package sim
