package main

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"
)

const (
	weirName       = "Weir"
	redisName      = "Redis"
	gubernatorName = "Gubernator"
)

// The systems that several rows share.
var (
	alone        = embedded{nodes: 1, policies: wide}
	embeddedTrio = embedded{nodes: 3, policies: wide}
	oneServer    = servers{nodes: 1, policies: wide}
	threeServers = servers{nodes: 3, policies: wide}
	wideRedis    = redis{wideLimit, widePeriod}
)

// noAllocation leaves room for those of the node's background work, and the driver's.
const noAllocation = 0.01

// targetRows are what Weir sets out to meet.
func targetRows() []row { return append(checkRows(), accountRows(manyKeys)...) }

func checkRows() []row {
	lone, million := plain.withCallers(1), plain.withKeys(manyKeys)
	return append([]row{
		clientRow(1, 1), clientRow(8, 1.2), clientRow(64, 3), clientRow(512, 3),
		{
			name: "client-3", title: "Go client, 3 nodes",
			contestants: []contestant{
				{weirName, plain.on(threeServers.checks)},
				{redisName, plain.on(wideRedis.checks)},
				{gubernatorName, plain.on(gubernator{nodes: 3}.batches(1))},
			},
			targets: []target{{weirName, rate, redisName, 2}, {weirName, rate, gubernatorName, 20}},
		},
		{
			name: "embedded-3", title: "Embedded, 3 nodes",
			contestants: []contestant{
				{weirName, plain.on(embeddedTrio.checks)},
				{redisName, plain.on(wideRedis.checks)},
				{gubernatorName, plain.on(gubernator{nodes: 3}.embedded)},
				{"empty gRPC", plain.on(overGRPC(empty, unaryChecks))},
			},
			targets: []target{
				{weirName, rate, redisName, 2}, {weirName, p99, redisName, 1},
				{weirName, rate, gubernatorName, 10}, {weirName, rate, "empty gRPC", 5},
			},
		},
		{
			name: "one-caller", title: "Embedded, 3 nodes, one caller",
			contestants: []contestant{{weirName, lone.on(embeddedTrio.checks)}, {gubernatorName, lone.on(gubernator{nodes: 3}.embedded)}},
			targets:     []target{{weirName, mean, gubernatorName, 0.1}},
		},
		aloneRow(row{name: "alone-10k", title: "Embedded alone"}, plain),
		aloneRow(row{name: "alone-1m", title: "Embedded alone, 1,000,000 keys", long: true, slow: true}, million),
		algorithmsRow(row{name: "algos-10k", title: "Embedded alone"}, plain),
		algorithmsRow(row{name: "algos-1m", title: "Embedded alone, 1,000,000 keys", slow: true}, million),
		{
			name: "churn", title: "Embedded alone; 64 MiB holds about 400,000 keys",
			contestants: []contestant{
				{"new keys in 64 MiB", plain.withFreshKeys().on(embedded{nodes: 1, policies: wide, budget: 64 << 20}.churn)},
				{"400,000 keys", plain.withKeys(400_000).on(alone.checks)},
			},
			targets: []target{{"new keys in 64 MiB", rate, "400,000 keys", 0.4}},
		},
		strictRow(),
		{
			name: "hot-key", title: "Embedded, 3 nodes, one key",
			contestants: []contestant{
				{"allowed", oneKey.on(embedded{nodes: 3, policies: vast}.checks)},
				{"10,000 keys", plain.on(embeddedTrio.checks)},
				{"denied", oneKey.on(embedded{nodes: 3, policies: policyFile(limit("token_bucket", 1, widePeriod))}.denials)},
			},
			targets: []target{{"allowed", rate, "10,000 keys", 1}, {"denied", rate, "10,000 keys", 1}},
		},
		grpcRow(),
		httpRow(),
		{
			name: "batch", title: "Go client, 3 nodes, batches of 100",
			contestants: []contestant{
				{weirName, plain.on(threeServers.batches(100, false))},
				{redisName, plain.on(wideRedis.pipelines(100))},
				{gubernatorName, plain.on(gubernator{nodes: 3}.batches(100))},
			},
			targets: []target{{weirName, rate, redisName, 1.5}, {weirName, rate, gubernatorName, 15}},
		},
		{
			name: "memory", title: "Embedded alone, 1,000,000 keys, each in a process of its own", long: true, slow: true,
			contestants: []contestant{{weirName, memoryOf("weir")}, {gubernatorName, memoryOf("gubernator")}},
			targets: []target{
				{weirName, heap, "", 200}, {weirName, resident, "", 300},
				{weirName, heap, gubernatorName, 0.5}, {weirName, resident, gubernatorName, 0.5},
			},
		},
		{
			name: "hand-over", title: "A second server joins or leaves, 1,000,000 keys, 5,000 checks a second", slow: true,
			contestants: []contestant{{"join", handOver(1, (*cluster).grow)}, {"leave", handOver(2, (*cluster).shrink)}},
			targets: []target{
				{"join", duration, "", 5}, {"join", p99, "", 0.020},
				{"leave", duration, "", 5}, {"leave", p99, "", 0.020},
			},
		},
	}, languageRows()...)
}

