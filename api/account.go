package api

import (
	"time"
)

// Assignment gives one key of a policy its tier and its own numbers. It replaces
// the key's earlier one, and with neither it removes that.
type Assignment struct {
	Policy string `json:"policy"`
	Key    string `json:"key"`
	// Tier applies to the requests that name none.
	Tier string `json:"tier,omitempty"`
	// Limits go on top of whichever tier applies, by the name of their limit.
	Limits map[string]Numbers `json:"limits,omitempty"`
}

// Numbers replace those of a limit. Nil keeps the limit's own, and zero denies
// everything.
type Numbers struct {
	Limit *int64 `json:"limit,omitzero"`
	Burst *int64 `json:"burst,omitzero"`
}

// Usage is what one key has used of one limit: a row of an export.
type Usage struct {
	Policy    string `json:"policy"`
	Key       string `json:"key"`
	LimitName string `json:"limit_name"`
	// Tier is empty for the base limits.
	Tier string `json:"tier"`
	Used int64  `json:"used"`
	// Limit includes the key's own numbers and its grants.
	Limit int64 `json:"limit"`
	// The window is zero unless the limit has fixed ones.
	WindowStart time.Time `json:"window_start,omitzero"`
	WindowEnd   time.Time `json:"window_end,omitzero"`
}

// Window chooses the usage to export.
type Window uint8

const (
	// Current is the usage that counts now.
	Current Window = iota
	// Previous is the totals of the calendar windows that ended last.
	Previous
)
