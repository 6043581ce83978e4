package replay

import (
	"bytes"
	"errors"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/route"
	"github.com/weir/weir/policy"
)

// event is one request, as the checks that it needs.
type event struct {
	at     int64
	serial int64 // keeps the order of lines that have the same time
	checks []check
}

type check struct {
	rule *policy.Rule
	key  string
	cost int64
}

// block is a run of lines. Blocks are parsed and routed side by side, and only
// deciding is left to do in order.
type block struct {
	done chan struct{} // closed when the rest is filled in
	err  error         // reading failed here

	events []event
	remarks
}

// remarks counts all that a report says about the lines themselves.
type remarks struct {
	lines, skipped int64
	unreadable     Unreadable
	// These count requests: with a fraction in their time, with no zone in it, with
	// no host, with an X-Forwarded-For that did not count, with a trusted proxy for
	// their client, and without each of plan.headers.
	precise, zoneless, hostless, unlisted, proxied int64
	missing                                        []int64
}

func (r *remarks) add(more *remarks) {
	r.lines += more.lines
	r.skipped += more.skipped
	r.precise += more.precise
	r.zoneless += more.zoneless
	r.proxied += more.proxied
	r.hostless += more.hostless
	r.unlisted += more.unlisted
	for i, n := range more.missing {
		r.missing[i] += n
	}
	r.unreadable.Count += more.unreadable.Count
	room := min(len(more.unreadable.First), maxNamed-len(r.unreadable.First))
	r.unreadable.First = append(r.unreadable.First, more.unreadable.First[:room]...)
}

// fill parses text, which has about that many lines. The first has that number in that file.
func (b *block) fill(p *plan, text []byte, lines int, file string, firstLine int64) {
	parser := newParser(p.format, p.headers, p.routes.Trusts)
	b.events, b.missing = make([]event, 0, lines), make([]int64, len(p.headers))
	checks, noted := make([]check, 0, 2*lines), make([]int64, len(p.headers))
	var match route.Match
	for line := range bytes.Lines(text) {
		b.lines++
		if err := parser.parse(line); errors.Is(err, errNoRequest) {
			b.skipped++
			continue
		} else if err != nil {
			if b.unreadable.Count++; b.unreadable.Count <= maxNamed {
				b.unreadable.First = append(b.unreadable.First, Line{file, firstLine + b.lines - 1, err.Error()})
			}
			continue
		}
		p.match(&parser.request, &match)
		start := len(checks)
		checks = p.resolve(checks, match.Checks)
		b.events = append(b.events, event{at: parser.at, checks: checks[start:]})
		b.remark(p, parser)
		if len(p.needs) == 0 {
			continue
		}
		b.noteMissing(p, &parser.request, "", noted)
		for _, pattern := range match.Routes {
			b.noteMissing(p, &parser.request, pattern, noted)
		}
	}
}

func (b *block) remark(p *plan, parser *parser) {
	if parser.at%1e9 != 0 {
		b.precise++
	}
	if parser.zoneless {
		b.zoneless++
	}
	if p.routes.Trusts(parser.request.Peer) && p.routes.Trusts(p.routes.Client(&parser.request)) {
		b.proxied++
	}
	if parser.request.Host == "" {
		b.hostless++
	}
	if !parser.vouched && p.routes.Ignores(&parser.request) {
		b.unlisted++
	}
}

// noteMissing counts a line once for each header: noted has the last that counted.
func (b *block) noteMissing(p *plan, req *route.Request, pattern string, noted []int64) {
	for _, i := range p.needs[pattern] {
		name := p.headers[i]
		if len(req.Header[name]) == 0 && (name != "Host" || req.Host == "") && noted[i] != b.lines {
			b.missing[i]++
			noted[i] = b.lines
		}
	}
}

func (p *plan) match(req *route.Request, m *route.Match) {
	p.routes.Match(req, m)
	if len(p.separate) > 0 && m.Exempt == "" {
		key := p.routes.Key(req, "")
		for _, name := range p.separate {
			m.Checks = append(m.Checks, api.Request{Policy: name, Key: key, Cost: 1})
		}
	}
}

func (p *plan) resolve(checks []check, requests []api.Request) []check {
	for i := range requests {
		req := &requests[i]
		if req.Policy == route.PreflightPolicy { // no policy of the file, and not reported
			continue
		}
		rule, _ := p.policies.Resolve(req.Policy, req.Tier, req.Key) // routes name only what their file defines
		checks = append(checks, check{rule, req.Key, req.Cost})
	}
	return checks
}
