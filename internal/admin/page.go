package admin

import (
	"embed"
	"net/http"
)

//go:embed page
var pageFiles embed.FS

// contentPolicy allows only the page's own files, and makes the browser refuse markup built from a string.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// mountPage serves the topology page, the two reports that it reads, and goka's pages.
func mountPage(pages *http.ServeMux, s *site) {
	handle := func(pattern string, serve http.HandlerFunc) {
		pages.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", contentPolicy)
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Cache-Control", "no-store")
			serve(w, r)
		})
	}
	handle("GET /{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, pageFiles, "page/index.html") })
	handle("GET /page/{file}", http.FileServerFS(pageFiles).ServeHTTP)
	handle("GET /api/overview", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, s.overview()) })
	handle("GET /api/user", s.serveUser)
	handle("GET /monitor/{$}", s.serveMonitor)
	handle("GET /monitor/processor/{index}", s.serveMonitor)
	handle("GET /monitor/data/processor/{index}", s.serveMonitorData)
	handle("GET /query/{$}", s.serveQuery)
	handle("GET /query/{table}", s.serveQuery)
	handle("GET /query/{table}/{key...}", s.serveQuery)
}
