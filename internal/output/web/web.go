// Package web is the page that shows a report in a browser, served live or saved as one file.
//
// The scripts in static are ES modules that need no build. They make every element through dom.js, and the
// page's policy turns off the browser's ways of reading a string as markup, so text from a cluster stays text.
package web

import (
	"embed"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
)

//go:embed page.html static
var files embed.FS

var page = template.Must(template.ParseFS(files, "page.html"))

// stylesheets are in the order in which they apply.
var stylesheets = []string{"base.css", "list.css", "finding.css", "figures.css"}

// basePolicy allows nothing but the icon, which is a data URL. Each form of the page adds its own script and style.
const basePolicy = "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

const servedPolicy = basePolicy + "; script-src 'self'; style-src 'self'; connect-src 'self'; frame-ancestors 'none'"

// contentTypes does not ask the system, whose table may give scripts a type that browsers refuse for modules.
var contentTypes = map[string]string{".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8"}

// content fills page.html. Saved is nil for the served page.
type content struct {
	Stylesheets []string
	Saved       *inline
}

// Handler serves the page at "/" and its files under "/static/". They hold nothing of a cluster, so they need no token.
func Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		// It can only fail when the client has gone.
		_ = page.Execute(w, content{Stylesheets: stylesheets})
	})
	mux.HandleFunc("GET /static/{name}", func(w http.ResponseWriter, r *http.Request) {
		text, err := fs.ReadFile(files, strings.TrimPrefix(r.URL.Path, "/"))
		if err != nil {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", contentTypes[path.Ext(r.URL.Path)])
		_, _ = w.Write(text)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", servedPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-cache")
		mux.ServeHTTP(w, r)
	})
}
