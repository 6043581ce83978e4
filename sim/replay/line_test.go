package replay

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

const (
	when     = "[01/Jan/2027:13:00:00 +0100]"
	caddyTop = `{"level":"info","ts":1798804800.25,"logger":"http.log.access.log0","msg":"handled request",`
	caddyGet = `"request":{"remote_ip":"192.0.2.1","method":"GET","host":"h","uri":"/"}`
	// caddyFront ends with the headers, and has in one of them what marks their end.
	caddyFront = caddyTop + `"request":{"remote_ip":"192.0.2.1","method":"GET","uri":"/","headers":{"X-Api-Key":["]},\"tls\":{"]}`
)

var readable = map[string]string{
	caddyFront + `,"tls":{"proto":"h2"}},"bytes_read":0}`: `12:00:00.25 192.0.2.1 GET  / map[X-Api-Key:[]},"tls":{]]`,
	caddyFront + `},"bytes_read":0}`:                      `12:00:00.25 192.0.2.1 GET  / map[X-Api-Key:[]},"tls":{]]`,

	caddyTop + `"request":{"remote_ip":"192.0.2.1","method":"GET","uri":"/,\"headers\":{\"","headers":{"Accept":["*"]}},"bytes_read":0}`: `12:00:00.25 192.0.2.1 GET  /,"headers":{" map[]`,
	caddyTop + `"request":{"remote_ip":"192.0.2.1","method":"GET","uri":"/","headers":{"X-Forwarded-For":["::1"]}},"bytes_read":0}`:      `12:00:00.25 192.0.2.1 GET  / map[X-Forwarded-For:[::1]]`,

	`192.0.2.1 - - ` + when + ` "GET /a?b HTTP/1.1" 200 5 "-" "curl/8"`:                         `12:00:00 192.0.2.1 GET  /a?b map[User-Agent:[curl/8]]`,
	`192.0.2.1 - bob ` + when + ` "POST /login HTTP/1.0" 200 -` + "\r\n":                        `12:00:00 192.0.2.1 POST  /login map[]`,
	"\x00\x00\uFEFF2001:db8::1 - - [2027-01-01T12:00:00+00:00] \"GET /\" 200 5":                 `12:00:00 2001:db8::1 GET  / map[]`,
	`192.0.2.1 - a [b] ` + when + ` "GET /\x22\xC3\xA9 HTTP/1.1" 200 0 "-" "\x22z\x22 \x5C"`:    `12:00:00 192.0.2.1 GET  /"é map[User-Agent:["z" \]]`,
	`shop:443 192.0.2.1 - "" ` + when + ` "GET /\"\xc3\xa9 HTTP/2.0" 200 0 "\"" "\"z\" \\"`:     `12:00:00 192.0.2.1 GET shop:443 /"é map[User-Agent:["z" \]]`,
	`unix: - - ` + when + ` "GET / HTTP/1.1" 200 5 "-" "-" "192.0.2.7, 192.0.2.8"`:              `12:00:00 127.0.0.1 GET  / map[X-Forwarded-For:[192.0.2.7, 192.0.2.8]]`,
	`192.0.2.1 - - ` + when + ` "GET http://shop/a b HTTP/1.1" 200 5 "-" "-" "0.003"`:           `12:00:00 192.0.2.1 GET shop http://shop/a b map[]`,
	`192.0.2.7, 10.0.0.1 - - ` + when + ` "GET / HTTP/1.1" 200 5`:                               `12:00:00 10.0.0.1 GET  / map[X-Forwarded-For:[192.0.2.7, 10.0.0.1]]`,
	caddyTop + caddyGet + `,"status":200}`:                                                      `12:00:00.25 192.0.2.1 GET h / map[]`,
	`{ ` + caddyGet + ` , "ts" : 1798804800250.0 }`:                                             `12:00:00.25 192.0.2.1 GET h / map[]`,
	`{"ts":1798804800250000000,` + caddyGet + `}`:                                               `12:00:00.25 192.0.2.1 GET h / map[]`,
	`{"ts":"2027-01-01T13:00:00.250+0100",` + caddyGet + `}`:                                    `12:00:00.25 192.0.2.1 GET h / map[]`,
	caddyTop + `"request":{"remote_addr":"[2001:db8::1]:99","method":"GET","uri":"/\u00e9\""}}`: `12:00:00.25 2001:db8::1 GET  /é" map[]`,
	caddyTop + `"request":{"remote_ip":"10.0.0.1","client_ip":"192.0.2.1","method":"GET","uri":"/","tls":{"a":["}"]},` +
		`"headers":{"Authorization":["REDACTED"],"Accept":["*"],"X-Api-Key":["a","b"]}}}`: `12:00:00.25 192.0.2.1 GET  / map[X-Api-Key:[a b]]`,
}

