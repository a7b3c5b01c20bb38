package rest

import (
	"net/http"

	"dynring/api/web"
	"dynring/api/wire"
)

func pageRoutes() []route {
	return []route{
		{method: http.MethodGet, pattern: "/ui", needs: anyLogin, serve: func(c *call) error { return c.replyPageFile(web.Index) }},
		{method: http.MethodGet, pattern: "/ui/", needs: anyLogin, serve: redirectToPage},
		{method: http.MethodGet, pattern: "/ui/{file}", needs: anyLogin, serve: func(c *call) error {
			if c.args[0] == web.Index {
				return redirectToPage(c)
			}
			return c.replyPageFile(c.args[0])
		}},
	}
}

// redirectToPage is relative, as are the page's own links, so that a proxy may add a prefix.
func redirectToPage(c *call) error {
	c.w.Header().Set("Location", "../ui")
	c.send(http.StatusFound, nil)
	return nil
}

func (c *call) replyPageFile(name string) error {
	content, contentType, found := web.File(name)
	if !found {
		return &httpError{http.StatusNotFound, wire.CodeNotFound, "the status page has no such file; it is at /ui"}
	}
	header := c.w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Security-Policy", web.Policy)
	header["Cache-Control"] = noStore // or an upgrade could mix the files of two versions
	c.send(http.StatusOK, content)
	return nil
}
