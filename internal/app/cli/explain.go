package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/route"
	"github.com/weir/weir/policy"
)

type explainCommand struct {
	Method   string   `arg:"" help:"The request's method, such as GET."`
	URL      string   `arg:"" help:"Its path and query, or its whole URL. Nothing is fetched."`
	Policies string   `required:"" placeholder:"FILE" help:"The policy file."`
	Header   []string `env:"-" short:"H" sep:"none" placeholder:"NAME:VALUE" help:"One of its headers. May be repeated."`
	From     string   `env:"-" default:"127.0.0.1" help:"The address that it comes from: the client's, or its proxy's."`
	format
}

func (explainCommand) Help() string {
	return "Matches the request as forward-auth and the middleware do. It needs no node. Exits with 4 if no check applies.\n\n" +
		"  weir explain GET /search/cats --policies policies.yaml -H 'X-API-Key: abc'"
}

type explanation struct {
	// Exempt names the exemption that covers the request.
	Exempt string `json:"exempt,omitempty"`
	// Routes has several patterns where servers disagree on what the path means.
	Routes []string `json:"routes"`
	Client string   `json:"client"`
	// IgnoredForwardedFor says that the client header came from an untrusted peer.
	IgnoredForwardedFor bool `json:"ignored_forwarded_for"`
	// WrongHeader is the one that a trusted proxy sent in place of ClientHeader.
	WrongHeader  string           `json:"wrong_header,omitempty"`
	ClientHeader string           `json:"client_header"`
	Checks       []explainedCheck `json:"checks"`
	Skipped      []route.Skip     `json:"skipped"`
}

type explainedCheck struct {
	ruleReport
	Key  string `json:"key"`
	Cost int64  `json:"cost"`
	// Assignable says that a tier assigned to the key in the cluster would come first.
	Assignable bool `json:"assignable,omitempty"`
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
	skipped := routes.Explain(req, &match)
	e := explanation{
		Exempt: match.Exempt, Routes: match.Routes, Client: routes.Client(req).String(), ClientHeader: routes.ClientHeader(),
		IgnoredForwardedFor: routes.Ignores(req), WrongHeader: routes.WrongHeader(req), Checks: []explainedCheck{}, Skipped: skipped,
	}
	for _, check := range match.Checks {
		rule, err := ruleOf(set, &check)
		if err != nil {
			return err
		}
		e.Checks = append(e.Checks, explainedCheck{reportRule(rule), check.Key, max(check.Cost, 1), check.Tier == "" && len(set.Tiers(check.Policy)) > 0})
	}
	if err := cmd.print(c, e, e.write); err != nil || len(e.Checks) > 0 {
		return err
	}
	return verdict{exitNotFound, "no check applies, so this request is never limited"}
}

// ruleOf resolves a check, which brings its own limits if it is a preflight's.
func ruleOf(set *policy.Set, check *api.Request) (*policy.Rule, error) {
	if len(check.Limits) == 0 {
		return set.Resolve(check.Policy, check.Tier, check.Key)
	}
	limits, err := algo.NewLimits(check.Limits, false)
	return &policy.Rule{Policy: check.Policy, Limits: limits}, err
}

// request keeps the URL's spelling, which routes must see as a visitor sent it.
func (cmd *explainCommand) request() (*route.Request, error) {
	req := &route.Request{Method: cmd.Method, Header: http.Header{}, Peer: route.ParseAddr(cmd.From)}
	if !req.Peer.IsValid() {
		return nil, fmt.Errorf("--from: %.64q is not an IP address; give one such as 192.0.2.1", cmd.From)
	}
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
	if e.Exempt != "" {
		p.row("Exempt:", e.Exempt)
	} else {
		p.row("Route:", cmp.Or(strings.Join(e.Routes, ", and as some servers read the path, "), "none"))
	}
	p.row("Client:", e.Client)
	for _, skip := range e.Skipped {
		p.row("Skipped:", skip.Policy+", since "+skip.Reason)
	}
	if e.IgnoredForwardedFor {
		p.linef("%s is ignored, since --from is not in trusted_proxies.", e.ClientHeader)
	}
	if e.WrongHeader != "" {
		p.linef("%s is ignored, since client_ip.header is %s.", e.WrongHeader, e.ClientHeader)
	}
	if len(e.Checks) > 0 {
		p.row()
		p.row("POLICY", "TIER", "COST", "LIMITS", "KEY")
	}
	for _, check := range e.Checks {
		p.row(check.Policy, cmp.Or(check.Tier, "-"), strconv.FormatInt(check.Cost, 10), check.text, check.Key)
	}
	if slices.ContainsFunc(e.Checks, func(c explainedCheck) bool { return c.Assignable }) {
		p.row()
		p.row(`These are the file's limits. A tier or numbers assigned to a key come first; "weir inspect KEY" shows those.`)
	}
}
