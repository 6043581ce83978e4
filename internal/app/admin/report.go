package admin

import (
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/app/observe"
	"github.com/weir/weir/policy"
)

// The bounds on a reply.
const (
	MaxTop        = 500
	MaxOverrides  = 500
	MaxMatches    = 50
	MaxAdmissions = 100
)

// Coverage says what a reply lacks.
type Coverage struct {
	// Silent names the members that did not answer.
	Silent []string `json:"silent"`
	// Truncated says that there was more than a reply may hold.
	Truncated bool `json:"truncated"`
}

// Top lists the keys that the cluster has denied most in a span of time.
type Top struct {
	Keys []observe.Denial `json:"keys"`
	Coverage
}

// The actions of an override.
const (
	Deny  = "deny"
	Allow = "allow"
	Lift  = "lift"
)

// Override denies or allows a key outright until a time.
type Override struct {
	Policy string    `json:"policy"`
	Key    string    `json:"key"`
	Action string    `json:"action"`
	Until  time.Time `json:"until,omitzero"`
}

// OverrideRequest sets or lifts an override.
type OverrideRequest struct {
	Policy string `json:"policy"`
	Key    string `json:"key"`
	Action string `json:"action"`
	// For is a duration as a policy file writes it. The node's clock applies it.
	For string `json:"for,omitempty"`
}

// Overrides lists those in force, the soonest to end first.
type Overrides struct {
	Overrides []Override `json:"overrides"`
	Coverage
}

// Member names a member that is to be forgotten.
type Member struct {
	Name string `json:"name"`
}

// Query asks what is known of a key.
type Query struct {
	Key string `json:"key"`
	// Policy, if set, leaves out the others.
	Policy string `json:"policy,omitempty"`
	// Cost is that of the check to judge. Zero means 1.
	Cost int64 `json:"cost,omitempty"`
	// Admissions is how many of a sliding log's to list.
	Admissions int `json:"admissions,omitempty"`
	// Loose also finds, as parts, the keys that differ in letter case or in the
	// white space around them.
	Loose bool `json:"loose,omitempty"`
	// Server, if set, is the --server of the commands in the answer.
	Server string `json:"server,omitempty"`
}

// Inspection is what the cluster knows of a key, the most restricted first.
type Inspection struct {
	Matches []Standing `json:"matches"`
	// Key is the given one as it would be stored: an address has one spelling.
	// Digest is what a route would make of it, as a credential.
	Key    string `json:"key"`
	Digest string `json:"digest"`
	// Typo says what is wrong, if the key looks like an address or a range but is neither.
	Typo string `json:"typo,omitempty"`
	Coverage
}

// The states of a key.
const (
	Blocked    = "blocked"     // by an override
	Limited    = "limited"     // a check would be denied
	WouldLimit = "would_limit" // but the policy is a shadow
	Exempt     = "exempt"      // by an override
	OK         = "ok"
)

// Standing is where one stored key stands under one policy.
type Standing struct {
	Policy string `json:"policy"`
	// Key is as stored, except that bytes which are not UTF-8 are replaced.
	Key string `json:"key"`
	// Digest is the stored key as logs show it.
	Digest string `json:"digest"`
	// Part says that the given key is only a part of this one.
	Part   bool   `json:"part"`
	Tier   string `json:"tier,omitempty"`
	Inline bool   `json:"inline"`
	// Assignment is the key's, if it has one.
	Assignment *api.Assignment `json:"assignment,omitempty"`
	// Holder names the node that has the usage.
	Holder   string `json:"holder,omitempty"`
	Degraded bool   `json:"degraded"`

	State string `json:"state"`
	// Penalty says that a penalty blocks the key. Any reset ends it.
	Penalty bool `json:"penalty,omitempty"`
	// Why gives the state's cause, for people.
	Why string `json:"why"`
	// Until is when the state ends by itself, if it does.
	Until time.Time `json:"until,omitzero"`
	// Unblock is the shell command that ends it now.
	Unblock string `json:"unblock,omitempty"`
	// Server is the query's, for that command.
	Server string `json:"-"`

	Limits   []LimitUsage    `json:"limits"`
	Override *Override       `json:"override,omitempty"`
	Denials  *observe.Denial `json:"denials,omitempty"`
}

// LimitUsage is a key's usage of one limit.
type LimitUsage struct {
	Definition policy.Spec `json:"definition"`
	// Text is the definition for people.
	Text     string `json:"text"`
	Capacity int64  `json:"capacity"`
	// Used is above the capacity where there is debt.
	Used         int64       `json:"used"`
	Remaining    int64       `json:"remaining"`
	Allowed      bool        `json:"allowed"`
	ResetAfterMS int64       `json:"reset_after_ms"`
	RetryAfterMS int64       `json:"retry_after_ms"`
	Admissions   []Admission `json:"admissions,omitempty"`
}

// Admission is a cost that a sliding log recorded.
type Admission struct {
	At   time.Time `json:"at"`
	Cost int64     `json:"cost"`
}
