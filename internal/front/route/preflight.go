package route

import (
	"net/http"
	"slices"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
)

// PreflightPolicy names the allowance of the CORS preflights that skip a check.
// No policy may have that name.
const PreflightPolicy = "weir:preflight"

var preflightLimits = []algo.Limit{{Name: algo.DefaultName, Limit: 600, Per: time.Minute}}

// preflightHeaders are those that mark an OPTIONS request as a preflight.
var preflightHeaders = [...]string{"Access-Control-Request-Method", "Origin"}

// IsPreflight reports whether a request is a browser's question about one to
// another origin. It cannot carry that request's cookies or headers.
func IsPreflight(method string, h http.Header) bool {
	return method == http.MethodOptions && len(h[preflightHeaders[0]]) > 0 && len(h[preflightHeaders[1]]) > 0
}

// PreflightCheck returns the check that a preflight gets in place of those that
// it skips. Its key is empty, for the client's address.
func PreflightCheck() api.Request {
	return api.Request{Policy: PreflightPolicy, Cost: 1, Limits: preflightLimits}
}

// needsCredential reports whether c goes by a header or cookie that the request
// lacks. A condition counts as much as the key: a check for visitors with no API
// key would otherwise be charged for every customer's preflights.
func (v *visit) needsCredential(c *Check) bool {
	return slices.ContainsFunc(c.parts(), func(p Part) bool {
		first, last := p.values(v, "/")
		return p.header() != "" && first == "" && last == ""
	})
}
