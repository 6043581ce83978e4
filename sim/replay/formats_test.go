package replay

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
)

const (
	common   = ` - ` + when + ` "GET /a HTTP/1.1" 200 5`
	envoy    = `[2027-01-01T12:00:00.250Z] "GET /a HTTP/2" 200 - `
	istio    = envoy + `via_upstream - "-" 0 5 3 2 `
	haproxy  = ` [01/Jan/2027:12:00:00.250] web~ shop/s1 0/0/1/2/3 200 300 - - ---- 1/1/0/0/0 0/0 `
	alb      = `h2 2027-01-01T12:00:00.250000Z app/shop/01ab `
	albTimes = ` 10.1.0.5:80 0.001 0.002 0.000 200 200 90 300 `
)

// The test's trusted proxies are 10.0.0.0/8.
var samples = []struct{ line, want string }{
	{`192.0.2.1 10.0.0.5 -` + common, `12:00:00 10.0.0.5 GET  /a map[X-Forwarded-For:[192.0.2.1]]`},
	{`10.0.0.5 192.0.2.1 -` + common, `12:00:00 10.0.0.5 GET  /a map[X-Forwarded-For:[192.0.2.1]]`},
	{`::1, 2001:db8::1 192.0.2.9 -` + common, `12:00:00 192.0.2.9 GET  /a map[X-Forwarded-For:[::1, 2001:db8::1]]`},
	{`10.0.0.5 (192.0.2.1, 192.0.2.2) -` + common, `12:00:00 10.0.0.5 GET  /a map[X-Forwarded-For:[192.0.2.1, 192.0.2.2]]`},
	{`"192.0.2.1" 10.0.0.5 -` + common, `12:00:00 10.0.0.5 GET  /a map[X-Forwarded-For:[192.0.2.1]]`},
	{`- 192.0.2.1 -` + common, `12:00:00 192.0.2.1 GET  /a map[]`},
	{`192.0.2.1 ident` + common, `12:00:00 192.0.2.1 GET  /a map[]`},
	{`192.0.2.80:443 192.0.2.1 -` + common, `12:00:00 192.0.2.1 GET 192.0.2.80:443 /a map[]`},
	{`10.0.0.5 -` + common + ` "-" "-" 0.3 xff="192.0.2.1"`, `12:00:00 10.0.0.5 GET  /a map[X-Forwarded-For:[192.0.2.1]]`},
	{`192.0.2.1 -` + common + ` "-" "-" "10.1.0.5:80"`, `12:00:00 192.0.2.1 GET  /a map[]`},
	{`10.0.0.5 -` + common + ` "-" "-" 7 "shop@docker" "http://10.1.0.5:80" 3ms`, `12:00:00 10.0.0.5 GET  /a map[]`},

	{envoy + `0 5 3 - "192.0.2.1,10.0.0.5" "a "b" \x41" "id" "shop" "-"`, `12:00:00.25 10.0.0.5 GET shop /a map[User-Agent:[a "b" \x41] X-Forwarded-For:[192.0.2.1,10.0.0.5]]`},
	{istio + `"-" "b" "id" "shop" "10.1.0.5:80" inbound|80|| 127.0.0.6:5 10.1.0.5:80 [2001:db8::1]:4000 - default`, `12:00:00.25 2001:db8::1 GET shop /a map[User-Agent:[b]]`},
	{
		`{":authority":"shop","downstream_remote_address":"10.0.0.5:4","method":"GET","start_time":"2027-01-01T12:00:00.250Z","user-agent":null,"x-envoy-origin-path":"/a","x-forwarded-for":"192.0.2.1"}`,
		`12:00:00.25 10.0.0.5 GET shop /a map[X-Forwarded-For:[192.0.2.1]]`,
	},
	{
		`{"authority":"shop","downstream_remote_address":"192.0.2.1:4","method":"GET","path":"/a","start_time":"2027-01-01T12:00:00.250Z","user_agent":"b","x_forwarded_for":"-"}`,
		`12:00:00.25 192.0.2.1 GET shop /a map[User-Agent:[b]]`,
	},
	{
		`{"ClientAddr":"10.0.0.5:4","ClientHost":"192.0.2.1","RequestHost":"shop","RequestMethod":"GET","RequestPath":"/a","StartUTC":"2027-01-01T12:00:00.25Z",` +
			`"level":"info","msg":"","request_Authorization":"REDACTED","request_X-Api-Key":"k","time":"2027-01-01T12:00:09Z"}`,
		`12:00:00.25 10.0.0.5 GET shop /a map[X-Api-Key:[k] X-Forwarded-For:[192.0.2.1]]`,
	},

	{`2001:db8::1:4000` + haproxy + `"GET https://shop/#22\ HTTP/2.0" 0/0/0/0/0 shop/TLSv1.3/AES`, `12:00:00.25 2001:db8::1 GET shop https://shop/"\ map[]`},
	{`10.0.0.5:4000` + haproxy + `{192.0.2.80:81|192.0.2.1|a #7C} {10.9.9.9} "GET /a HTTP/1.1"`, `12:00:00.25 10.0.0.5 GET  /a map[X-Forwarded-For:[192.0.2.1]]`},
	{alb + `2001:db8::1:4000` + albTimes + `"GET https://shop:443/a?b HTTP/2.0" "c [d] " - - arn "Root=1"`, `12:00:00.25 2001:db8::1 GET shop:443 https://shop:443/a?b map[User-Agent:[c [d] ]]`},
}

