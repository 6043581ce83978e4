// Package dashboard serves the operator's page. The files hold no data: the
// page asks the HTTP API for all of it, with the operator's token.
package dashboard

import (
	"embed"
	"net/http"
)

//go:embed assets
var files embed.FS

// securityPolicy lets the page reach only its own node, and has the browser
// refuse any string that would be parsed as markup.
const securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Handler serves the page at / and its files under /assets/.
func Handler() http.Handler {
	assets := http.FileServerFS(files)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", securityPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cache-Control", "no-cache")
		if r.URL.Path == "/" {
			http.ServeFileFS(w, r, files, "assets/index.html")
		} else {
			assets.ServeHTTP(w, r)
		}
	})
}
