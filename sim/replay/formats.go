package replay

import "strings"

// This file describes the formats that are recognised without --log-format. All
// name their fields by the variables of field.go. $_ is a field that is not read.

// textFormats are tried in order. The commonest comes first.
var textFormats = []*Format{
	// The common and combined formats of nginx and Apache, which Traefik and
	// ingress-nginx extend.
	builtIn(template{
		text:     `$first_column $second_column $remote_user [$time_local] "$request" `,
		optional: `$_"$http_referer"$_"$http_user_agent"$_"$unnamed"`,
		escapes:  backslashes,
	}),
	// Envoy's default, and Istio's.
	builtIn(template{
		text:    `[$time_iso8601] "$request" $_ "$http_x_forwarded_for" "$http_user_agent" "$http_x_request_id" "$host" "$_"`,
		escapes: noEscapes, whole: true,
	}),
	builtIn(template{
		text: `[$time_iso8601] "$request" $_ "$_" $_ "$http_x_forwarded_for" "$http_user_agent" "$http_x_request_id" "$host" "$_" ` +
			`$_ $_ $_ $remote_addr:$remote_port $_`,
		escapes: noEscapes,
	}),
	// HAProxy's "option httplog" and "option httpslog".
	builtIn(template{text: `$remote_addr:$remote_port [$time_local] $captures "$request"`, escapes: hashes}),
	// AWS's Application Load Balancer.
	builtIn(template{text: `$_ $time_iso8601 $_ $remote_addr:$remote_port $_ "$request" "$http_user_agent"`, escapes: backslashes}),
}

// A jsonFormat describes a log with one JSON object to a line.
type jsonFormat struct {
	// The first two keys tell the format. A line may lack any other. Of neighbours with
	// one role, the first that it has counts.
	keys []jsonKey
	// header returns the path to a request's header.
	header func(name string) []string
}

type jsonKey struct {
	path []string
	role role
}

func key(r role, path ...string) jsonKey { return jsonKey{path, r} }

var jsonFormats = []jsonFormat{
	{ // Caddy
		keys: []jsonKey{
			key(target, "request", "uri"), key(method, "request", "method"), key(host, "request", "host"), key(instant, "ts"),
			key(peer, "request", "remote_ip"), key(peer, "request", "remote_addr"), // its name in older releases
			key(vouchedClient, "request", "client_ip"),
		},
		header: func(name string) []string { return []string{"request", "headers", name} },
	},
	{ // Traefik. Its ClientHost is X-Forwarded-For if it trusts the peer, and else the peer.
		keys: []jsonKey{
			key(target, "RequestPath"), key(method, "RequestMethod"), key(host, "RequestHost"),
			key(instant, "StartUTC"), key(instant, "StartLocal"), key(instant, "time"),
			key(peer, "ClientAddr"), key(forwarded, "ClientHost"),
		},
		header: func(name string) []string { return []string{"request_" + name} },
	},
	{ // Envoy Gateway
		keys: []jsonKey{
			key(target, "x-envoy-origin-path"), key(method, "method"), key(host, ":authority"),
			key(instant, "start_time"), key(peer, "downstream_remote_address"),
		},
		header: func(name string) []string { return []string{strings.ToLower(name)} },
	},
	{ // Istio
		keys: []jsonKey{
			key(target, "path"), key(instant, "start_time"), key(method, "method"), key(host, "authority"),
			key(peer, "downstream_remote_address"),
		},
		header: func(name string) []string { return []string{strings.ReplaceAll(strings.ToLower(name), "-", "_")} },
	},
}