// Each wraps a line as some tool does.
var wrappers = []string{
	"%s", "web-1  | %s", "\x1b[36mweb-1  | \x1b[0m%s", "\x1b[36mweb_1  |\x1b[0m %s", "shop_web.1.k2x@node-2    | %s",
	"2027-03-04T05:06:07.123456789Z %s", "web-1  | 2027-03-04T05:06:07.123456789Z %s", "[pod/web-5d/nginx] 2027-03-04T05:06:07.1+01:00 %s",
	"[pod/web-5d/nginx] %s", "2027-03-04T05:06:07.123456789Z stdout F %s",
	"Mar  4 05:06:07 lb haproxy[7]: %s", "<134>Mar  4 05:06:07 haproxy[7]: %s", "Mar 04 05:06:07 lb nginx: %s",
	"2027-03-04T05:06:07.123456+00:00 lb haproxy[7]: %s", "<134>1 2027-03-04T05:06:07+00:00 lb haproxy 7 - - %s",
}

func wrapped(line string) (lines []string) {
	for _, wrapper := range wrappers {
		lines = append(lines, fmt.Sprintf(wrapper, line))
	}
	text, _ := json.Marshal(line + "\n")
	return append(lines, `{"log":`+string(text)+`,"stream":"stdout","time":"2027-03-04T05:06:07.1Z"}`)
}

func TestEveryFormatInEveryWrapper(t *testing.T) {
	p := testParser(nil)
	check := func(sample, want string) {
		for _, line := range wrapped(sample) {
			if err := p.parse([]byte(line)); err != nil || describe(p) != want {
				t.Errorf("%q\n got %s, %v\nwant %s", line, describe(p), err, want)
				return
			}
		}
	}
	for _, sample := range samples {
		check(sample.line, sample.want)
	}
	for line, want := range readable {
		check(strings.Trim(line, "\x00\uFEFF\r\n"), want)
	}
}

