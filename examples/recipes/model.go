package recipes

import (
	"io"
	"iter"
	"net/http"

	"github.com/weir/weir/client"
	"github.com/weir/weir/middleware"
)

// Call is what you know of a request to a model before it runs.
type Call struct {
	Key, Organisation string
	// MaxTokens is the most that it may use.
	MaxTokens int64
}

const microdollarsPerToken = 15

func costs(tokens int64) map[string]int64 {
	return map[string]int64{"tokens": tokens, "microdollars": tokens * microdollarsPerToken}
}

// Model streams a model's tokens, within the limits of a key and its organisation.
// It makes two calls to Weir: one reserves the most that a request may use, and
// one settles for what it did use.
func Model(weir *client.Client, describe func(*http.Request) Call, generate func(*http.Request) iter.Seq[string]) http.Handler {
	limit := middleware.ByChecks(weir, func(r *http.Request) []client.Request {
		call := describe(r)
		return []client.Request{
			{Policy: "model-key", Key: call.Key, Costs: costs(call.MaxTokens)},
			{Policy: "model-org", Key: call.Organisation, Costs: costs(call.MaxTokens)},
		}
	})
	limit.NamedHeaders = true
	return limit.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var used int64
		// However the stream ends, the caller pays for what was generated.
		defer func() { middleware.Settle(r.Context(), costs(used)) }()
		for token := range generate(r) {
			used++
			if _, err := io.WriteString(w, token); err != nil || http.NewResponseController(w).Flush() != nil {
				return
			}
		}
	}))
}
