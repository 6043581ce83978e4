package replay

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/app/admin"
	"github.com/weir/weir/policy"
)

// Report says what a policy file would have done to the requests of a log.
type Report struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Lines is the sum of Requests, Skipped and Unreadable.Count.
	Lines int64 `json:"lines"`
	// Skipped counts lines that no limiter would have seen: blank ones, what is
	// not an HTTP request, and a server's other messages in JSON.
	Skipped    int64      `json:"skipped"`
	Unreadable Unreadable `json:"unreadable"`
	// Late counts requests too far out of order, which were replayed at a later time.
	Late int64 `json:"late"`
	// Unchecked counts requests that no check applied to.
	Unchecked int64 `json:"unchecked"`
	// MissingHeaders counts, by header, the requests whose key needed it and took
	// the client's address in its place.
	MissingHeaders map[string]int64 `json:"missing_headers"`
	// Notes say, for people, where the replay may differ from live traffic.
	Notes []string `json:"notes"`
	// PeakKeys is the most keys that the replay had in memory.
	PeakKeys        int   `json:"peak_keys"`
	IntervalSeconds int64 `json:"interval_seconds"`
	// Series counts all requests. A shadow policy denies none of them.
	Series
	Policies []PolicyReport `json:"policies"`
}

// Counts are requests, and how many of them would have been denied.
type Counts struct {
	Requests int64 `json:"requests"`
	Denied   int64 `json:"denied"`
}

func (c *Counts) add(more Counts) {
	c.Requests += more.Requests
	c.Denied += more.Denied
}

// Series has counts in all, and over time.
type Series struct {
	Counts
	OverTime []Interval `json:"over_time"`
}

// Interval has the counts of Report.IntervalSeconds.
type Interval struct {
	Start time.Time `json:"start"`
	Counts
}

// PolicyReport counts the requests that a policy checked, and those that it
// denied itself, or would have but for being a shadow.
type PolicyReport struct {
	Name   string `json:"name"`
	Shadow bool   `json:"shadow"`
	// ByLimit splits Denied by the limit that bound.
	ByLimit     map[string]int64 `json:"denied_by_limit"`
	LimitedKeys int              `json:"limited_keys"`
	// Approximate says that too many keys were limited to keep them all, so that
	// LimitedKeys and the figures in Top are lower bounds.
	Approximate bool         `json:"approximate"`
	Top         []LimitedKey `json:"top"`
	Series
}

// LimitedKey is a key that would have been denied.
type LimitedKey struct {
	Key    string    `json:"key"`
	Denied int64     `json:"denied"`
	First  time.Time `json:"first"`
	Last   time.Time `json:"last"`
	// Tier and Limit are those of the last denial.
	Tier  string `json:"tier,omitempty"`
	Limit string `json:"limit"`
}

// maxNamed bounds Unreadable.First.
const maxNamed = 20

// Unreadable counts the lines that could not be read, and names the first few.
type Unreadable struct {
	Count int64  `json:"count"`
	First []Line `json:"first"`
}

// Line is an unreadable line.
type Line struct {
	File  string `json:"file"`
	Line  int64  `json:"line"`
	Cause string `json:"cause"`
}

func (l Line) String() string {
	return fmt.Sprintf("%s:%d: %s", admin.Visible(l.File), l.Line, l.Cause)
}

