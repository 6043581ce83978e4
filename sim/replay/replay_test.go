package replay

import (
	"bytes"
	"compress/gzip"
	"encoding/xml"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/internal/front/answer"
	"github.com/weir/weir/internal/front/route"
	"github.com/weir/weir/internal/test/nodetest"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func hit(second int, client, uri string) string {
	at := noon.Add(time.Duration(second) * time.Second).Format(timeLayouts[0])
	return fmt.Sprintf("%s - - [%s] \"GET %s HTTP/1.1\" 200 5 \"-\" \"curl/8\"\n", client, at, uri)
}

func client(i int) string { return fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255) }

func try(t *testing.T, policies string, texts ...string) (*Report, error) {
	t.Helper()
	var logs []Log
	for _, text := range texts {
		logs = append(logs, Log{"access.log", strings.NewReader(text)})
	}
	return Run(Config{Policies: nodetest.Policies(t, policies), Top: 10, Reorder: time.Minute}, logs...)
}

func run(t *testing.T, policies string, texts ...string) *Report {
	t.Helper()
	r, err := try(t, policies, texts...)
	if err != nil {
		t.Fatal(err)
	}
	if r.Lines != r.Requests+r.Skipped+r.Unreadable.Count {
		t.Errorf("the lines do not add up:\n%s", r.Text())
	}
	return r
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

const twoAMinute = `
policies: {p: {limits: [{algorithm: sliding_log, limit: 2, per: 1m}]}}
every_request: [{policy: p, key: ip}]`

func TestTheGuideShowsTheSample(t *testing.T) {
	r := run(t, read(t, "testdata/policies.yaml"), read(t, "testdata/access.log"))
	contains(t, read(t, "../../docs/tuning.md"), r.Text())
}

// The limits are too long for the node's real clock to matter.
func TestAgreesWithALiveNode(t *testing.T) {
	const policies = `
policies:
  user:
    limits: [{name: a, limit: 40, per: 3000d}, {name: b, algorithm: sliding_log, limit: 60, per: 3000d}]
    tiers: {pro: {a: {limit: 90}}}
  site: {limits: [{algorithm: sliding_log, limit: 300, per: 3000d}]}
  trial: {limits: [{algorithm: sliding_log, limit: 9, per: 3000d}], shadow: true}
routes:
  - {match: /twice, checks: [{policy: user, key: ip, cost: 2}]}
  - {match: /pro, checks: [{policy: user, key: ip, tier: pro, cost: 3}]}
  - {match: "/item/{id}", checks: [{policy: site, key: "const:all", cost: 2}, {policy: trial, key: "path:id"}]}
every_request: [{policy: user, key: ip}]`
	random, live := rand.New(rand.NewPCG(1, 2)), nodetest.Start(t, policies)
	var log strings.Builder
	var want []Counts
	for second := range maxIntervals {
		want = append(want, Counts{})
		for range 5 {
			from := client(random.IntN(1 + random.IntN(30)))
			uri := []string{"/", "/twice", "/pro", "/item/1", "//item/2", "/item/%33"}[random.IntN(6)]
			log.WriteString(hit(second, from, uri))
			var match route.Match
			live.Policies().Routes().Match(&route.Request{Method: "GET", URI: uri, Peer: netip.MustParseAddr(from)}, &match)
			results, err := live.Batch(t.Context(), match.Checks, true)
			if err != nil {
				t.Fatal(err)
			}
			if want[second].Requests++; !answer.Binding(results).Allowed {
				want[second].Denied++
			}
		}
	}
	r := run(t, policies, log.String())
	for i, got := range r.OverTime {
		if got.Counts != want[i] {
			t.Fatalf("in second %d: got %+v, and the node %+v", i, got.Counts, want[i])
		}
	}
	for _, p := range r.Policies {
		if p.Denied == 0 || p.Denied == p.Requests {
			t.Errorf("the traffic does not exercise %s: %+v", p.Name, p.Counts)
		}
	}
}

func TestWithoutRoutesEachPolicyStandsAlone(t *testing.T) {
	r := run(t, `policies: {loose: {limits: [{limit: 4, per: 1h}]}, tight: {limits: [{limit: 1, per: 1s}]}}`,
		strings.Repeat(hit(0, "2001:db8::1", "/")+hit(0, "2001:db8::2", "/"), 5))
	if loose, tight := r.Policies[0], r.Policies[1]; loose.Denied != 6 || tight.Denied != 9 || tight.Top[0].Key != "2001:db8::/64" {
		t.Error(r.Text())
	}
	contains(t, r.Text(), "has no routes", "whole seconds")
}

func TestSaysWhatTheLogLacks(t *testing.T) {
	const policies = `
policies: {p: {limits: [{limit: 1, per: 1h}], tiers: {pro: {default: {limit: 9}}}}}
routes:
  - {match: /a, checks: [{policy: p, key: ["header:X-API-Key", "id-header:User-Agent"], tier: "id-header:X-Tier"}]}
  - {match: /b, checks: [{policy: p, key: "id-header:X-User"}, {policy: p, key: "header:X-User"}]}
  - {match: GET shop.example/, checks: []}`
	caddy := caddyTop + `"request":{"remote_ip":"10.0.0.1","method":"GET","uri":"/a","headers":` +
		`{"X-Api-Key":["hunter2"],"User-Agent":["b"],"X-Forwarded-For":["192.0.2.9"]}}}` + "\n"
	r := run(t, policies, hit(0, client(1), "/a")+hit(0, client(1), "/b")+hit(0, client(1), "/c")+caddy+caddy)
	if want := map[string]int64{"X-Api-Key": 1, "X-User": 1}; !reflect.DeepEqual(r.MissingHeaders, want) {
		t.Errorf("missing %v", r.MissingHeaders)
	}
	contains(t, r.Text(), "no X-Api-Key for 1 of", "tier from a header", "no host for 5 of", "ignored for 2 of", "No check applied to 1 of", route.Digest("hunter2"))
	if strings.Contains(r.Text(), "hunter2") {
		t.Error("a credential is shown")
	}
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	w.Write([]byte(text)) //nolint:errcheck // a buffer takes all
	w.Close()
	return b.String()
}

func TestTheFormOfALogMakesNoDifference(t *testing.T) {
	lines, random := make([]string, 12*batchEvents), rand.New(rand.NewPCG(3, 4))
	for i := range lines {
		lines[i] = hit(i/10, client(random.IntN(300)), "/")
	}
	plain, early, late := strings.Join(lines, ""), strings.Join(lines[:5000], ""), strings.Join(lines[5000:], "")
	for i := 0; i+400 < len(lines); i += 400 {
		random.Shuffle(400, func(a, b int) { lines[i+a], lines[i+b] = lines[i+b], lines[i+a] })
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	want := run(t, twoAMinute, plain).Text()
	for form, logs := range map[string][]string{
		"CRLF and a BOM":        {"\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n")},
		"no last newline":       {strings.TrimSpace(plain)},
		"UTF-16":                {wide},
		"gzip in two members":   {gzipped(early) + gzipped(late)},
		"rotated, newest first": {late, "", gzipped(early)},
		"out of order":          {strings.Join(lines, "")},
	} {
		if got := run(t, twoAMinute, logs...).Text(); got != want {
			t.Errorf("%s:\n%s\nwant\n%s", form, got, want)
		}
	}
}

func TestLinesFarOutOfOrder(t *testing.T) {
	var log strings.Builder
	for i := range 8 * batchEvents {
		log.WriteString(hit(60*i, client(1), "/"))
		if i == 10 {
			log.WriteString(hit(1e9, client(1), "/"))
		}
	}
	r := run(t, twoAMinute, log.String()+hit(0, client(2), "/"))
	if r.Late != 1 || r.Denied != 0 || len(r.OverTime) > maxIntervals {
		t.Error(r.Text())
	}
	contains(t, r.Text(), "too far out of order")
}

func TestNamesUnreadableLines(t *testing.T) {
	good := hit(0, client(1), "/")
	r := run(t, twoAMinute, good+"\n"+hit(0, client(1), "/"+strings.Repeat("a", 3*maxLine))+
		hit(0, client(1), "/"+strings.Repeat("a", maxLine/2))+good+strings.Repeat("?\n", 30))
	contains(t, r.Text(), "1 of 3 requests", "Unreadable lines: 31", "access.log:3: the line is longer", "access.log:6: the line is in no known format", "and 11 more")
}

func TestFailures(t *testing.T) {
	whole := gzipped(strings.Repeat(hit(0, client(1), "/"), 10))
	for log, want := range map[string]string{
		"":                   "has no requests",
		"a,b\n1,2\n":         "no line could be read (access.log:1: the line is in no known format",
		whole[:len(whole)-4]: "access.log: cannot read line 11: unexpected EOF",
		whole[:3]:            "access.log: cannot read line 1",
	} {
		_, err := try(t, twoAMinute, log)
		contains(t, fmt.Sprint(err), want)
	}
}

func TestMemoryFollowsTheLiveKeys(t *testing.T) {
	var log strings.Builder
	for i := range 10 * minSweep {
		log.WriteString(hit(i/10, client(i), "/") + hit(i/10, "192.0.2.1", "/"))
	}
	r := run(t, twoAMinute, log.String())
	if admitted := 10*minSweep + 2*(minSweep/60+1); r.PeakKeys > 2*minSweep || r.Requests-r.Denied != int64(admitted) {
		t.Errorf("%d keys at once, and %+v", r.PeakKeys, r.Counts)
	}
}

func TestTheMostLimitedKeySurvivesAFlood(t *testing.T) {
	rule, _ := nodetest.Policies(t, twoAMinute).Resolve("p", "", "")
	tally := newTally(0)
	for i := range int64(2*MaxTop + 10) {
		tally.count(&verdict{check: check{rule: rule, key: client(max(int(i), 3))}}, i+1, 0)
	}
	if k := tally.limited[client(3)]; !tally.approximate || len(tally.limited) > 2*MaxTop || k == nil || k.Denied != 4 {
		t.Errorf("%d keys, with %+v", len(tally.limited), k)
	}
}

func TestVisitorsTextStaysText(t *testing.T) {
	r := run(t, `
policies: {"<b>": {limits: [{limit: 0, per: 1h}]}}
every_request: [{policy: "<b>", key: "query:q"}]`, hit(0, client(1), "/?q=<script>&")+hit(0, client(1), "/?q=%1b[2J%0a%ff"))
	contains(t, r.Text(), "<script>", `"\x1b[2J\n\xff"`)
	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(r.SVG(), &svg); err != nil {
		t.Fatal(err)
	}
	contains(t, strings.Join(svg.Texts, "\n"), "<script>", "<b>", `"\x1b[2J\n\xff"`)
}

func TestAppliesPenaltiesAndLeavesOutSlots(t *testing.T) {
	const policies = `
policies:
  p:
    limits: [{name: streams, algorithm: concurrency, limit: 1, lease: 1h}, {name: rate, algorithm: sliding_log, limit: 2, per: 1m}]
    penalty: {block: 10m}
every_request: [{policy: p, key: ip}]`
	var log string
	for _, second := range []int{0, 1, 2, 601, 602} {
		log += hit(second, client(1), "/")
	}
	r := run(t, policies, log)
	if contains(t, r.Text(), "slots were left out"); r.Denied != 2 || r.Policies[0].ByLimit["rate"] != 2 {
		t.Errorf("got:\n%s", r.Text())
	}
}
