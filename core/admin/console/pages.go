package console

import (
	"embed"
	"net/http"

	"github.com/penstock-io/penstock/core/auth/guard"
)

//go:embed assets
var assets embed.FS

// contentPolicy lets the pages load only what is embedded. Trusted types make the browser refuse to parse any string as HTML.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Pages is the console's files. They need no Console, so they can say that the broker is still starting.
func Pages() guard.API {
	return guard.API{Routes: []guard.Route{
		{Pattern: "GET /{$}", Needs: guard.AnyUser, Serve: func(w http.ResponseWriter, r *http.Request) { serveAsset(w, r, "index.html") }},
		{Pattern: "GET /console/{file}", Needs: guard.AnyUser, Serve: func(w http.ResponseWriter, r *http.Request) { serveAsset(w, r, r.PathValue("file")) }},
	}}
}

func serveAsset(w http.ResponseWriter, r *http.Request, name string) {
	protect(w.Header())
	http.ServeFileFS(w, r, assets, "assets/"+name)
}

// protect sets the headers of every answer. Records must not stay in a cache, nor scripts outlive an upgrade.
func protect(header http.Header) {
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
}