// clientRow has the Go client on one node, which must reach so many times Redis's rate.
func clientRow(callers int, times float64) row {
	w, tail := plain.withCallers(callers), target{weirName, p99, redisName, 1}
	if callers == 1 {
		tail.bound = 0
	}
	return row{
		name: fmt.Sprint("callers-", callers), title: fmt.Sprint("Go client, 1 node, ", english.Plural(callers, "caller", "")),
		contestants: []contestant{{redisName, w.on(wideRedis.checks)}, {weirName, w.on(oneServer.checks)}, {"empty calls", w.on(oneServer.pings)}},
		targets:     []target{{weirName, rate, redisName, times}, tail, {weirName, rate, "empty calls", 0}},
	}
}

func strictRow() row {
	const waiting = redisName + " with WAIT"
	fresh, rival := plain.withFreshKeys(), redis{strictLimit, strictPeriod}
	return row{
		name: "strict", title: "Go client, 3 nodes, 5 per 15 minutes, strict, a new key for each check",
		contestants: []contestant{
			{weirName, fresh.on(servers{nodes: 3, policies: strict}.checks)},
			{waiting, fresh.on(rival.replicated)},
			{redisName, fresh.on(rival.checks)},
		},
		targets: []target{{weirName, rate, waiting, 2}, {weirName, rate, redisName, 0}},
	}
}

func aloneRow(r row, w workload) row {
	r.contestants = []contestant{{weirName, w.on(alone.checks)}, {"go-limiter", w.on(goLimiter)}}
	r.targets = []target{{weirName, rate, "go-limiter", 1}, {weirName, allocations, "", noAllocation}}
	return r
}

func algorithmsRow(r row, w workload) row {
	add := func(algorithm string, per time.Duration) {
		node := embedded{nodes: 1, policies: policyFile(limit(algorithm, wideLimit, per))}
		r.contestants = append(r.contestants, contestant{algorithm, w.on(node.checks)})
	}
	add("token_bucket", widePeriod)
	add("fixed_window", widePeriod)
	add("sliding_window", widePeriod)
	// A log keeps each admission, so its period holds it to some tens of entries a key.
	add("sliding_log", time.Duration(w.keys.count)*10*time.Microsecond)
	for _, c := range r.contestants[1:] {
		r.targets = append(r.targets, target{c.name, rate, "token_bucket", 1 / 1.5})
	}
	return r
}

func grpcRow() row {
	return row{
		name: "grpc", title: "Unary gRPC, 1 node",
		contestants: []contestant{
			{"empty check", plain.on(overGRPC(empty, unaryChecks))},
			{"check", plain.on(overGRPC(oneServer.first, unaryChecks))},
			{gubernatorName, plain.on(gubernator{nodes: 1}.batches(1))},
			{"Envoy's call", plain.on(overGRPC(servers{nodes: 1, policies: wide, envoy: true}.first, envoyChecks))},
			{"empty Envoy's call", plain.on(overGRPC(empty, envoyChecks))},
		},
		targets: []target{
			{"check", rate, "empty check", 0.85}, {"check", rate, gubernatorName, 2},
			{"Envoy's call", rate, "empty Envoy's call", 0.85}, {"Envoy's call", rate, gubernatorName, 2},
		},
	}
}

func httpRow() row {
	return row{
		name: "http", title: "HTTP, 1 node",
		contestants: []contestant{
			{"check", plain.on(overHTTP(oneServer.first, httpCheck))},
			{"empty JSON", plain.on(overHTTP(empty, httpCheck))},
			{"forward-auth", plain.on(forwardAuthTo(false))},
			{gubernatorName, plain.on(overHTTP(gubernator{nodes: 1}.host, gubernatorHTTP))},
		},
		targets: []target{
			{"check", rate, "empty JSON", 1.3}, {"check", rate, gubernatorName, 3},
			{"forward-auth", rate, "empty JSON", 1.3}, {"forward-auth", rate, gubernatorName, 3},
		},
	}
}

func forwardAuthTo(manyRoutes bool) system {
	return overHTTP(servers{nodes: 1, policies: withRoutes(manyRoutes)}.first, forwardAuth())
}
