// Package web holds the status page: plain files, served as they are, whose scripts read the
// HTTP API with the rights of whoever is logged in.
package web

import (
	"embed"
	"path"
)

//go:embed page
var files embed.FS

// Index names the page itself. It is served at /ui, and the files that it names below /ui/.
const Index = "index.html"

// Policy is the page's Content-Security-Policy. It loads only this node's files, and since it
// allows no trusted type, the browser refuses any script's attempt to turn text into markup.
const Policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// types stands in for package mime, whose answers vary with the system's files.
var types = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// File returns one of the page's files.
func File(name string) (content []byte, contentType string, found bool) {
	content, err := files.ReadFile("page/" + name)
	return content, types[path.Ext(name)], err == nil
}
