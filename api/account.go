package api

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
