// Package policy defines what is limited, and by how much. A Set comes from a
// policy file, through Load or Parse, or from Go values, through New.
package policy

import (
	"fmt"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/config/yamlfile"
)

// Limit defines one limit of a policy.
type Limit = algo.Limit

// Penalty blocks a key that goes over its limit, for longer each time.
type Penalty = algo.Penalty

// The algorithms.
const (
	TokenBucket   = algo.TokenBucket
	FixedWindow   = algo.FixedWindow
	SlidingLog    = algo.SlidingLog
	SlidingWindow = algo.SlidingWindow
	Concurrency   = algo.Concurrency
)

// The calendar units.
const (
	Day   = algo.Day
	Week  = algo.Week
	Month = algo.Month
	Year  = algo.Year
)

// Error says where policies are wrong, and what to do about it. Its fields are
// File and Line, where they are known, Field and Problem.
type Error = yamlfile.Error

// File is a policy file as Go values.
type File struct {
	// Policies holds at least one policy, by name.
	Policies map[string]Policy
	// Routes say which checks an HTTP request gets from forward-auth and the
	// middleware. The most specific match wins.
	Routes []Route
	// EveryRequest joins each request's checks, with or without a route.
	EveryRequest []Check
	// Exempt lists the requests that get no checks, not even EveryRequest.
	Exempt []Exemption
	// TrustedProxies lists the addresses and CIDR ranges whose client and tier
	// headers count. Nil means loopback; an empty list means none.
	TrustedProxies []string
	ClientIP       ClientIP
}

// Exemption describes requests by their client, their path or both.
type Exemption struct {
	// From lists the clients' addresses and CIDR ranges.
	From []string
	// Match is a pattern, as in a Route.
	Match string
}

// ClientIP says how to tell one client from another.
type ClientIP struct {
	// Header is where a trusted proxy gives the client's address. Empty means
	// X-Forwarded-For.
	Header string
	// IPv6Prefix is the length of the network that counts as one client. Zero means 64.
	IPv6Prefix int
}

// Policy is a set of limits that a check must pass together.
type Policy struct {
	Limits []Limit
	// Tiers gives other numbers for the same limits, by the tier's name.
	Tiers map[string]Tier
	// Keys gives a key's tier, for requests that name none. A credential is
	// listed as "sha256:" and its digest in hex. A CIDR range covers the keys that
	// are addresses within it, and the narrowest wins.
	Keys map[string]string
	// Notify has, by the name of a fixed-window or calendar limit, the percentages of
	// it at which a key causes an event.
	Notify map[string][]int
	// Shadow counts and reports, but never denies.
	Shadow bool
	// Strict makes each answer wait for the backup, so that a crash loses no usage.
	Strict    bool
	OnFailure Failure
	// Penalty may be nil.
	Penalty *Penalty
}

// Tier holds numbers by the name of their limit. A lone limit is called
// "default". A limit that is left out stays as it is.
type Tier map[string]Numbers

// Numbers replace those of a limit. Nil keeps the limit's own, and zero denies
// everything.
type Numbers struct {
	Limit, Burst *int64
}

// Route gives the checks, one atomic batch, of the requests that match it.
type Route struct {
	// Match is a net/http ServeMux pattern, such as "GET /search/".
	Match  string
	Checks []Check
}

// Check is a check that is made from an HTTP request.
type Check struct {
	Policy string
	// Key lists the key's parts: ip, header:NAME, id-header:NAME,
	// cookie:NAME, path:WILDCARD, query:NAME or const:TEXT.
	Key []string
	// If is a part that a request must have for the check to apply, and Unless
	// one that it must lack.
	If, Unless string
	// Tier is a tier's name, or id-header:NAME.
	Tier string
	// Cost is what the request costs. Zero means 1.
	Cost int64
}

// Failure says how to answer when a key's usage is out of reach.
type Failure uint8

// The failure modes.
const (
	// Local enforces the limit on the node that was asked.
	Local Failure = iota
	// Allow lets every check pass.
	Allow
	// Deny lets none pass.
	Deny
)

var failureNames = []string{Local: "local", Allow: "allow", Deny: "deny"}

// String returns the mode as a policy file spells it.
func (f Failure) String() string {
	if f > Deny {
		return fmt.Sprintf("failure(%d)", uint8(f))
	}
	return failureNames[f]
}