func TestWhatIsAmbiguousIsRefused(t *testing.T) {
	for sample, want := range map[string]error{
		`192.0.2.1 192.0.2.2 -` + common:                                                    errTwoAddresses,
		`10.0.0.1 10.0.0.2 -` + common:                                                      errTwoAddresses,
		`10.0.0.5 -` + common + ` "-" "-" "192.0.2.1:80"`:                                   errWhichForwarded,
		`10.0.0.5:4` + haproxy + `{192.0.2.80|192.0.2.1} "GET /a HTTP/1.1"`:                 errWhichForwarded,
		envoy + `0 5 3 2 "192.0.2.1" "a" "b" "id" "shop" "-"`:                               errQuotes,
		istio + `"-" "a" "b" "id" "shop" "10.1.0.5:80" c 10.1.0.6:5 10.1.0.5:80 10.1.0.7:4`: errQuotes,
		`{"RequestPath":"/a","level":"info","msg":""}`:                                      errUnknownJSON,
		envoy + `0 5 3 2 "-" "a" "id" "shop" "-"`:                                           errNoClient,
		envoy + `0 5 3 2 "192.0.2.1" "a`:                                                    errCutOff,

		`[2027-01-01T12:00:00.250Z] "- - -" 0 - 9 9 3 - "-" "-" "-" "-" "10.1.0.5:80"`: errNoRequest,
		`{"start_time":"2027-01-01T12:00:00Z","method":null,"path":null}`:              errNoRequest,
		`{"level":"info","message":"Starting provider"}`:                               errNoRequest,
		`192.0.2.1:4` + haproxy + `"<BADREQ>"`:                                         errNoRequest,
		alb + `192.0.2.1:4` + albTimes + `"- http://lb:80- -" "-" - -`:                 errNoRequest,
	} {
		for _, line := range wrapped(sample) {
			if err := testParser(nil).parse([]byte(line)); !errors.Is(err, want) {
				t.Errorf("%q: got %v, want %v", line, err, want)
				break
			}
		}
	}
}

var ownFormats = []struct{ format, line, want string }{
	{
		`$http_x_forwarded_for $remote_addr $remote_user [$time_local] "$request" $status "$http_x_api_key" $upstream_addr`,
		`192.0.2.1 192.0.2.2 a [b ` + when + ` "GET /a HTTP/1.1" 200 "\x22k" 10.1.0.5:80 : 10.1.0.6:80`,
		`12:00:00 192.0.2.2 GET  /a map[X-Api-Key:["k] X-Forwarded-For:[192.0.2.1]]`,
	},
	{
		"log_format main '$time_local $msec ${remote_addr}:$remote_port '\n  '$upstream_addr $request_method $scheme://$host$uri$is_args$args';",
		`01/Jan/2027:13:00:00 +0100 1798804800.250 2001:db8::1:4000 10.1.0.5:80, 10.1.0.6:80 GET https://shop/a?b=c`,
		`12:00:00.25 2001:db8::1 GET shop /a?b=c map[]`,
	},
	{
		`log_format j escape=json '{"t":"$time_iso8601","for":"$http_x_forwarded_for","m":"$request_method",' '"p":"$uri","q":"$args","n":$status,"ua":"$http_user_agent"}';`,
		`{"t":"2027-01-01T13:00:00+01:00","for":"192.0.2.1","m":"GET","p":"/a","q":"b","n":200,"ua":"\"\u001Bx\\"}`,
		"12:00:00 192.0.2.1 GET  /a?b map[User-Agent:[\"\x1bx\\] X-Forwarded-For:[192.0.2.1]]",
	},
	{
		`$time_iso8601\t$remote_addr\t$server_name\t$http_host\t$http_user_agent\t$request`,
		"2027-01-01T12:00:00Z\t192.0.2.1\t_\tshop\ta b\tGET /a HTTP/1.1",
		`12:00:00 192.0.2.1 GET shop /a map[User-Agent:[a b]]`,
	},
	{
		`LogFormat "%v:%p %{X-Forwarded-For}i %a %l %u %t \"%r\" %>s %b \"%!200,304{User-agent}i\" %D" proxy`,
		`shop:443 192.0.2.1, 192.0.2.2 10.0.0.5 -` + common + ` "a \"b\"" 17`,
		`12:00:00 10.0.0.5 GET shop /a map[User-Agent:[a "b"] X-Forwarded-For:[192.0.2.1, 192.0.2.2]]`,
	},
	{`%{begin:msec}t 100%% %h %m %U%q %H`, `1798804800250 100% 192.0.2.1 GET /a,?b, HTTP/1.1`, `12:00:00.25 192.0.2.1 GET  /a,?b, map[]`},
	{`"%{%FT%T%z}t %a \"%r\""`, `2027-01-01T13:00:00+0100 192.0.2.1 "GET /a HTTP/1.1"`, `12:00:00 192.0.2.1 GET  /a map[]`},
}