func (r *replay) report() *Report {
	out := &Report{
		From: time.Unix(0, r.start).UTC(), To: time.Unix(0, r.now).UTC(),
		Lines: r.remarks.lines, Skipped: r.remarks.skipped, Late: r.late, Unchecked: r.unchecked,
		Unreadable:     Unreadable{r.remarks.unreadable.Count, append([]Line{}, r.remarks.unreadable.First...)},
		MissingHeaders: map[string]int64{}, Notes: []string{}, Policies: []PolicyReport{},
		PeakKeys: r.limiter.peak, IntervalSeconds: r.total.step / int64(time.Second), Series: r.total.series(r.now),
	}
	brief := false
	for i, name := range r.Policies.Names() {
		rule, _ := r.Policies.Resolve(name, "", "") // the name is the file's own
		p := PolicyReport{Name: name, Shadow: rule.Shadow, ByLimit: map[string]int64{}, Top: []LimitedKey{}, Series: Series{OverTime: []Interval{}}}
		if t := r.tallies[i]; t != nil {
			p.ByLimit, p.LimitedKeys, p.Approximate, p.Series = t.byLimit, len(t.limited), t.approximate, t.timeline.series(r.now)
			for _, k := range t.ranked()[:max(min(r.Top, MaxTop, len(t.limited)), 0)] {
				p.Top = append(p.Top, *k)
			}
			brief = brief || hasBriefLimit(rule)
			if rule.Limits.HasSlots() || rule.Limits.Units() != nil {
				out.Notes = append(out.Notes, fmt.Sprintf("A log has no units and no ends of requests, so the limits of %q that have a unit or slots were left out.", name))
			}
		}
		out.Policies = append(out.Policies, p)
	}
	r.annotate(out, brief)
	return out
}

// hasBriefLimit reports whether fractions of a second matter much to a rule.
func hasBriefLimit(rule *policy.Rule) bool {
	for i := range rule.Limits.Len() {
		if l := rule.Limits.At(i); l.Per != 0 && l.Per < 10*time.Second {
			return true
		}
	}
	return false
}

func (r *replay) annotate(out *Report, brief bool) {
	note := func(applies bool, text string) {
		if applies {
			out.Notes = append(out.Notes, text)
		}
	}
	of := func(n int64) string { return humanize.Comma(n) + " of the requests" }
	note(len(r.plan.separate) > 0, "The policy file has no routes, so each policy was tried by itself on every request, "+
		"with the client's address as the key. Add routes or every_request to choose the requests and the keys.")
	for i, name := range r.plan.headers {
		if n := r.remarks.missing[i]; n > 0 {
			out.MissingHeaders[name] = n
			note(true, fmt.Sprintf("The log has no %s for %s whose key needs it, so the client's address stood in.", name, of(n)))
		}
	}
	note(r.plan.tierHeaders, "Some checks take their tier from a header, which counts only where the log has it from a trusted proxy. "+
		"Other requests got their key's own tier, or the base limits.")
	note(slices.ContainsFunc(r.plan.policies.Names(), func(name string) bool { return len(r.plan.policies.Tiers(name)) > 0 }),
		"A cluster's assignments and grants are not known here, so each key had the tier that the file or its route gives it.")
	note(r.plan.hosts && r.remarks.hostless > 0, "The log has no host for "+of(r.remarks.hostless)+", so routes that name a host did not match those.")
	note(r.remarks.unlisted > 0, r.plan.routes.ClientHeader()+" was ignored for "+of(r.remarks.unlisted)+
		". If the server is behind a proxy, add that to trusted_proxies, or all its visitors share one address.")
	note(10*r.remarks.proxied >= 9*out.Requests, "The client is a trusted proxy for "+of(r.remarks.proxied)+", so its visitors share one address here. "+
		"Have the server log the forwarded address, and say where it is with --log-format; or narrow trusted_proxies, if these are the visitors.")
	note(r.remarks.zoneless > 0, "The time has no zone for "+of(r.remarks.zoneless)+", and was taken for UTC. "+
		"If it is not, calendar limits reset at another hour, and logs with a zone are merged out of step.")
	note(brief && r.remarks.precise == 0, "The log's times are whole seconds, so each second's requests were replayed at one instant. "+
		"Limits with a period of a few seconds or less may deny more here than they would live.")
	note(r.late > 0, of(r.late)+" came too far out of order, and were replayed at a later time. "+
		"Raise --reorder, and name several logs in place of joining them.")
	note(r.unchecked > 0, "No check applied to "+of(r.unchecked)+".")
}
