package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/front/route"
	"github.com/weir/weir/policy"
)

type explainCommand struct {
	Method   string     `arg:"" help:"The request's method, such as GET."`
	URL      string     `arg:"" help:"Its path and query, or its whole URL. Nothing is fetched."`
	Policies string     `required:"" placeholder:"FILE" help:"The policy file."`
	Header   []string   `env:"-" short:"H" sep:"none" placeholder:"NAME:VALUE" help:"One of its headers. May be repeated."`
	From     netip.Addr `env:"-" default:"127.0.0.1" help:"The address that it comes from: the client's, or its proxy's."`
	format
}

func (explainCommand) Help() string {
	return "Matches the request as forward-auth and the middleware do. It needs no node. Exits with 4 if no check applies.\n\n" +
		"  weir explain GET /search/cats --policies policies.yaml -H 'X-API-Key: abc'"
}

type explanation struct {
	// Routes has several patterns where servers disagree on what the path means.
	Routes []string `json:"routes"`
	Client string   `json:"client"`
	// IgnoredForwardedFor says that the header came from an untrusted peer.
	IgnoredForwardedFor bool             `json:"ignored_forwarded_for"`
	Checks              []explainedCheck `json:"checks"`
}

type explainedCheck struct {
	ruleReport
	Key  string `json:"key"`
	Cost int64  `json:"cost"`
}

func (cmd *explainCommand) Run(c *console) error {
	req, err := cmd.request()
	if err != nil {
		return verdict{exitUsage, err.Error()}
	}
	set, err := policy.Load(cmd.Policies)
	if err != nil {
		return err
	}
	routes, match := set.Routes(), route.Match{Routes: []string{}}
	routes.Match(req, &match)
	e := explanation{match.Routes, routes.Client(req).String(), routes.Ignores(req), []explainedCheck{}}
	for _, check := range match.Checks {
		rule, err := set.Resolve(check.Policy, check.Tier, check.Key)
		if err != nil {
			return err
		}
		e.Checks = append(e.Checks, explainedCheck{reportRule(rule), check.Key, max(check.Cost, 1)})
	}
	if err := cmd.print(c, e, e.write); err != nil || len(e.Checks) > 0 {
		return err
	}
	return verdict{exitNotFound, "no check applies, so this request is never limited"}
}

// request keeps the URL's spelling, which routes must see as a visitor sent it.
func (cmd *explainCommand) request() (*route.Request, error) {
	req := &route.Request{Method: cmd.Method, Header: http.Header{}, Peer: cmd.From}
	if req.URI, _, _ = strings.Cut(cmd.URL, "#"); !strings.HasPrefix(req.URI, "/") {
		_, rest, absolute := strings.Cut(req.URI, "://")
		if !absolute {
			return nil, errors.New("the URL must start with / or a scheme; write /search/ or https://example.com/search/")
		}
		end := strings.IndexAny(rest+"/", "/?")
		req.Host, req.URI = rest[:end], "/"+strings.TrimPrefix(rest[end:], "/")
	}
	for i, line := range cmd.Header {
		name, value, ok := strings.Cut(line, ":")
		if !ok {
			return nil, fmt.Errorf("header %d has no colon; write -H 'X-API-Key: abc'", i+1)
		}
		req.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	return req, nil
}

func (e *explanation) write(p *page) {
	p.row("Route:", cmp.Or(strings.Join(e.Routes, ", and as some servers read the path, "), "none"))
	p.row("Client:", e.Client)
	if e.IgnoredForwardedFor {
		p.row("X-Forwarded-For is ignored, since --from is not in trusted_proxies.")
	}
	if len(e.Checks) > 0 {
		p.row()
		p.row("POLICY", "TIER", "COST", "LIMITS", "KEY")
	}
	for _, check := range e.Checks {
		p.row(check.Policy, cmp.Or(check.Tier, "-"), strconv.FormatInt(check.Cost, 10), check.text, check.Key)
	}
}