func TestAFormatOfOnesOwn(t *testing.T) {
	for _, c := range ownFormats {
		format, err := ParseFormat(c.format)
		if err != nil {
			t.Fatalf("%s: %v", c.format, err)
		}
		p := testParser(format)
		for _, line := range wrapped(c.line) {
			if err := p.parse([]byte(line)); err != nil || describe(p) != c.want {
				t.Errorf("%s\n%q\n got %s, %v\nwant %s", c.format, line, describe(p), err, c.want)
				break
			}
		}
		if err := p.parse([]byte(samples[len(samples)-1].line)); err == nil {
			t.Errorf("%s read a line of another format", c.format)
		}
	}
}

func TestFormatsThatCannotBeRead(t *testing.T) {
	for format, want := range map[string]string{
		"combined":                                            "no time",
		`$remote_addr $msec $request_uri`:                     "no request",
		`$http_x_real_ip $msec "$request"`:                    "no client",
		`$remote_addr $msec $request $http_referer`:           "$request can hold spaces",
		`%{User-Agent}i %a %t "%r"`:                           "$http_user_agent can hold spaces",
		`$remote_addr$status $msec "$request"`:                "nothing stands between $remote_addr and $status",
		`%a %{%d/%m/%Y %T}t "%r"`:                             "cannot read the time",
		`$first_column $second_column [$time_local] $request`: "no client",
	} {
		_, err := ParseFormat(format)
		contains(t, fmt.Sprint(err), want)
	}
}

func FuzzFormat(f *testing.F) {
	for _, c := range ownFormats {
		f.Add(c.format, c.line)
	}
	f.Fuzz(func(t *testing.T, text, line string) {
		format, err := ParseFormat(text)
		if err != nil {
			return
		}
		p := testParser(format)
		if r := &p.request; p.parse([]byte(line)) == nil && (r.Method == "" || r.URI == "" || !r.Peer.IsValid() || p.at < earliest*1e9) {
			t.Errorf("accepted %s", describe(p))
		}
	})
}

func TestSaysWhenTheClientsAreProxies(t *testing.T) {
	const policies, note = twoAMinute + "\ntrusted_proxies: [10.0.0.0/8]", "The client is a trusted proxy for 9 of"
	direct := strings.Repeat(hit(0, "10.0.0.5", "/"), 9) + hit(0, "192.0.2.1", "/")
	contains(t, run(t, policies, direct).Text(), "7 of 10 requests", note)
	var forwarded string
	for i := range 10 {
		forwarded += hit(0, fmt.Sprintf("192.0.2.%d 10.0.0.5", i), "/")
	}
	if r := run(t, policies, forwarded); r.Denied != 0 || len(r.Notes) > 0 {
		t.Error(r.Text())
	}
}

func TestAURLMatchesByItsHostAndPath(t *testing.T) {
	r := run(t, `
policies: {p: {limits: [{limit: 1, per: 1h}]}}
routes: [{match: GET shop/a, checks: [{policy: p, key: "query:q"}]}]`,
		alb+`192.0.2.1:4`+albTimes+`"GET https://shop:443/a?q=1 HTTP/2.0" "-"`+"\n"+`192.0.2.2:4`+haproxy+`"GET https://shop/a?q=1 HTTP/2.0"`)
	contains(t, r.Text(), "1 of 2 requests", "no zone for 1 of")
}