var unreadable = map[string]error{
	" \r\n":         errNoRequest,
	"hello":         errFormat,
	`{"a":1}`:       errUnknownJSON,
	`{"ts":1 "a"}`:  errJSON,
	`{"a" 1}`:       errJSON,
	`{"a":[{"b":1}`: errJSON,
	`192.0.2.1 - - ` + when + ` "\x16\x03 /" 400 0 "-" "-"`:                      errNoRequest,
	`192.0.2.1 - - ` + when + ` "-" 408 0 "-" "-"`:                               errNoRequest,
	`::1 - - ` + when + ` "OPTIONS * HTTP/1.0" 200 0`:                            errNoRequest,
	`192.0.2.1 - - ` + when + ` "GET /a`:                                         errCutOff,
	`192.0.2.1 - - ` + when + ` "GET /a192.0.2.2 - - ` + when + ` "GET /" 200 5`: errCutOff,
	"{}\r{}": errReturn,
	`host.example - - ` + when + ` "GET / HTTP/1.1" 200 5`:                  errClient,
	`192.0.2.1 - - [01/02/2027:13:00:00 +0100] "GET / HTTP/1.1" 200 5`:      errTime,
	`192.0.2.1 - - [01/Jan/9999:13:00:00 +0100] "GET / HTTP/1.1" 200 5`:     errTimeRange,
	`{"ts":"NaN",` + caddyGet + `}`:                                         errTimeRange,
	`{"ts":NaN,` + caddyGet + `}`:                                           errTimeRange,
	caddyTop + `"request":{"method":"GET","uri":"/"}}`:                      errNoClient,
	caddyTop + `"request":"GET /"}`:                                         errUnknownJSON,
	caddyTop + caddyGet + `,"sta`:                                           errCutOff,
	`{"ts":1798804800,"msg":"serving initial configuration"}`:               errNoRequest,
	`{"ts":1798804800,"logger":"http.log.error","msg":"",` + caddyGet + `}`: errNoRequest,
}

var testHeaders = []string{"Authorization", "User-Agent", "X-Api-Key"}

func testParser(own *Format) *parser {
	return newParser(own, testHeaders, netip.MustParsePrefix("10.0.0.0/8").Contains)
}

func describe(p *parser) string {
	r := &p.request
	return fmt.Sprintf("%s %v %s %s %s %v", time.Unix(0, p.at).UTC().Format("15:04:05.999999"), r.Peer, r.Method, r.Host, r.URI, r.Header)
}

// One parser reads them all, in a random order, so nothing may linger from a line.
func TestLines(t *testing.T) {
	p := testParser(nil)
	for line, want := range readable {
		if err := p.parse([]byte(line)); err != nil || describe(p) != want {
			t.Errorf("%s\n got %s, %v\nwant %s", line, describe(p), err, want)
		}
	}
	for line, want := range unreadable {
		if err := p.parse([]byte(line)); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", line, err, want)
		}
	}
}

func FuzzLine(f *testing.F) {
	for line := range readable {
		f.Add(line)
	}
	for line := range unreadable {
		f.Add(line)
	}
	for _, sample := range samples {
		f.Add(sample.line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		p := testParser(nil)
		if p.parse([]byte(line)) != nil {
			return
		}
		first := describe(p)
		if r := p.request; r.Method == "" || r.URI == "" || !r.Peer.IsValid() || p.at < earliest*1e9 {
			t.Errorf("accepted %s", first)
		}
		if err := p.parse([]byte(line)); err != nil || describe(p) != first {
			t.Errorf("%s, and then %s, %v", first, describe(p), err)
		}
	})
}

// What a visitor sends comes back as it was, however a server escapes it.
func FuzzEscapes(f *testing.F) {
	f.Add("a?b=c", `Mozilla "5" \`)
	f.Add(`\x22] "GET /é`, "\\\"}],\n\x00")
	f.Fuzz(func(t *testing.T, path, agent string) {
		nginx := func(text string) (escaped string) {
			for _, c := range []byte(text) {
				if c < ' ' || c > '~' || c == '"' || c == '\\' {
					escaped += fmt.Sprintf(`\x%02X`, c)
				} else {
					escaped += string(c)
				}
			}
			return escaped
		}
		apache := func(text string) string {
			return strings.NewReplacer(`\x22`, `\"`, `\x5C`, `\\`, `\x0A`, `\n`).Replace(nginx(text))
		}
		path, agent = "/"+path, "a"+agent
		const combined = `192.0.2.1 - %s ` + when + ` "GET %s HTTP/1.1" 200 5 "%[1]s" "%[1]s"`
		lines := []string{fmt.Sprintf(combined, nginx(agent), nginx(path)), fmt.Sprintf(combined, apache(agent), apache(path))}
		if utf8.ValidString(path + " " + agent) {
			uri, _ := json.Marshal(path)
			header, _ := json.Marshal(agent)
			lines = append(lines, caddyTop+fmt.Sprintf(`"request":{"remote_ip":"192.0.2.1","x":{%s:[%[1]s]},"method":"GET","uri":%s,"headers":{"User-Agent":[%[1]s]}}}`, header, uri))
		}
		p := testParser(nil)
		for _, line := range lines {
			if err := p.parse([]byte(line)); err != nil || p.request.URI != path || p.request.Header.Get("User-Agent") != agent {
				t.Errorf("%s gave %s, %v", line, strconv.Quote(describe(p)), err)
			}
		}
	})
}
