package main

import "slices"

// wideRows are inputs that Weir was not tuned to, each against its plain counterpart.
func wideRows() []row {
	vastTrio := embedded{nodes: 3, policies: vast}
	return slices.Concat(workRows("alone", "Embedded alone", 1), workRows("3", "Embedded, 3 nodes", 3), []row{
		pair("skewed", "Embedded, 3 nodes",
			contestant{"Zipf 1.1", plain.withSkew().on(vastTrio.checks)}, contestant{"even", plain.on(vastTrio.checks)}),
		pair("long-keys", "Embedded, 3 nodes",
			contestant{"200 bytes", plain.withWidth(200).on(embeddedTrio.checks)}, contestant{"16 bytes", plain.on(embeddedTrio.checks)}),
		hugeRow("keys-10m", "Embedded alone", plain, rate),
		hugeRow("tail-10m", "Embedded alone, 20,000 checks a second while the collector runs", plain.withPace(20_000).withCollector(), p99, p999),
		pair("long-log", "Embedded, 3 nodes, charges to one key at its limit of 1,000,000",
			contestant{"sliding_log", oneKey.on(embedded{nodes: 3, policies: policyFile(limit("sliding_log", wideLimit, widePeriod))}.charges)},
			contestant{"token_bucket", oneKey.on(embeddedTrio.charges)}),
		pair("limits-16", "Embedded, 3 nodes",
			contestant{"16 limits", plain.on(embedded{nodes: 3, policies: withLimits(16)}.checks)}, contestant{"1 limit", plain.on(embeddedTrio.checks)}),
		pair("routes", "Forward-auth, 1 node",
			contestant{"1,000 routes", plain.on(forwardAuthTo(true))}, contestant{"1 route", plain.on(forwardAuthTo(false))}),
		pair("listed-keys", "Embedded alone, keys in the policy file",
			contestant{"100,000", plain.on(embedded{nodes: 1, policies: withListedKeys(100_000)}.checks)}, contestant{"none", plain.on(alone.checks)}),
		pair("atomic", "Go client, 3 nodes, batches of 10",
			contestant{"atomic", plain.on(threeServers.batches(10, true))}, contestant{"not atomic", plain.on(threeServers.batches(10, false))}),
		pair("middleware", "An empty net/http handler, in the driver's process",
			contestant{"limited", plain.on(application(true))}, contestant{"bare", plain.on(application(false))}),
		pair("secure", "Go client, 3 nodes",
			contestant{"secret, token and TLS", plain.on(servers{nodes: 3, policies: wide, secure: true}.checks)},
			contestant{"none", plain.on(threeServers.checks)}),
	})
}

func pair(name, title string, unusual, usual contestant) row {
	return row{
		name: name, title: title, contestants: []contestant{unusual, usual},
		targets: []target{{of: unusual.name, metric: rate, rival: usual.name}},
	}
}

func hugeRow(name, title string, w workload, metrics ...metric) row {
	const huge, usual = "10,000,000 keys", "1,000,000 keys"
	r := row{name: name, title: title, long: true, slow: true, contestants: []contestant{
		{huge, w.withKeys(10 * manyKeys).on(alone.checks)}, {usual, w.withKeys(manyKeys).on(alone.checks)},
	}}
	for _, m := range metrics {
		r.targets = append(r.targets, target{of: huge, metric: m, rival: usual})
	}
	return r
}
