package recipes

import (
	"net/http"
	"strings"

	"github.com/weir/weir/api"
	"github.com/weir/weir/middleware"
)

// Login guards a handler that answers a wrong password with 401. Only those answers
// count. Make the client with OnFailure: client.Deny.
func Login(weir api.Settler, login http.Handler) http.Handler {
	limit := middleware.ByChecks(weir, func(r *http.Request) []api.Request {
		// Spell the account as your user table compares it. A digest has a bounded
		// length, and hides a password that was typed into the wrong field.
		account := strings.ToLower(strings.TrimSpace(r.FormValue("account")))
		return []api.Request{
			{Policy: "login-account", Key: middleware.Credential("account " + account)},
			{Policy: "login-address"}, // no key means the visitor's address
		}
	})
	limit.Counts = func(status int) bool { return status == http.StatusUnauthorized }
	return limit.Handler(login)
}
